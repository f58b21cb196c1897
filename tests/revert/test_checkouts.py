"""What an old commit's stack is given, and that none of it is the user's own."""

import os

import pytest
import yaml

from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.revert.checkouts import Checkouts
from pulumi_pipeline.workspace.discovery.estate import load_estate
from pulumi_pipeline.workspace.pipeline import Pipeline


@pytest.fixture
def stack_at(estate):
    """`stack_at(commit)` gives network/dev with that commit's files, and the notes so far."""
    opened = []

    def at(commit, step="network/dev"):
        pipeline = Pipeline(load_estate(estate.root), Extensions())
        opened.append(Checkouts(pipeline, pipeline.git))
        return opened[-1].stack_at(pipeline.stacks[step], commit, Digests("a", "b")), opened[-1].notes

    yield at
    for checkouts in opened:
        checkouts.close()


@pytest.mark.parametrize(("value", "salt"), [("1.10", "new"), ("{secure: abc}", "old")])
def test_an_old_file_gets_the_present_key_unless_its_secrets_need_the_old_one(estate, stack_at, value, salt):
    estate.add_scope("network")
    estate.write(
        "deploy/network/Pulumi.dev.yaml", f"encryptionsalt: old\nconfig:\n  network:version: {value}\n"
    )
    old = estate.commit()
    estate.write("deploy/network/Pulumi.dev.yaml", "encryptionsalt: new\n")

    stack, notes = stack_at(old)

    text = stack.file.read_text()
    assert (yaml.safe_load(text)["encryptionsalt"], f"network:version: {value}" in text) == (salt, True)
    assert len(notes) == (salt == "old")


def test_it_has_todays_inputs_and_the_old_library_on_its_path(estate, stack_at, monkeypatch):
    estate.add_scope("network")
    estate.write("lib/shared.py", "old")
    estate.write("tenants.yaml", "old")
    estate.configure(inputs=[{"name": "tenants", "path": "tenants.yaml", "source": "file:published.json"}])
    old = estate.commit()
    for path in ("lib/shared.py", "tenants.yaml"):
        estate.write(path, "new")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(estate.root / "lib"), "/opt/other"]))

    stack, _ = stack_at(old)

    assert stack.env["PYTHONPATH"].split(os.pathsep) == [str(stack.pin.root / "lib"), "/opt/other"]
    assert [(stack.pin.root / path).read_text() for path in ("lib/shared.py", "tenants.yaml")] == [
        "old",
        "new",
    ]


def test_old_requirements_never_go_into_the_users_python(estate, stack_at):
    estate.add_scope("network")
    estate.write("deploy/network/requirements.txt", "pulumi==3.125.0\n")

    stack, _ = stack_at(estate.commit())

    assert stack.env["PULUMI_PYTHON_CMD"].startswith(str(stack.pin.root.parent))


def test_a_project_is_found_after_its_folder_moved_but_not_after_its_name_changed(estate, stack_at):
    estate.add_scope("network")
    old = estate.commit()
    estate.git("mv", "deploy/network", "deploy/core")

    stack, _ = stack_at(old, "core/dev")
    assert (stack.id, stack.file) == ("core/dev", stack.pin.root / "deploy/network/Pulumi.dev.yaml")

    estate.write("deploy/core/Pulumi.yaml", "name: core\nruntime: python\n")
    with pytest.raises(PipelineError, match="no one project called core"):
        stack_at(old, "core/dev")
