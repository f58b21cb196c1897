"""One `up`, held to its plan."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.cli import find_pulumi, version_of
from pulumi_pipeline.pulumi_cli.event_types import name_in
from pulumi_pipeline.pulumi_cli.operations.events import Error
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome, StepEnvironment, operate
from pulumi_pipeline.pulumi_cli.operations.recording import (
    ApplyConstraints,
    Recording,
    Stop,
    out_of_sight,
    with_generated,
)
from pulumi_pipeline.pulumi_cli.operations.update_plan import for_up
from pulumi_pipeline.pulumi_cli.program.hosts import host_of
from pulumi_pipeline.pulumi_cli.state.export import export
from pulumi_pipeline.system.interrupt import interruptible

# From this release on, a transform can give a resource an import id.
_TRANSFORMS_IMPORT = (3, 199)
# What Pulumi says where an import id has stopped it: of a replace, and of an object that a refresh dropped.
_GUARDED = {
    "previously-imported resources that still specify an ID may not be replaced": "replace",
    "does not exist": "create again",
}
_VIOLATION = re.compile(r"resource (urn:.+?) violates plan: (\w+)(?: changed: [-+~=]{2}(\w+))?")
_NOT_ALLOWED = re.compile(r"^(?:.+?: )?(\S+) is not allowed by the plan")
# Pulumi prints the values that differ, secret ones too.
_VALUES = re.compile(rb"(violates plan: properties changed): .*")
_NOT_DONE = "expected resource operations for"


def why_unbound(stack: Stack, plan: Plan, recording: Recording, *, exact: bool) -> str | None:
    hidden = out_of_sight(plan, recording)
    if exact or not hidden:
        return None
    version = version_of(find_pulumi(stack))
    if tuple(map(int, version.split("."))) >= _TRANSFORMS_IMPORT:
        return None
    return (
        f"a packaged component makes {some(each.name for each in hidden)}, and on Pulumi {version} only "
        "--approved can keep those from being replaced (3.199 and newer need no flag)"
    )


def bound_up(stack: Stack, flags: Sequence[str], place: StepEnvironment, terms: ApplyConstraints) -> Outcome:
    from pulumi_pipeline.pulumi_cli.relay.binding import STOPPED, Binding
    from pulumi_pipeline.pulumi_cli.relay.session import Relay

    host = host_of(stack)
    if host is None:
        raise StepFailed(f"pulumi-language-{stack.project.runtime} has gone since the plan was made.")
    targeted = any(flag.startswith("--target=") for flag in flags)
    read_state = interruptible(partial(export, stack))
    if terms.may_delete:
        terms = replace(terms, may_delete=interruptible(terms.may_delete))
    binding = Binding(terms, read_state, targeted=targeted, is_copy=stack.sandbox is not None)
    with Relay(stack, host, place, binding) as relay:
        if terms.strictness == "exact":
            (file := place.scratch / "bound-plan.json").write_bytes(for_up(terms.plan, terms.recording))
            flags = [*flags, f"--plan={file}"]
        outcome = operate(stack, "up", flags, place, relay.env, hear=binding.hear)
    outcome = replace(outcome, plan=with_generated(outcome.plan, binding.registrations))
    if type(outcome.error) is not StepFailed:
        return outcome
    if binding.has_held and outcome.bailed:
        outputs = {
            name: value for name, value in outcome.plan.outputs.items() if name in (binding.outputs or ())
        }
        return replace(outcome, error=None, plan=replace(outcome.plan, outputs=outputs), held=True)
    if terms.strictness == "exact":
        with suppress(OSError):
            place.log.write_bytes(_VALUES.sub(rb"\1", place.log.read_bytes()))
    stops = {error: _stop_in(error, binding.guarded) for error in outcome.errors}
    stopped_for = (
        binding.stopped_for or next(filter(None, stops.values()), None) or _left_undone(outcome.errors)
    )
    if stopped_for is None:
        return replace(outcome, error=binding.error or outcome.error)
    # A stop doesn't excuse a provider's own failure in the same `up`.
    failures = tuple(
        each
        for each, stop in stops.items()
        if each.resource in binding.begun and not stop and STOPPED not in each
    )
    if failures and not _left_undone(failures):
        return replace(outcome, error=StepFailed("\n".join(failures)), errors=failures)
    error = StepFailed(f"It was stopped as it was about to {stopped_for}.")
    return replace(outcome, error=error, errors=(), stopped_for=stopped_for)


def _stop_in(error: Error, guarded: Mapping[str, str]) -> Stop | None:
    """What Pulumi itself has kept the `up` from."""
    name = error.resource
    for words, act in _GUARDED.items():
        if name in guarded and error.words.removeprefix(f"resource '{guarded[name]}' ").startswith(words):
            return Stop(act, name)
    if found := _VIOLATION.search(error):
        return Stop("set input", name_in(found[1]), found[3] or found[2])
    if found := _NOT_ALLOWED.search(error.words):
        return Stop("replace" if "replace" in found[1] else found[1], name or "a resource")
    return None


def _left_undone(errors: Sequence[Error]) -> Stop | None:
    """An update plan also fails an `up` in which a replace proved needless."""
    if not (errors and all(_NOT_DONE in error for error in errors)):
        return None
    return Stop("do less", some(sorted({error.resource or "a resource" for error in errors})))
