"""Runs an operation whose program the relay need neither record nor bind."""

from collections.abc import Sequence

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.operations.expired_credentials import RUN_PROGRAM
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome, StepEnvironment, Verb, operate
from pulumi_pipeline.pulumi_cli.program.hosts import host_of


def operate_redirected(stack: Stack, verb: Verb, flags: Sequence[str], place: StepEnvironment) -> Outcome:
    """Run an operation through the relay if it runs the program or acts on a copy, and otherwise plainly.

    The relay learns the program's secrets, and redirects a copy's references. If the language host can't be
    found, a copy runs plainly too, and the `sandbox` gate has warned of that.
    """
    host = host_of(stack) if stack.sandbox or verb == "preview" or RUN_PROGRAM in flags else None
    if host is None:
        return operate(stack, verb, flags, place)
    from pulumi_pipeline.pulumi_cli.relay.monitor import Monitor
    from pulumi_pipeline.pulumi_cli.relay.session import Relay

    with Relay(stack, host, place, Monitor()) as relay:
        outcome = operate(stack, verb, flags, place, relay.env)
    may_be_the_relay = type(outcome.error) is StepFailed and not (relay.engaged or outcome.errors)
    if may_be_the_relay and verb == "preview" and not (stack.sandbox or place.clock.should_stop):
        return operate(stack, verb, flags, place)
    return outcome
