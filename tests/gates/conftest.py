import os

import pytest

from tests.commands.in_process import repo  # noqa: F401

# Python steps pass the same gates as stacks, and start no Pulumi.
TASKS = """
import os
import subprocess
from pathlib import Path

from pulumi_pipeline import Published, namespace, step


def while_planning(context):
    pass


def noted(name):
    def work(context):
        if context.action == "diff":
            return while_planning(context)
        base = Path(os.environ["CLOUD"]).parent
        with (base / "ran").open("a") as file:
            print(context.step, file=file)
        if os.environ.get("DURING") == context.step:
            subprocess.run(os.environ["MEANWHILE"], shell=True, check=True, cwd=context.root)

    return step(*name.split("/"), actions=["diff", "deploy", "refresh", "destroy"])(work)


names = ["app/dev", "app/dev-ann", "app/prod", "db/dev", "web/dev"]
extras = {}
"""


class Scripted:
    """An estate whose steps only note that they ran."""

    def __init__(self, estate):
        self._estate = estate
        self.extend("")

    def extend(self, source):
        self._estate.set_tasks(f"{TASKS}{source}\nns = namespace(steps=list(map(noted, names)), **extras)\n")

    def take_ran(self):
        """The steps that have run since the last call."""
        file = self._estate.base / "ran"
        ran = file.read_text().split() if file.exists() else []
        file.write_text("")
        return ran

    @staticmethod
    def during(step, command):
        """The environment in which a shell command runs in the middle of a step."""
        return {"DURING": step, "MEANWHILE": command}


@pytest.fixture
def estate(request, estate):
    """With Python steps, commands run in the test's process. `test_harm` starts real ones."""
    if "steps" in request.fixturenames:
        estate = request.getfixturevalue("repo")
        estate.reports = True
    return estate


@pytest.fixture
def steps(estate):
    estate.write("deploy/.keep", "")
    return Scripted(estate)


@pytest.fixture
def in_process(estate, monkeypatch):
    """The estate's environment, for tests that call the package directly."""
    for name in list(os.environ):
        if name == "CI" or name.startswith(("GIT_", "PULUMI_", "XDG_")):
            monkeypatch.delenv(name)
    for name, value in estate.env.items():
        monkeypatch.setenv(name, value)
