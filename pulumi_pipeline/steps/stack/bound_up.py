"""One `up`, held to its plan."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.interrupt import interruptible
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.stacks.cli import find_pulumi, version_of
from pulumi_pipeline.stacks.event_types import name_in
from pulumi_pipeline.stacks.operations import Outcome, Workplace, operate
from pulumi_pipeline.stacks.recording import Recording, out_of_sight, with_generated
from pulumi_pipeline.stacks.state import export
from pulumi_pipeline.stacks.update_plan import for_up

# From this release on, a transform can give a resource an import id.
_TRANSFORMS_IMPORT = (3, 199)
# What Pulumi says where an import id has stopped it: of a replace, and of an object that a refresh dropped.
_GUARDED = {
    "previously-imported resources that still specify an ID may not be replaced": "replace {}",
    "does not exist": "create {} again",
}
_VIOLATION = re.compile(r"resource (urn:.+?) violates plan: (\w+)(?: changed: [-+~=]{2}(\w+))?")
_NOT_ALLOWED = re.compile(r"^(?:(.+?): )?(\S+) is not allowed by the plan")
# Pulumi prints the values that differ, secret ones too.
_VALUES = re.compile(rb"(violates plan: properties changed): .*")
_NOT_DONE = "expected resource operations for"


class Terms(Struct, frozen=True):
    plan: Plan
    recording: Recording
    # Every operation and value, and not only the deletes and replaces.
    exact: bool
    holds_deletes: bool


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


def bound_up(
    stack: Stack, flags: Sequence[str], env: Mapping[str, str], place: Workplace, terms: Terms
) -> Outcome:
    from pulumi_pipeline.stacks.relay.binding import Binding
    from pulumi_pipeline.stacks.relay.session import Relay, find_host

    host = find_host(find_pulumi(stack), stack.project.runtime, env.get("PATH", ""))
    if host is None:
        raise StepFailed(f"pulumi-language-{stack.project.runtime} has gone since the plan was made.")
    binding = Binding(
        terms.plan,
        terms.recording,
        interruptible(partial(export, stack)),
        exact=terms.exact,
        targeted=any(flag.startswith("--target=") for flag in flags),
        holds_deletes=terms.holds_deletes,
    )
    place.scratch.mkdir(parents=True, exist_ok=True)
    if terms.exact:
        (file := place.scratch / "bound-plan.json").write_bytes(for_up(terms.plan, terms.recording))
        flags = [*flags, f"--plan={file}"]
    with Relay(host, env, place.scratch, binding, copy=stack.sandbox) as relay:
        outcome = operate(stack, "up", flags, relay.env, place, hear=binding.hear)
    outcome = replace(outcome, plan=with_generated(outcome.plan, binding.registrations))
    if type(outcome.error) is not StepFailed:
        return outcome
    if binding.has_held and outcome.bailed:
        outputs = {
            name: value for name, value in outcome.plan.outputs.items() if name in (binding.outputs or ())
        }
        return replace(outcome, error=None, plan=replace(outcome.plan, outputs=outputs), held=True)
    stopped_for = binding.stopped_for or _stopped_by_pulumi(outcome.errors, binding.guarded)
    if stopped_for and terms.exact:
        with suppress(OSError):
            place.log.write_bytes(_VALUES.sub(rb"\1", place.log.read_bytes()))
    error = StepFailed(f"It was stopped as it was about to {stopped_for}.") if stopped_for else outcome.error
    return replace(outcome, error=binding.error or error, stopped_for=stopped_for)


def _stopped_by_pulumi(errors: Sequence[str], guarded: Mapping[str, str]) -> str | None:
    for error in errors:
        name, _, text = error.partition(": ")
        for words, about_to in _GUARDED.items():
            if name in guarded and text.removeprefix(f"resource '{guarded[name]}' ").startswith(words):
                return about_to.format(name)
        if found := _VIOLATION.search(error):
            return f"set another value of {found[3] or found[2]} on {name_in(found[1])}"
        if found := _NOT_ALLOWED.search(error):
            return f"{'replace' if 'replace' in found[2] else found[2]} {found[1] or 'a resource'}"
    # All was applied, but for something that proved needless.
    is_less = bool(errors) and all(_NOT_DONE in error for error in errors)
    return "end with less done than was planned" if is_less else None
