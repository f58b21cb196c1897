"""A small estate on disk, and two ways to run it: through pytest, or straight through the recorder."""

import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from pulumi_pipeline.goldens import Answers, Recording
from pulumi_pipeline.goldens.program.stack_config import read_stack_config
from pulumi_pipeline.goldens.recorder import Recorder
from pulumi_pipeline.workspace.discovery.estate import load_estate
from tests.goldens import sdks
from tests.support.cloud import Cloud
from tests.support.sandbox import PLUGINS, shortcuts
from tests.support.vault import vault_environment

# `Thing` stands in for a provider SDK's generated class.
PRELUDE = """\
import pulumi
from pulumi import Alias, ComponentResource, Output, ResourceOptions

def Thing(type_, name, props=None, **options):
    return pulumi.CustomResource(type_, name, props or {}, ResourceOptions(**options))

"""


class GoldenRepo:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.write(".pulumi-pipeline.yaml", "scopes_dir: deploy\n")
        self.write("pytest.ini", "[pytest]\n")

    def write(self, path: str, text: str) -> Path:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(text))
        return file

    def add_scope(self, scope, program="", *, config="", project="", runtime="python", stacks=("dev",)):
        name = scope.rpartition("/")[2]
        self.write(f"deploy/{scope}/Pulumi.yaml", f"name: {name}\nruntime: {runtime}\n{dedent(project)}")
        self.write(f"deploy/{scope}/__main__.py", PRELUDE + dedent(program))
        for stack in stacks:
            self.write(f"deploy/{scope}/Pulumi.{stack}.yaml", config)

    def add_program(self, scope, runtime, files=None, *, options="{}", **rest):
        """With its SDK installed. With no `files`, it is the one of programs/."""
        folder = self.root / "deploy" / scope
        self.add_scope(scope, runtime=f"{{name: {runtime}, options: {options}}}", **rest)
        (folder / "__main__.py").unlink()
        for name, text in (files or {}).items():
            self.write(f"deploy/{scope}/{name}", text)
        if not files:
            shutil.copytree(sdks.PROGRAMS / runtime, folder, dirs_exist_ok=True)
        if runtime == "go":
            for name in ("go.mod", "go.sum"):
                shutil.copy(sdks.go_module() / name, folder)
        if runtime == "nodejs" and not (self.root / "node_modules").exists():
            self.write("package.json", "{}")
            (self.root / "node_modules").symlink_to(sdks.node_modules())
        return folder

    def config(self, step, **overrides):
        estate = load_estate(self.root)
        return read_stack_config(estate, estate.stacks[step], overrides)

    def record(self, step, aws_endpoint=None, **answers) -> Recording:
        estate = load_estate(self.root)
        return Recorder(estate, Answers(**answers), aws_endpoint).record(estate.stacks[step])

    def pytest(self, *arguments, **env) -> subprocess.CompletedProcess[str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-q", "-rsf", "-p", "pulumi_goldens", *arguments],
            cwd=self.root,
            env={**inherited, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "UPDATE_GOLDEN": "", **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


@pytest.fixture
def repo(tmp_path, monkeypatch) -> GoldenRepo:
    monkeypatch.delenv("PULUMI_PIPELINE_SCOPES_DIR", raising=False)
    return GoldenRepo(tmp_path.resolve() / "repo")


@pytest.fixture
def cli(repo, tmp_path, with_shortcuts):
    assert shutil.which("pulumi"), "This test needs the Pulumi CLI on PATH."
    (tmp_path / "backend").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")} | {
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_BACKEND_URL": (tmp_path / "backend").as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": os.urandom(8).hex(),
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_PYTHON_CMD": sys.executable,
        "PATH": f"{PLUGINS}{os.pathsep}{os.environ['PATH']}",
        "CLOUD": str(Cloud(tmp_path / "cloud").folder),
        **shortcuts(),
        **vault_environment(),
    }

    def run(scope, command):
        arguments = [*shlex.split(command), "--non-interactive"]
        done = subprocess.run(
            arguments, cwd=repo.root / "deploy" / scope, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


@pytest.fixture(autouse=True)
def with_shortcuts(monkeypatch):
    """A Python with any other `PYTHON*` variable would be no fork."""
    for name in [name for name in os.environ if name.startswith("PYTHON")]:
        monkeypatch.delenv(name)
    for name in ("PYTHONPATH", "GOGC"):
        monkeypatch.setenv(name, shortcuts()[name])


def pytest_collection_modifyitems(items):
    """One test fetches and compiles Go's SDK while the others run, so that no second worker waits for it."""
    items.sort(key=lambda item: not item.name.endswith("[go]"))
