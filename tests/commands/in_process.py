"""Both fronts, run in the test's own process: a tenth of the cost of starting one."""

import os
import shlex
import shutil
import sys
import textwrap
from unittest import mock

import pytest
from invoke import Program

from pulumi_pipeline.commands import cli
from tests.support.sandbox import Run, Sandbox

PRELUDE = """\
from pathlib import Path
from pulumi_pipeline import *

def note(*words):
    with open(Path(__file__).parents[1] / "notes", "a") as notes:
        print(*words, file=notes)

"""


class Finished(Run):
    def __init__(self, report_file, code, stdout, stderr):
        super().__init__(None, report_file)
        self.code, self.stdout, self.stderr, self.text = code, stdout, stderr, stdout + stderr


class InProcess(Sandbox):
    """An action gives a report only with `--json`, or if `reports`. `start` still makes a real process."""

    capture = None
    reports = False

    def clone(self, person, *flags):
        other = super().clone(person, *flags)
        other.capture, other.reports = self.capture, self.reports
        return other

    def _run(self, program, main, line, env, cwd):
        words, report_file = self.with_report(line) if self.reports else (shlex.split(line), None)
        argv = [program, *words]
        self.capture.readouterr()
        with (
            mock.patch.dict(os.environ, self.env | (env or {}), clear=True),
            mock.patch.multiple(sys, argv=argv, path=[*sys.path], dont_write_bytecode=True),
            pytest.MonkeyPatch.context() as patch,
        ):
            patch.chdir(cwd or self.root)
            try:
                code = main(argv) or 0
            except SystemExit as exit:
                code = exit.code
            finally:
                for name, module in list(sys.modules.items()):
                    if str(vars(module).get("__file__")).startswith(str(self.root)):
                        del sys.modules[name]
        return Finished(report_file, code, *self.capture.readouterr())

    def cli(self, line, env=None, cwd=None):
        return self._run("pulumi-pipeline", lambda argv: cli.main(argv[1:]), line, env, cwd)

    def inv(self, line, env=None, cwd=None):
        return self._run("inv", Program(name="Invoke", binary="inv").run, line, env, cwd)

    def define(self, source):
        """Push a `tasks.py` that has the public names, and `note`, which adds a line to `notes`."""
        self.set_tasks(PRELUDE + textwrap.dedent(source))

    @property
    def notes(self):
        file = self.base / "notes"
        return file.read_text().splitlines() if file.exists() else []

    def lay_out(self, *steps):
        """Projects and stack files, with no program. Nothing is committed."""
        for step in steps:
            scope, _, stack = step.rpartition("/")
            self.write(f"deploy/{scope}/Pulumi.yaml", f"name: '{scope.replace('/', '-')}'\nruntime: python\n")
            self.write(f"deploy/{scope}/Pulumi.{stack}.yaml", "config: {}\n")

    def listed(self, flags=""):
        run = self.cli(f"list --json {flags}")
        assert run.code == 0, run.text
        return list(run.steps)


@pytest.fixture
def repo(tmp_path, capfd, blank):
    box = InProcess(shutil.copytree(blank.base, tmp_path / "repo"))
    box.capture = capfd
    return box
