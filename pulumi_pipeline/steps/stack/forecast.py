"""Plans one stack against what its producers in the run are about to export.

Most changes touch no output, so a stack's first preview starts without waiting for its producers' plans.
That shows what it reads. It is previewed again only if it has read outputs that turn out to change.
`delayed_reads` avoids that second preview where it can.

The plan against the deployed outputs is the *baseline*. It tells the stack's own changes from those that its
producers cause. If the first preview already had planned outputs, the baseline is made only if an output is
unknown or the preview fails.
"""

import re
from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from pulumi_pipeline.model.causes import causes, shows_a_cause
from pulumi_pipeline.model.edges import Origin
from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.pulumi_cli.backend import backend_identity
from pulumi_pipeline.pulumi_cli.names import by_hand
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Basis, Planned, Result, Snapshot, StepRun, failure
from pulumi_pipeline.steps.stack import unknowns
from pulumi_pipeline.steps.stack.delayed_reads import DelayedReads
from pulumi_pipeline.steps.stack.previews import Preview, Previewer

# A program that doesn't compile, or lacks its config, is broken whatever runs before it.
_INCURABLE = re.compile(
    r"\b(SyntaxError|IndentationError|NameError|TSError)\b|error (TS|CS)\d+"
    r"|\.go:\d+:\d+: (syntax error|undefined:)|Missing required configuration"
)
# Pulumi goes on with the preview after these, so its plan is there.
_PROTECTED = re.compile(
    r'unable to replace resource "[^\n]*"\nas it is currently marked|\nbecause it is protected'
)
_AGAIN = "previewing with planned outputs"


class Forecast:
    """Makes one stack's plan. Call `start`, and then `advance` for as long as the result is "queued"."""

    def __init__(self, context: RunContext, pulumi: Previewer, basis: Basis) -> None:
        self._context = context
        self._pulumi = pulumi
        self._id = pulumi.stack.id
        self._producer_of = partial(context.pipeline.producer_of, pulumi.stack)
        self._planned = Planned(basis=basis)
        self._offered: set[str] = set()
        self._as_deployed: Preview | None = None

    def start(self, run: Snapshot) -> Result:
        """Make the first preview, and start it again whenever a producer's plan makes it obsolete."""
        pulumi, preview = self._pulumi, None
        while preview is None:
            reads = DelayedReads(self._context, pulumi.stack, pulumi.place, run.latest())
            with reads.patches() as patches:
                work = partial(pulumi.preview, patches, if_new=partial(self._patch_for, run))
                preview = pulumi.unless_obsolete(reads.is_obsolete, work)
        self._is_new = pulumi.absent
        if self._is_new:
            self._planned = replace(self._planned, new_stack_in=backend_identity(pulumi.stack))
        if self._is_new or not preview.served:
            self._as_deployed = preview
        elif type(preview.error) is StepFailed:
            self._as_deployed = pulumi.preview()
            # An edited program may have a new reference beyond the point where it failed.
            preview = preview if reads.is_up_to_date() else self._as_deployed
        elif not preview.error and reads.is_up_to_date():
            self._as_deployed = Preview(Plan(), {}, None)
        return self._keep(preview)

    def _preview_as_deployed(self) -> Preview:
        """Return the preview against the deployed outputs, and make it now if there has been none."""
        if self._as_deployed is None:
            with self._context.phase(self._id, "previewing with deployed outputs"), self._pulumi.quietly():
                self._as_deployed = self._pulumi.preview()
            self._pulumi.place.clock.check()
        return self._as_deployed

    def _keep(self, preview: Preview) -> Result:
        """Keep a preview as the latest, and requeue the step with the edges that the preview found."""
        if preview.error and type(preview.error) is not StepFailed:
            raise preview.error
        self._latest = preview
        edges = tuple(self._context.pipeline.found_edges(self._pulumi.stack, preview.reads, "plan"))
        return Result(
            "queued",
            planned=self._planned,
            edges=edges,
            edges_are_whole=not preview.error,
            waits_for=frozenset(),
        )

    def _patch_for(self, run: Snapshot, name: str) -> OutputPatch | None:
        producer = run.steps.get(self._producer_of(name) or "")
        return producer.patch if producer else None

    def preview_again(self, run: Snapshot) -> Preview:
        """Preview the stack against its producers' planned outputs."""
        return self._pulumi.preview(partial(self._patch_for, run))

    def advance(self, run: Snapshot) -> Result:
        """Take the next step towards a plan: wait for producers, preview again, defer, fail or finish."""
        latest = self._latest
        read, through_esc = self._producers_by(run, "plan"), self._producers_by(run, "environment")
        # A preview that failed may not have got as far as each reference.
        awaited = run.producers(self._id) if latest.error else [*read, *through_esc]
        if unplanned := frozenset(each.id for each in awaited if not each.is_planned):
            return Result("queued", waits_for=unplanned)
        if obstacle := _why_no_preview(read, through_esc):
            return Result("deferred", obstacle)
        patches = {producer.id: patch for producer in read if (patch := producer.patch)}
        unserved = patches.keys() & set(map(self._producer_of, latest.reads.keys() - latest.served.keys()))
        if unserved - self._offered and not latest.relay_problem:
            self._offered |= unserved
            with self._context.phase(self._id, _AGAIN):
                return self._keep(self.preview_again(run))
        if unserved:
            problem = latest.relay_problem or "a packaged component reads it, out of the relay's sight"
            return Result("deferred", f"The outputs of {some(sorted(unserved))} change, but {problem}.")
        if error := check_producers_deployed(self._context, self._pulumi.stack, latest, run):
            return failure(error)
        guessed = any(patch.unknown for patch in patches.values())
        probe = self._probe(run, patches) if guessed else None
        if latest.error:
            reason = self._why_deferred(run, latest.error, awaited, patches, guessed, probe)
            lacks = tuple(
                step
                for step, patch in patches.items()
                if patch.removed and self._patches_cause(latest.error, probe)
            )
            planned = replace(self._planned, fails_without=lacks)
            if reason:
                return Result("deferred", reason, planned=planned)
            return failure(latest.error, planned=replace(self._planned, plan=_blocked_plan(latest)))
        notes = tuple(_what_is_unknown(patches)) if not self._is_new else ()
        return Result("planned", planned=self._conclude(run, patches, guessed, probe), notes=notes)

    def _producers_by(self, run: Snapshot, origin: Origin) -> list[StepRun]:
        found = {edge.producer for edge in run.graph.edges_into(self._id) if edge.origin == origin}
        return [step for step in run.producers(self._id) if step.id in found]

    def _baseline(self) -> Plan | None:
        """Return the plan against the deployed outputs, or None if the stack is new or that one fails."""
        preview = self._preview_as_deployed()
        return None if self._is_new or preview.error else preview.plan

    def _probe(self, run: Snapshot, patches: dict[str, OutputPatch]) -> Preview | None:
        """Preview with made-up values in place of the unknown outputs, unless that could tell nothing new."""
        plans = {step: plan for step in patches if (plan := run.steps[step].plan)}
        baseline = self._baseline()
        may_mislead = baseline is not None and unknowns.looks_certain(self._latest.plan, baseline)
        if not (self._latest.error or may_mislead or unknowns.spreads(plans.values())):
            return None

        def placeholders(name: str) -> OutputPatch | None:
            patch = self._patch_for(run, name)
            deployed = plans.get(self._producer_of(name) or "", Plan()).old_outputs
            return patch and unknowns.with_placeholders(patch, deployed, for_new_stack=self._is_new)

        with self._context.phase(self._id, _AGAIN), self._pulumi.quietly():
            return self._pulumi.relayed(placeholders)

    def _conclude(
        self, run: Snapshot, patches: dict[str, OutputPatch], guessed: bool, probe: Preview | None
    ) -> Planned:
        """Return the final plan, with its causes, and with the changes that are only possible marked."""
        plan, producers = self._latest.plan, {step: run.steps[step].plan or Plan() for step in patches}
        has_baseline = guessed or self._as_deployed is not None
        baseline = self._baseline() if has_baseline else None
        if guessed:
            plan = unknowns.doubt(plan, baseline)
        if probe and not probe.error and probe.served:
            plan = unknowns.narrow(plan, probe.plan, baseline)
        can_tell = not self._is_new and (has_baseline or self._needs_no_baseline(plan, producers))
        because = causes(plan, baseline, producers) if can_tell else ()
        basis = replace(self._planned.basis, patches=patches, reads=self._latest.reads)
        recording, problem = self._latest.recording, self._latest.relay_problem
        return replace(
            self._planned, plan=plan, basis=basis, because=because, recording=recording, unbound=problem
        )

    def _needs_no_baseline(self, plan: Plan, producers: dict[str, Plan]) -> bool:
        """Tell whether a plan's causes can be named from it alone, with no risk of blaming its own edits."""
        if not plan.has_changes or shows_a_cause(plan, producers):
            return True
        return attempt(lambda: self._context.deployed.why_pending(self._pulumi.stack)) == []

    def _patches_cause(self, error: PipelineError, probe: Preview | None) -> bool:
        """Tell whether the planned outputs cause this error, and not the program or an unknown value."""
        if probe and not probe.error:
            return False
        earlier = self._preview_as_deployed().error
        return self._is_new or not (earlier and last_line(earlier) == last_line(error))

    def _why_deferred(
        self,
        run: Snapshot,
        error: PipelineError,
        producers: list[StepRun],
        patches: dict[str, OutputPatch],
        guessed: bool,
        probe: Preview | None,
    ) -> str | None:
        """Give the reason to defer the step, if applying a producer may cure its failed preview."""
        cause, latest = last_line(error), self._latest

        def fails_alike(other: Preview | None) -> bool:
            return bool(other and other.error and last_line(other.error) == cause)

        removed = [f"`{name}` of {step}" for step, patch in patches.items() for name in patch.removed]
        declared = run.graph.declared_producers(self._id) - patches.keys()
        unapplied = [each.id for each in producers if each.id in declared and _will_act(each)]
        if removed and self._patches_cause(error, probe):
            return f"It fails without {some(removed)}: {cause}"
        if guessed and not fails_alike(probe):
            return f"It can't be previewed while outputs of {some(sorted(patches))} are unknown: {cause}"
        if unapplied and not _INCURABLE.search(error.message):
            return f"It can't be previewed until {some(unapplied)} is applied: {cause}"
        if self._is_new and latest.relay_problem and latest.reads:
            return f"A new stack can read others only through the relay, and {latest.relay_problem}."
        if self._is_new and self._pulumi.needs_service:
            return (
                f"It can't be previewed until it exists in Pulumi Cloud: {cause}\n"
                f"To review its plan, create it empty: {by_hand(self._pulumi.stack, 'stack', 'init')}"
            )
        return None


def _blocked_plan(preview: Preview) -> Plan | None:
    """Return the plan of a preview that `protect` failed, so that the user sees what forces the change."""
    message = preview.error.message if preview.error else ""
    is_blocked = _PROTECTED.search(message) and any(change.destructive for change in preview.plan.resources)
    return replace(preview.plan, outputs=preview.plan.old_outputs) if is_blocked else None


def _what_is_unknown(patches: dict[str, OutputPatch]) -> Iterator[str]:
    """Yield a note that names the unknown outputs, since a program may branch on one unseen."""
    if names := [f"`{name}` of {step}" for step, patch in sorted(patches.items()) for name in patch.unknown]:
        yield f"Not known yet: {some(names)}. Once that is known, it is previewed again, and may do more."


def _why_no_preview(read: list[StepRun], through_esc: list[StepRun]) -> str | None:
    """Say why the stack can't be previewed against its producers' planned outputs, or return None."""
    for producer in (*read, *through_esc):
        if producer.plan is None and producer.state != "unneeded":
            return f"It reads {producer.id}, which has no plan."
        if producer.error and not producer.applied:
            return f"It reads {producer.id}, whose preview failed."
        if producer in through_esc and producer.patch:
            return f"It reads {producer.id} through an ESC environment, which the relay can't serve."
    return None


def _will_act(producer: StepRun) -> bool:
    return producer.state != "unneeded" and (producer.plan is None or producer.plan.has_changes)


def differ(one: Plan, other: Plan) -> bool:
    """Tell whether two plans change different resources or outputs."""
    return one.resources != other.resources or one.output_changes != other.output_changes


def last_line(error: PipelineError) -> str:
    """Return the line of an error that says what went wrong: a traceback's last, or else the first."""
    lines = [line.strip() for line in redact(error.message).splitlines() if line.strip()]
    return (lines[-1] if "Traceback" in error.message else lines[0])[:300] if lines else ""


def check_producers_deployed(
    context: RunContext, stack: Stack, preview: Preview, run: Snapshot
) -> StepFailed | None:
    """Return an error if the program read a step which is outside the run, and has nothing deployed."""
    if context.request.selection.upstream:
        return None
    pipeline, inventory = context.pipeline, context.deployed.inventory
    empty = {pipeline.producer_of(stack, name) for name, outputs in preview.reads.items() if not outputs}
    outside = (step for step in empty if step and step not in run.steps)
    missing = sorted(step for step in outside if not inventory.summary(pipeline.stacks[step]).resources)
    if not missing:
        return None
    said = f"{last_line(preview.error)}\n" if preview.error else ""
    return StepFailed(
        f"{said}It reads {some(missing)}, which isn't deployed and isn't in this run.",
        f"Add --upstream, or first run: {command('deploy', missing, sandbox=context.request.sandbox)}",
    )
