"""The `approved` gate refuses a plan that does more than the reviewed report showed."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pulumi_pipeline.gates.gate import Gate, Objection, Subject
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.property_paths import parse_path
from pulumi_pipeline.model.redaction import SECRET
from pulumi_pipeline.model.report import OutputChanges, Report, ResourceChange, StepReport
from pulumi_pipeline.model.values import SHOWN_UNKNOWN, admits

_OPS_COVERED_BY = {
    "replace": ("update", "restore"),
    "create": ("update",),
    "import": ("update",),
    "delete": ("forget",),
}
_NEW = ("create", "import")
_REVIEW_AGAIN = "Review it again: pulumi-pipeline diff with the same selection and --report, then --approved."


class Approved(Gate):
    name = "approved"
    actions = ("deploy",)
    moments = ("plan",)
    waivable = False

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, reviewed = subject.step, self.context.reviewed.get(subject.step.id)
        return objections(reviewed, step.plan_report()) if reviewed and not step.error else None


def steps_left_out(reviewed: Report) -> set[str]:
    """Return the steps that the review showed would not run."""
    return {step.id for step in reviewed.steps if _is_left_out(step)}


def _is_left_out(reviewed: StepReport) -> bool:
    """Tell whether a reviewed step would not run. One that was skipped only for having no diff still runs."""
    return reviewed.status == "skipped" and not reviewed.no_action


def objections(reviewed: StepReport, now: StepReport) -> Iterator[Objection]:
    """Yield an objection for each way in which a step goes beyond its review, or has had none."""
    if reviewed.status in ("deferred", "failed", "cancelled"):
        is_deferred = reviewed.status == "deferred"
        first = "Apply its producers first, by narrowing this command with --step. " if is_deferred else ""
        yield Objection(
            f"{now.id} was {reviewed.status} at review, so nobody has seen its plan. {first}{_REVIEW_AGAIN}"
        )
        return
    found = list(describe_extra_changes(reviewed, now))
    if now.new_stack_in and not reviewed.new_stack_in:
        found.append("the stack would be created")
    if reviewed.organization and now.organization not in (None, reviewed.organization):
        found.append(
            f"it is in the organization {now.organization}, where the review was of {reviewed.organization}"
        )
    # A deferred step is judged at its turn. Any other with no plan could do anything.
    if not (now.previewed or now.status == "deferred") and (reviewed.previewed or _is_left_out(reviewed)):
        found.append("it would run with no diff to show what it does")
    yield from (Objection(f"Not reviewed: {each}.") for each in found)
    if found:
        yield Objection(f"The code, the state or a producer has changed since the review. {_REVIEW_AGAIN}")


def describe_extra_changes(reviewed: StepReport, now: StepReport) -> Iterator[str]:
    """Describe each way in which a step's plan now does more than the reviewed one."""
    for change, excess in unreviewed_changes(reviewed.resources, comparable_with(reviewed, now.resources)):
        yield f"{change.op} {change.name} ({change.type}){excess}"
    yield from _describe_extra_outputs(reviewed.outputs, now.outputs)


def unreviewed_changes(
    reviewed: Iterable[ResourceChange], now: Iterable[ResourceChange]
) -> Iterator[tuple[ResourceChange, str]]:
    """Yield each change that no reviewed one covers, with how it exceeds the review.

    That description is empty where the resource wasn't reviewed at all.
    """
    by_urn = grouped((change.urn, change) for change in reviewed)
    masked = [urn for urn in by_urn if SECRET in urn]
    for change in now:
        # A report masks a secret in a resource's name.
        alike = by_urn.get(change.urn) or next((by_urn[urn] for urn in masked if admits(urn, change.urn)), [])
        found = [_describe_excess(earlier, change) for earlier in alike]
        if None not in found:
            yield change, next(filter(None, found), "")


def comparable_with(reviewed: StepReport, changes: Iterable[ResourceChange]) -> Iterator[ResourceChange]:
    """Strip changes of the details that the reviewed report couldn't show, so that the two compare.

    A report of the first release has no options. Turning off a safeguard, such as `protect`, is still kept.
    """
    if reviewed.shows_options:
        yield from changes
        return
    for change in changes:
        dropped = {name: value for name, value in change.options.items() if value is False}
        if change.op != "update" or change.properties or dropped or not change.options:
            yield replace(change, options=dropped, changed_secrets=())


def _describe_excess(reviewed: ResourceChange, now: ResourceChange) -> str | None:
    """Say what a change does beyond the reviewed one, or return None if it does no more.

    A report masks secrets, in ids and paths too, so a reviewed text is matched as a pattern.
    """
    is_same_object = reviewed.id is None or admits(reviewed.id, now.id)
    if now.old_copy and reviewed.op == "replace" and is_same_object:
        return None
    if now.old_copy and not is_same_object:
        return ", another old copy than the review showed"
    if now.op != reviewed.op and now.op not in _OPS_COVERED_BY.get(reviewed.op, ()):
        return f", where the review showed {reviewed.op}"
    if now.delete_first and not reviewed.delete_first:
        return ", now deleted before its replacement exists"
    if reviewed.retained and now.op == "replace" and not now.retained:
        return ", and the old one is no longer kept"
    for name, value in now.options.items():
        if name not in reviewed.options or not admits(reviewed.options[name], value):
            return f", which also changes the option {name}"
    for name in sorted(reviewed.options.keys() - now.options.keys()) if now.op in _NEW else ():
        return f", now without the option {name}"
    for path in set(now.changed_secrets) - set(reviewed.properties):
        is_reviewed = any(admits(each, path) for each in reviewed.changed_secrets)
        if not is_reviewed and not admits(reviewed.values.get(str(parse_path(path)[0])), ...):
            return f", which also changes the secret {path}"
    for name in now.properties:
        if name not in reviewed.properties:
            return f", which also changes {name}"
        if not admits(reviewed.values.get(name, ...), now.values.get(name, ...)):
            return f", with another value of {name}"
    # An update that leaves a property out leaves it as it is. A create leaves it to a default.
    for name in sorted(reviewed.values.keys() - now.properties) if now.op in _NEW else ():
        if not admits(reviewed.values[name], ...):
            return f", now without {name}"
    return None


def _describe_extra_outputs(reviewed: OutputChanges, now: OutputChanges) -> Iterator[str]:
    """Describe each change of an output that the review didn't show."""
    for name in now.removed:
        if name not in reviewed.removed and reviewed.values.get(name) != SHOWN_UNKNOWN:
            yield f"the output {name} is removed"
    for name in (*now.added, *now.changed):
        if name not in (*reviewed.added, *reviewed.changed):
            yield f"the output {name} is {'added' if name in now.added else 'changed'}"
        elif not admits(reviewed.values.get(name), now.values.get(name)):
            yield f"the output {name} has another value"
