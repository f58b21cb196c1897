"""The demo, for someone whose own Pulumi and git settings would ruin it if it used them."""

import json
import os
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from shutil import which

import pytest

from pulumi_pipeline.demo.estate import SAMPLE, create
from pulumi_pipeline.demo.tour import Surprise, Tour
from pulumi_pipeline.render.terminal.screen import Screen
from tests.support.sandbox import shortcuts

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def with_shortcuts(monkeypatch):
    """A Python with any other `PYTHON*` variable would be no fork."""
    for name in [name for name in os.environ if name.startswith("PYTHON")]:
        monkeypatch.delenv(name)
    for name, value in shortcuts().items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "home"
    (folder / "backend").mkdir(parents=True)
    (folder / ".gitconfig").write_text("[commit]\ngpgsign = true\n[gpg]\nprogram = false\n")
    (folder / ".bashrc").write_text(f"export PULUMI_BACKEND_URL=file://{folder}/backend\n")
    return folder


@pytest.fixture
def run(home, tmp_path):
    env = os.environ | {
        "HOME": str(home),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "CI": "true",
        "GIT_DIR": str(home / "repository.git"),
        "PULUMI_BACKEND_URL": f"file://{home}/backend",
        "PULUMI_HOME": str(home / ".pulumi"),
        "PULUMI_PIPELINE_SCOPES_DIR": "elsewhere",
    }

    def command(*words, typed="", **changes):
        done = subprocess.run(
            words, cwd=CHECKOUT, env=env | changes, input=typed, capture_output=True, text=True, timeout=900
        )
        print(done.stdout, done.stderr)
        return done

    return command


@pytest.mark.slow
def test_the_tour_goes_back_cuts_over_is_refused_and_leaves_an_estate_to_go_on_in(run, home, tmp_path):
    folder = tmp_path / "a demo"

    tour = run(sys.executable, "-m", "invoke", "demo", "--folder", str(folder))

    assert tour.returncode == 0
    assert "https://shop.dev.example.com is up" in tour.stdout + tour.stderr
    assert "Cutover, phase 2 of 2" in tour.stdout
    assert "503, no route to db.north" in " ".join(tour.stdout.split()) and "Put back" in tour.stdout
    objects = [json.loads(file.read_text()) for file in (folder / "cloud").iterdir()]
    assert len(objects) == 5
    assert {each["name"]: each.get("zone") for each in objects} == {
        "dev-network-main": None,
        "dev-network-subnet": "west",
        "dev-database-db": "west",
        "dev-cluster-main": None,
        "dev-app-shop": None,
    }

    last_line = shlex.split(tour.stdout.splitlines()[-1])
    typed = """
        set -e
        test -z "$(git status --porcelain)"
        test "$(pulumi stack output url --cwd deploy/app --stack dev)" = https://shop.dev.example.com
        inv list --pending --json
    """
    shell = run(*last_line, typed=typed, PATH=os.defpath + os.pathsep + os.path.dirname(which("bash")))

    assert shell.returncode == 0
    assert {step["stack"] for step in json.loads(shell.stdout)["steps"]} == {"prod"}
    # Newer releases log even `pulumi version`, which is asked before the estate exists.
    kept = {path.name for path in home.rglob("*") if not {"Library", "logs"} & set(path.parts)}
    assert kept - {".pulumi"} == {".bashrc", ".gitconfig", "backend"}


def test_the_cloud_refuses_to_delete_what_is_in_use(tmp_path, monkeypatch):
    monkeypatch.setenv("DEMO_CLOUD", str(tmp_path))
    cloud = runpy.run_path(str(SAMPLE / "lib/cloud.py"))["Provider"]()
    subnet = cloud.create({"name": "data"}).id
    database = cloud.create({"name": "orders", "subnet": subnet}).id

    with pytest.raises(RuntimeError, match=f"in use by {database}"):
        cloud.delete(subnet, {})
    cloud.delete(database, {})
    cloud.delete(subnet, {})

    assert not list(tmp_path.glob("*.json"))


def test_the_goldens_of_the_sample_pass(tmp_path):
    estate = create(tmp_path / "demo")

    done = subprocess.run(
        ["pytest", "-q"], cwd=estate.root, env=estate.environment(), capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout
    assert "8 passed" in done.stdout


def test_the_tour_stops_when_a_task_does_not_do_what_it_said(tmp_path):
    estate = create(tmp_path / "demo")
    (estate.root / ".pulumi-pipeline.yaml").write_text("scopes_dir: missing\n")

    with pytest.raises(Surprise, match="exit status 0, not 2"):
        Tour(estate, Screen(None)).run()


def test_a_folder_in_use_is_left_alone(run, home):
    done = run(sys.executable, "-m", "pulumi_pipeline.demo", str(home))

    assert done.returncode == 2
    assert "already in use" in done.stderr
    assert not (home / "estate").exists()


def test_outside_the_projects_tasks_pulumi_is_never_fetched(run, tmp_path):
    done = run(sys.executable, "-m", "pulumi_pipeline.demo", str(tmp_path / "demo"), PATH=str(tmp_path))

    assert done.returncode == 2
    assert "pulumi command is not on PATH" in done.stderr
    assert not (tmp_path / "demo").exists()
