"""Starts the process that runs one stack's program, and waits for it."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pulumi_pipeline.estate.estate import Estate
from pulumi_pipeline.goldens.answers import Answers
from pulumi_pipeline.goldens.aws.identity import DEFAULT_REGION
from pulumi_pipeline.goldens.environment import program_environment
from pulumi_pipeline.goldens.stack_config import StackConfig
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack

TIME_LIMIT = 600

_CHILD = Path(__file__).with_name("child.py")


@dataclass(frozen=True)
class Launcher:
    estate: Estate
    stack: Stack
    config: StackConfig
    answers: Answers
    aws_endpoint: str | None

    @property
    def region(self) -> str:
        env = {**self.stack.env, **self.answers.env}
        return self.config.texts().get("aws:region") or env.get("AWS_REGION") or DEFAULT_REGION

    def run(self, monitor_address: str) -> tuple[int, str]:
        """The program's exit status and output."""
        stack = self.stack
        folder, program = self._entry()
        job = {
            "settings": {
                "monitor": monitor_address,
                "project": stack.project.name,
                "stack": stack.name,
                "organization": stack.organization or "organization",
                "root_directory": str(stack.project.directory),
            },
            "program": program,
            "config": self.config.texts(),
            "secret_keys": self.config.secret_keys(),
            "aws_endpoint": self.aws_endpoint,
            "allow_network": self.answers.allow_network,
        }
        # A pipe would stay open for as long as any process that the program leaves behind.
        with tempfile.TemporaryFile() as output:
            try:
                done = subprocess.run(
                    [self._python(), _CHILD],
                    input=json.dumps(job).encode(),
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    cwd=folder,
                    env=program_environment(stack.env, self.answers.env, self.region, self.aws_endpoint),
                    timeout=TIME_LIMIT,
                )
            except subprocess.TimeoutExpired:
                raise PipelineError(
                    f"{stack.id} was stopped after {TIME_LIMIT} seconds.",
                    "Look for a wait on something that is mocked.",
                ) from None
            except (OSError, ValueError) as error:
                raise PipelineError(
                    f"{stack.id} could not be started: {getattr(error, 'strerror', error)}.",
                    "Check its virtualenv, and the variables in `env`.",
                ) from None
            output.seek(0)
            return done.returncode, output.read().decode(errors="replace").strip()

    def _python(self) -> Path | str:
        virtualenv = self.stack.project.virtualenv
        own = virtualenv / "bin" / "python" if virtualenv else None
        return own if own and os.access(own, os.X_OK) else sys.executable

    def _entry(self) -> tuple[Path, str]:
        """The working directory and the program in it."""
        project = self.stack.project
        main = project.main or project.directory
        if main.is_file():
            return main.parent, main.name
        if (main / "__main__.py").is_file():
            return main, "."
        raise PipelineError(
            f"{self.stack.id}: {self.estate.relative(main)} is no file, and holds no __main__.py.",
            f"Add it, or mend `main:` in {self.estate.relative(project.file)}.",
        )
