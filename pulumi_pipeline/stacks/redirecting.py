"""Runs a copy's program through the relay, where nothing else wants the relay."""

from collections.abc import Sequence

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.hosts import host_of
from pulumi_pipeline.stacks.operations import Outcome, Verb, Workplace, operate


def operate_redirected(stack: Stack, verb: Verb, flags: Sequence[str], place: Workplace) -> Outcome:
    """Any stack but a copy runs plainly. So does one with no host: `sandbox` has said what that means."""
    host = host_of(stack) if stack.sandbox else None
    if host is None:
        return operate(stack, verb, flags, place)
    from pulumi_pipeline.stacks.relay.monitor import Monitor
    from pulumi_pipeline.stacks.relay.session import Relay

    with Relay(stack, host, place.scratch, Monitor()) as relay:
        return operate(stack, verb, flags, place, relay.env)
