"""Runs a copy's program through the relay, where nothing else wants the relay."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.cli import find_pulumi
from pulumi_pipeline.stacks.interpreter import program_environment


@contextmanager
def redirecting(stack: Stack, scratch: Path) -> Iterator[Mapping[str, str]]:
    """The environment for one operation. Any stack but a copy gets its plain one."""
    env = program_environment(stack)
    if stack.sandbox is None:
        yield env
        return
    from pulumi_pipeline.stacks.relay.monitor import Monitor
    from pulumi_pipeline.stacks.relay.session import Relay, find_host

    host = find_host(find_pulumi(stack), stack.project.runtime, env.get("PATH", ""))
    if host is None:
        yield env  # The `sandbox` gate has said what that means.
        return
    scratch.mkdir(parents=True, exist_ok=True)
    with Relay(host, env, scratch, Monitor(), copy=stack.sandbox) as relay:
        yield relay.env
