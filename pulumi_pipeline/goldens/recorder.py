"""Runs programs under mocks. The mocks stay in pytest's process, so an answer can be any function."""

import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pulumi_pipeline.estate.estate import Estate
from pulumi_pipeline.estate.references import References
from pulumi_pipeline.goldens.answers import Answers, Request, find_answer
from pulumi_pipeline.goldens.aws.identity import DEFAULT_REGION
from pulumi_pipeline.goldens.cloud import MockCloud
from pulumi_pipeline.goldens.environment import program_environment
from pulumi_pipeline.goldens.monitor import Monitor
from pulumi_pipeline.goldens.records import Recording
from pulumi_pipeline.goldens.selection import why_not_runnable
from pulumi_pipeline.goldens.server import serve
from pulumi_pipeline.goldens.stack_config import StackConfig, read_stack_config
from pulumi_pipeline.goldens.values import Mask
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import printable

TIME_LIMIT = 600

_CHILD = Path(__file__).with_name("child.py")
_SHOWN_LINES = 60
# Words in a failed program's output, and the mend that they point to.
_HINTS = {
    "NoCredentialsError": "The program calls boto3: give the test the local_aws fixture.",
    "ModuleNotFoundError": "Install the program's packages in its virtualenv, or beside pytest.",
    "NoneType": "An output that no mock computes is None: give it in Answers(resources=...).",
    "[secret]": "A `secure:` value is the text [secret] here: give another in Answers(config=...).",
}


@dataclass(frozen=True)
class _Run:
    recording: Recording
    outputs: dict[str, Any]
    """Unmasked, for the stacks that read this one."""


class Recorder:
    """Runs each stack at most once, with one set of answers."""

    def __init__(self, estate: Estate, answers: Answers, aws_endpoint: str | None = None) -> None:
        self._estate = estate
        self._answers = answers
        self._aws_endpoint = aws_endpoint
        self._references = References(estate)
        self._runs: dict[str, _Run] = {}

    def record(self, stack: Stack) -> Recording:
        return self._run(stack, ()).recording

    def _run(self, stack: Stack, readers: tuple[str, ...]) -> _Run:
        if stack.id in self._runs:
            return self._runs[stack.id]
        if obstacle := why_not_runnable(stack):
            raise PipelineError(obstacle, "Leave it out of this test.")
        config = read_stack_config(stack, self._answers.config)
        env = {**stack.env, **self._answers.env}
        region = config.texts().get("aws:region") or env.get("AWS_REGION") or DEFAULT_REGION
        one_at_a_time = threading.Lock()  # So that two references to one stack run it once.

        def stack_outputs(name: str) -> dict[str, Any]:
            with one_at_a_time:
                return self._stack_outputs(stack, name, (*readers, stack.id))

        monitor = Monitor(stack, MockCloud(stack.id, self._answers, region), stack_outputs)
        problems: list[str] = []
        with serve(monitor.handlers(), problems) as address:
            failure = self._execute(stack, config, region, address)
        mask = Mask([config.values, monitor.values_seen()], self._estate.root)
        # A program may swallow a refused call, and would then be pinned with resources missing.
        if problems or failure:
            cause = "\n".join(sorted(set(problems))) or _explain(failure or "", config, mask)
            raise PipelineError(printable(mask.text(f"{stack.id} did not run under mocks.\n{cause}")))
        self._runs[stack.id] = _Run(monitor.recording(mask), monitor.outputs)
        return self._runs[stack.id]

    def _execute(self, stack: Stack, config: StackConfig, region: str, address: str) -> str | None:
        """Run the program, and return its output if it failed."""
        folder, program = self._entry(stack)
        job = {
            "settings": {
                "monitor": address,
                "project": stack.project.name,
                "stack": stack.name,
                "organization": stack.organization or "organization",
                "root_directory": str(stack.project.directory),
            },
            "program": program,
            "config": config.texts(),
            "secret_keys": config.secret_keys(),
            "aws_endpoint": self._aws_endpoint,
            "allow_network": self._answers.allow_network,
        }
        own_python = config.virtualenv / "bin" / "python" if config.virtualenv else None
        python = own_python if own_python and os.access(own_python, os.X_OK) else sys.executable
        try:
            done = subprocess.run(
                [python, _CHILD],
                input=json.dumps(job).encode(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env=program_environment(stack.env, self._answers.env, region, self._aws_endpoint),
                timeout=TIME_LIMIT,
            )
        except subprocess.TimeoutExpired:
            return f"It was stopped after {TIME_LIMIT} seconds. Look for a wait on something that is mocked."
        output = done.stdout.decode(errors="replace").strip()
        return (output or f"It exited with status {done.returncode}.") if done.returncode else None

    def _entry(self, stack: Stack) -> tuple[Path, str]:
        """The working directory and the program in it."""
        main = stack.project.main or stack.project.directory
        if main.is_file():
            return main.parent, main.name
        if (main / "__main__.py").is_file():
            return main, "."
        raise PipelineError(
            f"{stack.id}: {self._estate.relative(main)} is no file, and holds no __main__.py.",
            f"Add it, or mend `main:` in {self._estate.relative(stack.project.file)}.",
        )

    def _stack_outputs(self, reader: Stack, name: str, readers: tuple[str, ...]) -> dict[str, Any]:
        """The test's answer, else what the other stack's program exports under the same mocks."""
        step = self._references.resolve(reader, name)
        request = Request(step=reader.id, token="pulumi:pulumi:StackReference", name=name, inputs={})
        supplied = find_answer(self._answers.stack_outputs, request, name, step or name)
        if supplied is not None:
            return supplied
        if step is None:
            cause = "It names no single stack of this estate."
        elif step in readers:
            cause = f"The stacks read each other: {' -> '.join((*readers, step))}."
        else:
            try:
                return self._run(self._estate.stacks[step], readers).outputs
            except PipelineError as error:
                cause = error.message.replace("\n", "\n  ")
        raise PipelineError(
            f"Nothing answers the StackReference {name}. {cause}",
            f'To supply its outputs, pass Answers(stack_outputs={{"{name}": {{...}}}}).',
        )


def _explain(output: str, config: StackConfig, mask: Mask) -> str:
    hints = [hint for word, hint in _HINTS.items() if word in output]
    if config.uses_esc:
        hints.append("The stack's ESC environments are not opened: give their values in Answers(config=...).")
    # Masked before it is cut, since a cut could leave half a secret.
    return "\n".join([*mask.text(output).splitlines()[-_SHOWN_LINES:], *hints])
