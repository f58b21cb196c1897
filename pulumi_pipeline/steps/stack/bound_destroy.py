"""Runs one `destroy` so that it deletes nothing that was added to the state after its plan."""

import os
import re
from collections.abc import Sequence

from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.history import WHOLE_MARK
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.listener import ResourceEnded
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.pulumi_cli.event_types import is_provider, name_in
from pulumi_pipeline.pulumi_cli.operations.expired_credentials import DESTROY_RUNS_PROGRAM, RUN_PROGRAM
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome, StepEnvironment, operate
from pulumi_pipeline.pulumi_cli.operations.recording import Stop
from pulumi_pipeline.pulumi_cli.program.hosts import host_of
from pulumi_pipeline.pulumi_cli.releases import is_at_least
from pulumi_pipeline.pulumi_cli.state.export import Resource, resources_of
from pulumi_pipeline.sandboxes.redirecting import operate_redirected
from pulumi_pipeline.steps.stack.targets import is_targeted
from pulumi_pipeline.system.interrupt import interruptible

# Pulumi's error, before any delete, for a resource that depends on a target and isn't one.
_NOT_A_TARGET = re.compile(r"Resource '(urn:.*)' will be destroyed but was not specified in --target list")


def has_delete_hooks(resource: Resource) -> bool:
    return bool((resource.resource_hooks or {}).keys() & {"BeforeDelete", "AfterDelete"})


def bound_destroy(
    stack: Stack,
    place: StepEnvironment,
    targets: Sequence[str],
    message: str,
    planned: Sequence[Resource] | None,
    *,
    runs_program: bool,
) -> Outcome:
    """Destroy the stack, or its targets, but nothing beyond the `planned` state unless that is None.

    Where Pulumi can run a program in a destroy, the relay checks the state under the lock. Elsewhere each
    planned resource is named as a target, which costs a call of its provider's `Diff` for each dependency.
    """
    flags = [*(f"--target={urn}" for urn in targets), f"--message={message}"]
    place = _reporting_only_deletes(place)
    known = {(each.urn, each.id) for each in planned or ()}

    def find_unplanned() -> Stop | None:
        for each in () if planned is None else resources_of(stack):
            is_object = each.custom and not (each.external or is_provider(each.type))
            if is_object and (each.urn, each.id) not in known and is_targeted(targets, each.urn):
                return Stop("delete", name_in(each.urn))
        return None

    host = host_of(stack)
    if host and planned is not None and is_at_least(stack, DESTROY_RUNS_PROGRAM):
        from pulumi_pipeline.pulumi_cli.relay.destroy_binding import DestroyBinding
        from pulumi_pipeline.pulumi_cli.relay.session import Relay

        binding = DestroyBinding(interruptible(find_unplanned), runs_program=runs_program)
        with Relay(stack, host, place, binding) as relay:
            if not relay.kept_out:
                outcome = operate(stack, "destroy", [*flags, RUN_PROGRAM], place, relay.env)
                outcome = replace(outcome, error=outcome.error and (binding.error or outcome.error))
                # With that flag Pulumi first checks the config, which a plain destroy can do without.
                if relay.engaged or runs_program or type(outcome.error) is not StepFailed:
                    return _stopped(_only_deletes(outcome), binding.stopped_for)
    more = [RUN_PROGRAM] if runs_program else []
    if planned is not None:
        # Pulumi refuses a dependent that isn't a target, and all descend from the stack's own record.
        urns = [each.urn for each in planned if is_targeted(targets, each.urn)]
        urns = list(dict.fromkeys(urns or targets))
        # It also refuses any target in a stack that has never had an update.
        if planned and sum(len(urn.encode()) + 20 for urn in urns) < os.sysconf("SC_ARG_MAX") // 2:
            mark = "" if targets else f" {WHOLE_MARK}"
            flags = [*(f"--target={urn}" for urn in urns), f"--message={message}{mark}"]
        elif unplanned := find_unplanned():
            return _stopped(Outcome(Plan(), {}, None), unplanned)
    outcome = _only_deletes(operate_redirected(stack, "destroy", [*flags, *more], place))
    named = (found[1] for error in outcome.errors if (found := _NOT_A_TARGET.search(error)))
    added = sorted(set(named) - {urn for urn, _ in known}, key=lambda urn: "::pulumi:providers:" in urn)
    return _stopped(outcome, Stop("delete", name_in(added[0])) if added and planned is not None else None)


def _reporting_only_deletes(place: StepEnvironment) -> StepEnvironment:
    """Keep quiet about the steps that a program takes just before Pulumi deletes its resources."""

    def ended(resource: ResourceEnded) -> None:
        if resource.outcome.startswith(("deleted", "forgot", "failed")):
            place.ended(resource)

    return replace(place, ended=ended)


def _only_deletes(outcome: Outcome) -> Outcome:
    """Leave out the providers and components that a program updates just before Pulumi deletes them."""
    deletes = tuple(each for each in outcome.plan.resources if each.op in ("delete", "forget"))
    return replace(outcome, plan=replace(outcome.plan, resources=deletes))


def _stopped(outcome: Outcome, about_to: Stop | None) -> Outcome:
    """Turn an outcome into a stop at the edge of the plan, if the destroy was about to go beyond it."""
    if about_to is None:
        return outcome
    error = StepFailed(f"It was stopped as it was about to {about_to}.")
    return replace(outcome, error=error, errors=(), stopped_for=about_to)
