"""The built wheel, in a fresh environment outside the checkout that nobody has activated."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.vault import SECRETS_PROVIDER

CHECKOUT = Path(__file__).parents[2]
PROGRAM = """
import sys
import pulumi

pulumi.ComponentResource("shop:index:Site", "main")
pulumi.export("python", sys.prefix)
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source archive, as a release is."""
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", folder, CHECKOUT], check=True)
    return next(folder.glob("*.whl"))


def needed_by(distribution, found, extras=()):
    """What it requires, all the way down, as installed beside these tests."""
    for each in map(Requirement, distribution.requires or ()):
        applies = not each.marker or any(each.marker.evaluate({"extra": name}) for name in ("", *extras))
        if applies and (each.name not in found or each.extras):
            found[each.name] = metadata.distribution(each.name)
            needed_by(found[each.name], found, each.extras)
    return found


def install(wheel, venv):
    """With only pip and what the wheel requires. Those are copied, since the index costs 15 s of CPU."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    packages = next(venv.glob("lib/*/site-packages"))
    [ours] = metadata.distributions(path=[str(wheel)])
    for name, distribution in needed_by(ours, {"pip": metadata.distribution("pip")}).items():
        for file in distribution.files:
            # Uncompiled, as uv leaves it.
            if file.locate().exists() and (name == "pip" or file.suffix != ".pyc"):
                copy = Path(os.path.normpath(packages / file))
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(file.locate(), copy)
                if copy.parent == venv / "bin":
                    copy.write_bytes(copy.read_bytes().replace(os.fsencode(sys.prefix), bytes(venv)))
    pip = [venv / "bin/python", "-m", "pip", "install", "--quiet", "--no-index", "--no-compile"]
    subprocess.run([*pip, wheel], check=True, cwd=venv)


def test_the_wheel_is_whole_and_deploys_a_repository_that_it_has_never_seen(wheel, estate, tmp_path):
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    tracked = subprocess.check_output(["git", "ls-files", "pulumi_pipeline"], cwd=CHECKOUT, text=True)
    assert shipped >= set(tracked.splitlines())
    assert {name.removeprefix("pulumi_pipeline/") for name in shipped} >= {
        "py.typed",
        "pulumi-plugin.json",
        "render/views/graph/page.js",
        "demo/sample/.pulumi-pipeline.yaml",
        "demo/sample/.gitignore",
        "demo/sample/tests/goldens/app/dev.golden.yaml",
    }
    assert {name.partition("/")[0] for name in shipped} == {"pulumi_pipeline"}

    venv = tmp_path / "venv"
    install(wheel, venv)
    # Nothing of the tests' own environment: not its programs, its Python or its stand-in for pip.
    tools = (os.path.dirname(shutil.which(name)) for name in ("pulumi", "git"))
    env = {"PATH": os.pathsep.join([*tools, os.defpath]), "PYTHONPATH": None, "PYTHONDONTWRITEBYTECODE": None}
    estate.git("rm", "--quiet", "tasks.py", ".pulumi-pipeline.yaml")
    estate.write("deploy/site/Pulumi.yaml", "name: site\nruntime: python\n")
    estate.write("deploy/site/Pulumi.dev.yaml", f"secretsprovider: {SECRETS_PROVIDER}\n")
    estate.write("deploy/site/__main__.py", PROGRAM)
    estate.push()

    assert estate.start(venv / "bin/pulumi-pipeline", "init", env=env).finish().code == 0
    estate.push()
    deploy = estate.start(venv / "bin/inv", "site.deploy --stack dev", env=env).finish()

    assert deploy.code == 0
    assert deploy.operations("site/dev") == {"main": "create"}
    assert list(estate.root.rglob("*.pyc")) == []
    outputs = json.loads(estate.pulumi("site/dev", "stack", "output", "--json").stdout)
    assert Path(outputs["python"]).resolve() == venv.resolve()

    # Pulumi takes a `pulumi-*` package for a provider's SDK unless it says otherwise, and would fetch it.
    estate.env = {name: value for name, value in (estate.env | env).items() if value is not None}
    estate.env["PULUMI_PYTHON_CMD"] = str(venv / "bin/python")
    about = json.loads(estate.pulumi("site/dev", "about", "--json").stdout)
    assert [plugin["name"] for plugin in about["plugins"]] == ["python"]
