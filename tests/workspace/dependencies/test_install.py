"""`install`: once for each project and workspace, and from a fresh clone to the destroy."""

import json
import os
import sysconfig
import zipfile

import pytest

from tests.support.service import service_only

# Stands in for Pulumi and for pnpm. The packaged Pulumi has no Node.js host.
RECORDER = """#!/bin/sh
[ "$1" = version ] && echo v3.260.0 && exit
echo "${PWD#"$ROOT"/}: ${0##*/} $*" | sed 's/ --non-interactive.*//' >> "$ROOT/../calls"
[ ! -e broken ] || { echo "ERR_PNPM_FETCH_404 left-pad"; exit 1; }
"""


@pytest.fixture
def workspace(repo):
    """Two members of a pnpm workspace, a project by itself, one with no stack, and a Python step."""
    repo.lay_out("js/api/dev", "js/api/prod", "js/web/dev", "alone/dev", "alone/prod")
    for scope in ("js/api", "js/web", "alone", "stackless"):
        packages = {"packages": {"db": "../db"}} if scope == "js/web" else {}
        project = {"name": scope.replace("/", "-"), "runtime": "nodejs", **packages}
        repo.write(f"deploy/{scope}/Pulumi.yaml", json.dumps(project))
        repo.write(f"deploy/{scope}/package.json", "{}")
    repo.write("deploy/js/pnpm-workspace.yaml", "packages: ['*']")
    repo.define('@step("smoke", "dev")\ndef smoke(ctx): ...\nns = namespace(steps=[smoke])')
    for name in ("pulumi", "pnpm"):
        repo.write(f"../bin/{name}", RECORDER).chmod(0o755)
    repo.env |= {"PATH": f"{repo.base}/bin{os.pathsep}{repo.env['PATH']}", "ROOT": str(repo.root)}
    repo.env["PULUMI_BACKEND_URL"] = ""
    (repo.base / "calls").touch()
    return repo


def calls(box):
    return (box.base / "calls").read_text().splitlines()


def test_each_project_and_workspace_is_installed_once_with_no_login(workspace):
    run = workspace.inv("install --json")

    assert run.code == 0
    assert run.statuses == dict.fromkeys(
        ["alone/dev", "alone/prod", "js/api/dev", "js/api/prod", "js/web/dev", "stackless/*"], "ok"
    )
    assert [call for call in calls(workspace) if "/js" in call] == [
        "deploy/js/web: pulumi install --no-dependencies --no-plugins",
        "deploy/js: pnpm install",
        "deploy/js/api: pulumi install --no-dependencies",
        "deploy/js/web: pulumi install --no-dependencies",
    ]
    assert sorted(call for call in calls(workspace) if "/js" not in call) == [
        "deploy/alone: pulumi install",
        "deploy/stackless: pulumi install",
    ]


def test_it_takes_a_selection_and_a_dry_run_installs_nothing(workspace):
    dry = workspace.inv("--dry js.api.install")
    assert (dry.code, calls(workspace)) == (0, [])
    assert "It would run `pnpm install` in deploy/js." in dry.stdout
    whole = workspace.inv("--dry install").stdout
    assert (whole.count("pnpm install"), whole.count("in deploy/alone.")) == (1, 1)
    assert "3 steps, each: would be installed\n  js/api/dev, js/api/prod" in whole

    assert "stackless/*: installed" in workspace.inv("stackless.install").stdout
    assert workspace.cli("alone install prod").code == 0
    assert calls(workspace) == ["deploy/stackless: pulumi install", "deploy/alone: pulumi install"]


def test_a_failure_is_told_once_and_stops_only_its_workspace(workspace):
    workspace.write("deploy/js/broken", "")

    run = workspace.cli("install --stack dev --json")

    assert run.code == 1
    assert run.statuses == {"alone/dev": "ok", "js/api/dev": "failed", "js/web/dev": "skipped"}
    assert "ERR_PNPM_FETCH_404 left-pad" in run.steps["js/api/dev"]["error"]


def write_wheel(folder, name, files):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"{name}-1-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
        wheel.writestr(f"{name}-1.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")


NETWORK = 'from ranges import RANGES\nexport("vpc", Item("vpc").uid)\nexport("cidr", RANGES[{at}])'
APPS = """
network = reads("network")
Item("web", name="web", uses=network.require_output("vpc"), allow=network.require_output("cidr"))
"""
BOTH = {"network/dev": "ok", "apps/dev": "ok"}


@service_only
def test_from_a_fresh_clone_to_the_destroy(estate):
    in_venv = {"name": "python", "options": {"virtualenv": "venv"}}
    estate.write(".gitignore", "venv/\n")
    estate.write("deploy/network/requirements.txt", "ranges\n")
    estate.add_scope("network", NETWORK.format(at=0), runtime=in_venv)
    estate.add_scope("apps", APPS, stacks=())
    estate.pulumi("apps/dev", "stack", "init", "--no-select")
    estate.git("rm", "-q", ".pulumi-pipeline.yaml", "tasks.py")
    estate.git("clean", "-fq")
    estate.push()
    # Real pip, with a folder for an index. Pulumi upgrades two more packages in each new environment.
    ranges = {"ranges.py": 'RANGES = ["10.0", "10.1"]', "pulumi_sdk.pth": sysconfig.get_path("purelib")}
    for name, files in {"ranges": ranges, "wheel": {}, "setuptools": {}}.items():
        write_wheel(estate.base / "wheels", name, files)
    clone = estate.clone("newcomer")
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(estate.base / "wheels"), "PYTHONPATH": None}

    assert clone.cli("init").code == 0
    clone.push()
    too_soon = clone.inv("network.diff --stack dev")
    assert "Run: pulumi-pipeline install --step network/dev" in too_soon.steps["network/dev"]["error"]

    assert clone.inv("install", env=pip).code == 0
    assert clone.git("status", "--porcelain") == ""
    assert clone.inv("diff --all").operations("apps/dev") == {"web": "create"}
    assert clone.deploy().statuses == BOTH

    clone.set_program("network", NETWORK.format(at=1))
    assert clone.deploy("--step network/dev --downstream").statuses == BOTH
    assert clone.cloud["apps/dev/web"]["allow"] == "10.1"
    assert not (clone.root / "deploy/apps/Pulumi.dev.yaml").exists()

    assert clone.inv("destroy --all --yes").statuses == BOTH
    assert (clone.cloud.objects, clone.cloud.deletes_in_use) == (set(), [])
