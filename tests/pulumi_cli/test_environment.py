"""A machine that isn't ready gets one clear message."""

import shutil

import pytest

from tests.support.sandbox import BIN


def only_message(run):
    assert run.code == 2
    assert run.stderr.count("error:") == 1
    return run.stderr


@pytest.fixture
def bare_path(tmp_path):
    """A PATH with git, and no Pulumi."""
    folder = tmp_path / "bin"
    folder.mkdir()
    (folder / "git").symlink_to(shutil.which("git"))
    return folder


def test_pulumi_is_missing_or_too_old(estate, bare_path):
    estate.add_scope("network")
    assert "not on PATH" in only_message(estate.inv("diff --all", env={"PATH": str(bare_path)}))

    (bare_path / "pulumi").write_text("#!/bin/sh\necho v3.40.1\n")
    (bare_path / "pulumi").chmod(0o755)
    assert "3.125.0 or newer" in only_message(estate.inv("diff --all", env={"PATH": f"{bare_path}:{BIN}"}))


def test_there_is_no_login(estate):
    estate.add_scope("network", stacks=["dev", "prod"])

    assert "pulumi login" in only_message(estate.inv("deploy --all", env={"PULUMI_BACKEND_URL": None}))


def test_the_backend_folder_is_missing(estate):
    estate.add_scope("network")
    estate.backend.rmdir()

    assert "can't be opened" in only_message(estate.inv("diff --all"))


def under_a_passphrase(estate):
    estate.add_scope("network", 'Group("main")')
    estate.up("network/dev", secrets="passphrase")


@pytest.mark.parametrize(("passphrase", "said"), [(None, "none is set"), ("wrong", "is incorrect")])
def test_the_passphrase_is_missing_or_wrong(prepared, passphrase, said):
    estate = prepared(under_a_passphrase)

    assert said in only_message(estate.inv("deploy --all", env={"PULUMI_CONFIG_PASSPHRASE": passphrase}))


def test_a_new_stack_has_no_passphrase(estate):
    estate.add_scope("network", stacks=["dev", "prod"])

    assert "none is set" in only_message(estate.inv("deploy --all", env={"PULUMI_CONFIG_PASSPHRASE": None}))


def test_a_stack_file_is_broken(estate):
    estate.add_scope("network")
    estate.write("deploy/network/Pulumi.dev.yaml", "config: [unclosed\n")

    assert "deploy/network/Pulumi.dev.yaml:2: not valid YAML" in only_message(estate.inv("diff --all"))
