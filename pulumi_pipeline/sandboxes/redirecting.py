"""Runs an operation whose program the relay need neither record nor bind."""

from collections.abc import Sequence

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome, StepEnvironment, Verb, operate
from pulumi_pipeline.pulumi_cli.program.hosts import host_of


def operate_redirected(stack: Stack, verb: Verb, flags: Sequence[str], place: StepEnvironment) -> Outcome:
    """The relay redirects a copy's references, and spares a second search for plugins. Any other stack runs
    plainly. So does a copy with no host: `sandbox` has said what that means."""
    is_spared = verb == "preview" and place.plugins.are_known(stack)
    host = host_of(stack) if stack.sandbox or is_spared else None
    if host is None:
        return operate(stack, verb, flags, place)
    from pulumi_pipeline.pulumi_cli.relay.monitor import Monitor
    from pulumi_pipeline.pulumi_cli.relay.session import Relay

    with Relay(stack, host, place, Monitor()) as relay:
        return operate(stack, verb, flags, place, relay.env)
