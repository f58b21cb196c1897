"""A finding in a Pulumi program or config says how to fix it."""

import shlex
import subprocess

import pytest

from pulumi_pipeline.leaks.scans import scan_files
from pulumi_pipeline.render.views.leaks import leaks_as_text
from tests.leaks.samples import ACCOUNT, PASSWORD, TOKEN

SET = "pulumi config set --secret"


@pytest.mark.parametrize(
    ("path", "content", "fix"),
    [
        (
            "Pulumi.yaml",
            f"name: shop\nconfig:\n  dbPassword:\n    default: {PASSWORD}\n",
            f"Remove the value, and for each stack run: {SET} dbPassword",
        ),
        (
            "Pulumi.yaml",
            f"resources:\n  db:\n    properties:\n      password: {PASSWORD}\n",
            f"Use ${{password}}, declare it in config with `secret: true`, and run: {SET} password",
        ),
        (
            "index.ts",
            f'import * as aws from "@pulumi/aws";\nnew Db("db", {{masterPassword: "{PASSWORD}"}});',
            f'Use new pulumi.Config().requireSecret("masterPassword"), and run: {SET} masterPassword',
        ),
        (
            "__main__.py",
            f'import pulumi\nGITHUB_TOKEN = "{TOKEN}"',
            f'Use pulumi.Config().require_secret("githubToken"), and run: {SET} githubToken',
        ),
        ("release.py", f'GITHUB_TOKEN = "{TOKEN}"', None),
        ("__main__.py", f'import pulumi\naccount = "{ACCOUNT}"', None),
    ],
    ids=["project config", "YAML program", "TypeScript", "Python", "not a program", "no credential"],
)
def test_a_finding_has_the_fix_for_its_kind_of_file(clone, path, content, fix):
    clone.stage(path, content)

    assert [finding.fix for finding in scan_files(clone.root).findings] == [fix]


def test_the_printed_commands_clear_a_stack_file(clone, tmp_path, monkeypatch, blank):
    (tmp_path / "state").mkdir()
    for name, value in (blank.env | {"PULUMI_BACKEND_URL": f"file://{tmp_path}/state"}).items():
        if name == "PATH" or name.startswith("PULUMI_"):
            monkeypatch.setenv(name, value)
    clone.stage("my shop/Pulumi.yaml", "name: shop\nruntime: python\n")
    clone.stage(
        "my shop/Pulumi.prod.yaml",
        f"config:\n  shop:dbPassword: {PASSWORD}\n  shop:users:\n  - name: ci\n    git.token: {TOKEN}\n",
    )
    subprocess.run(["pulumi", "stack", "init", "prod", "--cwd", "my shop"], check=True, capture_output=True)

    text = leaks_as_text(scan_files(clone.root))
    commands = [line.partition("Encrypt it: ")[2] for line in text.splitlines() if "Encrypt it: " in line]
    for command in commands:
        subprocess.run(shlex.split(command), input=PASSWORD, text=True, check=True, capture_output=True)

    assert len(commands) == 2
    assert PASSWORD not in text
    assert scan_files(clone.root).findings == ()
    assert (clone.root / "my shop/Pulumi.prod.yaml").read_text().count("secure:") == 2
