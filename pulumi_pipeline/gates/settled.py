"""The `settled` gate previews a stack after its deploy, and refuses if the cloud differs from the program."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import Drift, ResourceChange
from pulumi_pipeline.model.wording import command, some


class Settled(Gate):
    name = "settled"
    actions = ("deploy",)
    moments = ("applied",)

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, sandbox = subject.step, self.request.sandbox
        plan = None if step.applied and step.applied.only_deleted else step.runner.verify()
        done = step.applied.plan.resources if step.applied else ()
        if isinstance(plan, Plan) and step.plan and step.applied and step.applied.delays_deletes:
            # The delayed deletes are still to come, in the second phase of its cutover.
            waiting = {each.urn for each in step.plan.resources if each.op in ("delete", "forget", "replace")}
            later = ("delete", "forget")
            left = (each for each in plan.resources if each.op not in later or each.urn not in waiting)
            plan = replace(plan, resources=tuple(left))
        if plan is None:
            return None
        found = list(objections(step.id, plan, step.protected, done, sandbox))
        stack = self.pipeline.stacks.get(step.id)
        changed = (
            attempt(lambda: self.context.deployed.edges.changed_producers(stack)) if found and stack else []
        )
        if isinstance(changed, PipelineError) or not changed:
            return found
        deploy = command("deploy", [step.id], sandbox=sandbox)
        reason = (
            f"{step.id} was applied, but the outputs of {some(changed)} have changed since it read them, so "
            f"whether it settled can't be told. Deploy it again: {deploy}"
        )
        return [Objection(reason, refuses=any(each.refuses for each in found))]


def objections(
    step: str,
    plan: Plan | PipelineError,
    protected: bool,
    done: Iterable[ResourceChange] = (),
    sandbox: str | None = None,
) -> Iterator[Objection]:
    """Object to what `plan`, a refreshed preview after the apply, would still change.

    `done` is what the apply did. An update or a merely possible change only warns.
    """
    if isinstance(plan, PipelineError):
        yield cannot_check(
            f"{step} was applied, but the preview that checks it failed: {plan.message}", protected
        )
        return
    # A perpetual diff makes its resource's outputs unknown, and so whatever takes them might change.
    drifted = _drifted(plan, done)
    certain = [change for change in plan.resources if not change.possible and change not in drifted]
    possible = [f"{change.op} {change.name}" for change in plan.resources if change.possible]
    unsettled = [f"{change.op} {change.name}" for change in certain if change.op != "update"]
    if drifted:
        yield Objection(
            f"{step} has drifted: {some(map(_describe, drifted))}. This deploy didn't put that back. To "
            f"repair it, run: {command('deploy', [step], '--refresh', sandbox=sandbox)}",
            refuses=any(change.op != "update" for change in drifted),
        )
    if unsettled:
        look = command("diff", [step], "--refresh", sandbox=sandbox) if sandbox else command("drift", [step])
        yield Objection(
            f"{step} was applied, yet a refreshed preview wants to {some(unsettled)}. The cloud doesn't have "
            "what was asked for, or the program differs on each run, so the next deploy would do that "
            f"unasked. Look into it with: {look}"
        )
    for change in certain:
        if change.op == "update":
            yield warning(
                f"{change.name} still wants to update {some(change.properties) or 'itself'} after the apply: "
                "a perpetual diff. Match the value that the cloud keeps, or list it in ignore_changes."
            )
    if possible and (certain or not drifted):
        yield warning(f"The next deploy may also {some(possible)}, for a value that no preview knows.")


def _drifted(plan: Plan, done: Iterable[ResourceChange]) -> list[ResourceChange]:
    """Return the changes that only a refresh brings about, to properties that this deploy didn't write."""
    drift = plan.drift or Drift()
    outside = {change.urn for change in (*drift.changed, *drift.deleted)}
    applied = {change.urn: change for change in done}

    def was_written(change: ResourceChange) -> bool:
        earlier = applied.get(change.urn)
        return bool(earlier and (earlier.op != "update" or {*earlier.properties} & {*change.properties}))

    return [each for each in plan.resources if each.urn in outside and not was_written(each)]


def _describe(repair: ResourceChange) -> str:
    """Say what was done outside Pulumi, given the change that would repair it."""
    if repair.op == "create":
        return f"{repair.name} was deleted outside Pulumi"
    return f"{repair.name} was changed outside Pulumi ({some(repair.properties)})"
