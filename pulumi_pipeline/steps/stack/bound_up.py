"""Runs one `up` through the binding, and tells a stop at the edge of its plan from a failure."""

import re
from collections.abc import Collection, Sequence
from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.cli import find_pulumi, version_of
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, name_in
from pulumi_pipeline.pulumi_cli.operations.events import Error
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome, StepEnvironment, operate
from pulumi_pipeline.pulumi_cli.operations.recording import (
    ApplyConstraints,
    Recording,
    Stop,
    staying_in_packages,
    with_generated,
)
from pulumi_pipeline.pulumi_cli.operations.update_plan import for_up
from pulumi_pipeline.pulumi_cli.program.hosts import host_of
from pulumi_pipeline.pulumi_cli.releases import is_at_least
from pulumi_pipeline.pulumi_cli.state.export import resources_of
from pulumi_pipeline.steps.stack.targets import is_targeted
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.system.interrupt import interruptible

if TYPE_CHECKING:
    from pulumi_pipeline.pulumi_cli.relay.guards import Guard

# From this release on, a transform can give a resource an import id.
_TRANSFORMS_IMPORT = (3, 199)
# How Pulumi starts its error when an import id keeps it from a replace.
_NOT_REPLACED = "previously-imported resources that still specify an ID may not be replaced"
_VIOLATION = re.compile(r"resource (urn:.+?) violates plan: (\w+)(?: changed: [-+~=]{2}(\w+))?")
_NOT_ALLOWED = re.compile(r"^(?:.+?: )?(\S+) is not allowed by the plan")
# Pulumi prints the values that differ, secret ones too.
_VALUES = re.compile(rb"(violates plan: properties changed): .*")
_NOT_DONE = "expected resource operations for"


def why_unbound(stack: Stack, plan: Plan, recording: Recording, *, exact: bool) -> str | None:
    """Say why an `up` of this plan couldn't be kept from an unplanned replace, if it couldn't."""
    owners = {each.view_of for each in plan.all_resources}
    if modules := [each.name for each in plan.all_resources if each.urn in owners and each.op == "update"]:
        return f"the provider of {some(modules)} changes the resources inside it with no check by Pulumi"
    hidden = staying_in_packages(plan, recording)
    if exact or not hidden or is_at_least(stack, _TRANSFORMS_IMPORT):
        return None
    version = version_of(find_pulumi(stack))
    return (
        f"a packaged component makes {some(each.name for each in hidden)}, and on Pulumi {version} only "
        "--approved can keep those from being replaced (3.199 and newer need no flag)"
    )


def bound_up(
    stack: Stack,
    flags: Sequence[str],
    place: StepEnvironment,
    constraints: ApplyConstraints,
    begun: list[EngineStep],
) -> Outcome:
    """Run `up` within the constraints, and add each step that Pulumi begins to `begun`."""
    from pulumi_pipeline.pulumi_cli.relay.binding import STOPPED, Binding
    from pulumi_pipeline.pulumi_cli.relay.session import Relay

    host = host_of(stack)
    if host is None:
        raise StepFailed(f"pulumi-language-{stack.project.runtime} has gone since the plan was made.")
    targets = [flag.removeprefix("--target=") for flag in flags if flag.startswith("--target=")]
    if constraints.may_delete:
        constraints = replace(constraints, may_delete=interruptible(constraints.may_delete))
    binding = Binding(
        constraints,
        interruptible(partial(resources_of, stack)),
        partial(is_targeted, targets),
        lambda: place.clock.should_stop,
        is_copy=stack.sandbox is not None,
    )

    def hear(step: EngineStep) -> None:
        begun.append(step)
        binding.hear(step)

    with Relay(stack, host, place, binding) as relay, closing(binding):
        if constraints.strictness == "exact":
            file = place.scratch / "bound-plan.json"
            file.write_bytes(for_up(constraints.plan, constraints.recording))
            flags = [*flags, f"--plan={file}"]
        outcome = operate(stack, "up", flags, place, relay.env, hear=hear)
    outcome = replace(outcome, plan=with_generated(outcome.plan, binding.registrations))
    if type(outcome.error) is not StepFailed:
        return outcome
    if binding.has_delayed_deletes and outcome.bailed:
        outputs = {
            name: value for name, value in outcome.plan.outputs.items() if name in (binding.outputs or ())
        }
        return replace(outcome, error=None, plan=replace(outcome.plan, outputs=outputs), deletes_delayed=True)
    if constraints.strictness == "exact":
        with ignoring(OSError, doing="taking values out of the log"):
            place.log.write_bytes(_VALUES.sub(rb"\1", place.log.read_bytes()))
    stops = {error: _stop_in(error, binding.guarded.values()) for error in outcome.errors}
    stopped_for = (
        binding.stopped_for or next(filter(None, stops.values()), None) or _left_undone(outcome.errors)
    )
    if stopped_for is None:
        # After a failure, an update plan adds an error for each resource that the `up` didn't reach.
        causes = tuple(error for error in outcome.errors if _NOT_DONE not in error)
        if causes != outcome.errors:
            outcome = replace(outcome, error=StepFailed(redact("\n".join(causes))), errors=causes)
        return replace(outcome, error=binding.error or outcome.error)
    # A stop doesn't excuse a provider's own failure in the same `up`.
    changing = {name_in(step.urn) for step in begun if step.op not in ("same", "refresh", "read")}
    failures = tuple(
        each for each, stop in stops.items() if each.resource in changing and not stop and STOPPED not in each
    )
    if failures and not _left_undone(failures):
        return replace(outcome, error=StepFailed("\n".join(failures)), errors=failures)
    error = StepFailed(f"It was stopped as it was about to {stopped_for}.")
    return replace(outcome, error=error, errors=(), stopped_for=stopped_for)


def _stop_in(error: Error, guards: Collection["Guard"]) -> Stop | None:
    """Return what a guard or the update plan kept the `up` from, if that is what this error says."""
    name = error.resource
    for guard in guards:
        if guard.refusal and guard.refusal.resource == name:
            if error.words.startswith(_NOT_REPLACED):
                return guard.refusal
            # A refresh has dropped the object from the state, so Pulumi tried to import it.
            if error.words.startswith(f"resource '{guard.import_id}' does not exist"):
                return Stop("create again", name)
    if found := _VIOLATION.search(error):
        return Stop("set input", name_in(found[1]), found[3] or found[2])
    if found := _NOT_ALLOWED.search(error.words):
        return Stop("replace" if "replace" in found[1] else found[1], name or "a resource")
    return None


def _left_undone(errors: Sequence[Error]) -> Stop | None:
    """Return a stop if the update plan failed the `up` only because a planned replace proved needless."""
    if not (errors and all(_NOT_DONE in error for error in errors)):
        return None
    return Stop("do less", some(sorted({error.resource or "a resource" for error in errors})))
