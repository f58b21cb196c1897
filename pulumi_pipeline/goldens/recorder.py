"""Runs programs under mocks. The mocks stay in pytest's process, so an answer can be any function."""

import re
import threading
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from pulumi_pipeline.goldens.answers import Answers, Request, find_answer
from pulumi_pipeline.goldens.mocks.cloud import MockCloud
from pulumi_pipeline.goldens.mocks.mask import Mask
from pulumi_pipeline.goldens.mocks.monitor import Monitor
from pulumi_pipeline.goldens.mocks.server import MockServer
from pulumi_pipeline.goldens.program.launcher import Launcher
from pulumi_pipeline.goldens.program.runtimes import why_not_runnable
from pulumi_pipeline.goldens.program.stack_config import StackConfig, read_stack_config
from pulumi_pipeline.goldens.records import Recording
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.values import Secret
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.graph.references import References

_SHOWN_LINES = 60
_NOT_INSTALLED = (
    "ModuleNotFoundError|Cannot find (module|package|type definition file for) '[^./]|no resource plugin"
    "|GOPROXY=off|go.sum entry|go mod (tidy|download|vendor)|no required module|toolchain not available"
)
# What a failed program's output may say, and the fix that it points to.
_HINTS = {
    _NOT_INSTALLED: "The program's dependencies are not installed. Run `inv install`.",
    "NoCredentialsError|CredentialsProviderError": "The program calls AWS: use the local_aws fixture.",
    "proxyconnect": "The program tried to reach the network. To let it, pass Answers(allow_network=True).",
    "NoneType|of undefined|nil pointer|index out of range": (
        "An output that no mock computes is empty: give it in Answers(resources=...)."
    ),
    r"\[secret\]": "A `secure:` value is the text [secret] here: give another in Answers(config=...).",
}
_NODE_FRAME = re.compile(r"\s+at .*(node_modules/|node:|run_nodejs|<anonymous>\))")


@dataclass(frozen=True)
class _Run:
    recording: Recording
    outputs: dict[str, Any]
    """Unmasked, for the stacks that read this one."""
    secrets: list[Secret]
    """Those that lie in the outputs, marked or not."""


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
            raise PipelineError(obstacle, "Install that, or leave the stack out of this test.")
        config = read_stack_config(self._estate, stack, self._answers.config)
        launcher = Launcher(self._estate, stack, config, self._answers, self._aws_endpoint)
        one_at_a_time = threading.Lock()  # So that two references to one stack run it once.
        received: list[Secret] = []

        def stack_outputs(name: str) -> dict[str, Any]:
            with one_at_a_time:
                outputs, secrets = self._stack_outputs(stack, name, (*readers, stack.id))
            received.extend(secrets)
            return outputs

        monitor = Monitor(stack, MockCloud(stack.id, self._answers, launcher.region), stack_outputs)
        with closing(MockServer(monitor.handlers())) as server:
            status, output = launcher.run(server.address)
        mask = Mask([config.values, received, monitor.values_seen()], self._estate.root)
        # A program may swallow a refused call or exit early, and would then be pinned with resources missing.
        if server.problems or status or monitor.logged_error or not monitor.finished:
            # Masked before it is cut, since a cut could leave half a secret.
            cause = mask.failure("\n".join(sorted(set(server.problems))))
            cause = cause or _explain(status, mask.failure("\n".join([output, *monitor.log])), config)
            raise PipelineError(f"{stack.id} did not run under mocks.\n{cause}")
        run = _Run(monitor.recording(mask), monitor.outputs, mask.secrets_in(monitor.outputs))
        self._runs[stack.id] = run
        return run

    def _stack_outputs(
        self, reader: Stack, name: str, readers: tuple[str, ...]
    ) -> tuple[dict[str, Any], list[Secret]]:
        """Return another stack's outputs and secrets, from the test's answer or by running its program."""
        step = self._references.resolve(reader, name)
        request = Request(step=reader.id, token="pulumi:pulumi:StackReference", name=name, inputs={})
        supplied = find_answer(self._answers.stack_outputs, request, name, step or name)
        if supplied is not None:
            return supplied, []
        if step is None:
            cause = "It names no single stack of this estate."
        elif step in readers:
            cause = f"The stacks read each other: {' -> '.join((*readers, step))}."
        else:
            try:
                run = self._run(self._estate.stacks[step], readers)
                return run.outputs, run.secrets
            except PipelineError as error:
                cause = error.message.replace("\n", "\n  ")
        raise PipelineError(
            f"Nothing answers the StackReference {name}. {cause}",
            f'To supply its outputs, pass Answers(stack_outputs={{"{name}": {{...}}}}).',
        )


def _explain(status: int, output: str, config: StackConfig) -> str:
    lines = [line for line in output.strip().splitlines() if not _NODE_FRAME.match(line)][-_SHOWN_LINES:]
    if not status or not lines:
        lines.append(f"It exited with status {status} before it was done.")
    hints = [hint for pattern, hint in _HINTS.items() if re.search(pattern, output)]
    if config.uses_esc:
        hints.append("The stack's ESC environments are not opened: give their values in Answers(config=...).")
    return "\n".join([*lines, *hints])
