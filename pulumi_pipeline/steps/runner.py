"""What the engine asks of every kind of step, and the frozen values that pass between the two."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.edges import Edge
from pulumi_pipeline.model.errors import PipelineError, StepStopped
from pulumi_pipeline.model.history import Digests, Update
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Cause, GateResult, ResourceChange, StepReport
from pulumi_pipeline.model.values import Values, has_sealed, same
from pulumi_pipeline.moves.transfers import Transfer
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.pulumi_cli.operations.recording import Recording, Stop
from pulumi_pipeline.rollout.standing import Unproven
from pulumi_pipeline.steps.states import HAS_NO_MORE_TO_DO, STATES, UNPLANNED, State
from pulumi_pipeline.workspace.graph.order import Graph

NO_VALUE: Any = object()
_MOST_STOPS = 5


class Runner(Protocol):
    """Does one step's work. Its methods run in a worker, one at a time, and raise `PipelineError` to fail.

    Each kind of step inherits the defaults for the methods that it doesn't need.
    """

    place: StepEnvironment
    # Steps that share a lane are applied one at a time, unless `parallel` is set.
    lane: str | None = None
    # Whether the step has any work to do for the run's action.
    has_action: bool = True
    # Whether all of its work waits for the second phase, in which a deploy deletes, consumers first.
    only_deletes: bool = False

    def check_can_run(self, steps: Collection[str]) -> Iterable[str]:
        """Raise an error if this step rules out a run of these steps, and return any warnings."""
        return ()

    def plan(self, step: "StepRun", run: "Snapshot") -> "Result":
        """Plan against the producers' plans. While the result is "queued", it is asked again."""

    def prepare(self, step: "StepRun", run: "Snapshot") -> "Planned | None":
        """Get a new step ready, after the question and before any apply. Return its plan if that grew."""
        return None

    def is_stale(self, step: "StepRun", run: "Snapshot") -> bool:
        """Tell whether anything that the step's plan rests on has changed."""
        return False

    def is_still_up_to_date(self, step: "StepRun", run: "Snapshot") -> bool:
        """Confirm, at its turn, that a step whose plan found it up to date needs no apply."""
        return False

    def preview_early(self, step: "StepRun", run: "Snapshot") -> None:
        """Make the preview that `replan` will need, while the step's producers are still being checked.

        It only saves time. It must change nothing, and `replan` must work without it.
        """
        return

    def replan(self, step: "StepRun", run: "Snapshot") -> "Result":
        """Plan again with the producers applied. A "deferred" result names another one to wait for."""
        return Result("planned")

    def apply(self, step: "StepRun", run: "Snapshot") -> "Result":
        """Carry out the plan. A failure is returned and not raised, so that it can say what was done.

        A "stale" result means that the apply stopped early with its state whole, and needs a new plan.
        """
        raise AssertionError(f"{step.id} has no apply.")

    def verify(self) -> Plan | PipelineError | None:
        """Return what another deploy would still do, or None if this kind of step can't tell."""
        return None

    def finish(self, step: "StepRun") -> None:
        """Call the step's hooks after a successful apply."""
        return


class Basis(Struct, frozen=True):
    """All that a plan rests on. It is read before the preview, and compared as the last act before `up`."""

    files: Digests | None = None
    last_update: Update | None = None
    # The producers in the run that had been applied, and the planned outputs of the others.
    applied: frozenset[str] = frozenset()
    patches: Mapping[str, OutputPatch] = {}
    # Each stack that the plan read, by the name that the program gave, with its deployed outputs.
    reads: Mapping[str, Values] = {}


class Planned(Struct, frozen=True):
    """A step's plan, with all that its apply and the gates need to know about it."""

    plan: Plan | None = None
    basis: Basis = Basis()
    because: tuple[Cause, ...] = ()
    # The backend that the stack would be created in.
    new_stack_in: str | None = None
    # The recording that its apply is bound to, or why it can't be bound.
    recording: Recording | None = None
    unbound: str | None = None
    can_delay_deletes: bool = False
    # With no plan: the producers whose removed outputs it can't do without.
    fails_without: tuple[str, ...] = ()
    # The resources that `moved` takes to or from it.
    transfers: tuple[Transfer, ...] = ()
    # How many plans in a row, since its last apply, have been the same as the one before.
    repeats: int = 0
    # The plan is empty and nothing is pending, so the step needs no apply, and no turn in its lane.
    is_up_to_date: bool = False
    # What a Python step's diff returned.
    value: Any = NO_VALUE


class Applied(Struct, frozen=True):
    """What an apply did, even if it then failed."""

    plan: Plan = Plan()
    unplanned: tuple[ResourceChange, ...] = ()
    value: Any = NO_VALUE
    # It may have changed anything, whatever its plan says.
    opaque: bool = False
    delays_deletes: bool = False
    # How many of its `up`s have delayed their deletes.
    times_delayed: int = 0
    # It was the second phase of a cutover, and left nothing new to check.
    only_deleted: bool = False
    # There was no `up`, since the stack was up to date, or only waited for a check or a bake.
    needed_no_up: bool = False
    # What each of its `up`s that would have gone beyond the plan was about to do.
    stops: tuple[Stop, ...] = ()
    retries: int = 0

    @property
    def keeps_exceeding_plan(self) -> bool:
        """Whether its applies were stopped twice for one reason, or five times in all."""
        return len(set(self.stops)) < len(self.stops) or len(self.stops) >= _MOST_STOPS

    def merged_with(self, later: "Applied", *, ended_well: bool) -> "Applied":
        """Combine two attempts to apply. The delete that ends a replace counts as part of that replace."""
        earlier = self.plan.resources
        replaced = {(each.urn, each.id) for each in earlier if each.op == "replace"}
        done = {(each.urn, each.id, each.op) for each in earlier}
        more = (
            each
            for each in later.plan.resources
            if (each.urn, each.id, each.op) not in done
            and not (each.old_copy and (each.urn, each.id) in replaced)
        )
        plan = replace(
            later.plan,
            resources=tuple(sorted((*earlier, *more), key=lambda change: change.urn)),
            old_outputs=self.plan.old_outputs,
            outputs=(later if ended_well else self).plan.outputs,
        )
        return replace(
            later,
            plan=plan,
            unplanned=(*self.unplanned, *later.unplanned),
            delays_deletes=later.delays_deletes if ended_well else self.delays_deletes,
            times_delayed=self.times_delayed + later.times_delayed,
            needed_no_up=self.needed_no_up and later.needed_no_up,
            stops=() if ended_well else (*self.stops, *later.stops),
            retries=self.retries + later.retries,
        )


class RuledDeletes(Protocol):
    """A plan's deletes, as `cutover/rule.py` has weighed them. They can be asked about again."""

    @property
    def has_any_at_once(self) -> bool: ...

    @property
    def were_exported(self) -> bool: ...

    def ruling_afresh(self, run: "Snapshot") -> "Ruling": ...

    def may_delete(self, run: "Snapshot") -> bool: ...


class Ruling(Struct, frozen=True):
    """What the rule for deletes says of one plan."""

    waits_for: tuple[str, ...] = ()
    refusals: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    deletes: RuledDeletes | None = None
    # The checks and bakes that its deletes wait for, and those that a waiver has lifted.
    unproven: tuple[Unproven, ...] = ()
    waived: tuple[Unproven, ...] = ()


class Result(Struct, frozen=True):
    """What a worker found. A field that is None leaves the step's as it was, except `reason` and `error`."""

    state: State
    reason: str | None = None
    error: PipelineError | None = None
    planned: Planned | None = None
    applied: Applied | None = None
    gates: tuple[GateResult, ...] = ()
    notes: tuple[str, ...] = ()
    started: float | None = None
    organization: str | None = None
    url: str | None = None
    # What its program reads. If that is all of it, the edges in its deployed state no longer count.
    edges: tuple[Edge, ...] = ()
    edges_are_whole: bool = False
    # It goes back in the queue, until these steps have been planned, or applied.
    waits_for: frozenset[str] | None = None
    ruling: Ruling | None = None


def failure(error: PipelineError, **found: Any) -> Result:
    """Return the result of a step that this error has failed, or that an interrupt has cancelled."""
    if isinstance(error, StepStopped):
        return Result("cancelled", str(error), **found)
    return Result("failed", error=error, **found)


class StepRun(Struct, frozen=True):
    """Where one step stands in a run. It is frozen, and `after` gives its next value."""

    id: str
    runner: Runner
    state: State
    optional: bool = False
    protected: bool = False
    planned: Planned = Planned()
    applied: Applied | None = None
    # The plan that the run began with, once it has been planned again; and how often since its last apply.
    shown: Planned | None = None
    replans: int = 0
    ruling: Ruling = Ruling()
    # The consumers that its deletes wait for. The report keeps them once the second phase has none left.
    deletes_after: tuple[str, ...] = ()
    gates: Mapping[str, GateResult] = {}
    reason: str | None = None
    error: PipelineError | None = None
    notes: tuple[str, ...] = ()
    started: float | None = None
    organization: str | None = None
    url: str | None = None

    def after(self, result: Result) -> "StepRun":
        """Return this step as a result leaves it. Raise if the table of states forbids that change."""
        if result.state != self.state and result.state not in STATES[self.state].next_states:
            raise ValueError(f"{self.id} can't go from {self.state} to {result.state}")
        gates = {**self.gates, **{gate.name: self._with_used_waiver(gate) for gate in result.gates}}
        applied, ruling = result.applied or self.applied, result.ruling or self.ruling
        if self.applied and result.applied:
            applied = self.applied.merged_with(result.applied, ended_well=result.state == "applied")
        return replace(
            self,
            state=result.state,
            planned=result.planned or self.planned,
            applied=applied,
            shown=self.shown or (self.planned if self.state == "stale" else None),
            replans=0
            if result.applied or result.state == "awaiting"
            else self.replans + (self.state == "stale"),
            ruling=ruling,
            deletes_after=ruling.waits_for or (self.deletes_after if applied else ()),
            # What refused a step that won't run anyway must not refuse the others.
            gates={} if result.state == "blocked" else gates,
            reason=result.reason,
            error=result.error,
            notes=(*self.notes, *result.notes),
            started=self.started if result.started is None else result.started,
            organization=result.organization or self.organization,
            url=result.url or self.url,
        )

    def _with_used_waiver(self, verdict: GateResult) -> GateResult:
        """Keep a waiver that an apply has already used. After that apply, the gate may find no fault."""
        earlier = self.gates.get(verdict.name)
        if not (self.applied and earlier and earlier.verdict == "waived") or verdict.verdict == "refused":
            return verdict
        return replace(earlier, reasons=tuple(dict.fromkeys((*earlier.reasons, *verdict.reasons))))

    @property
    def plan(self) -> Plan | None:
        return self.planned.plan

    @property
    def patch(self) -> OutputPatch | None:
        """The changes to its outputs that consumers are planned against, or None if there are none."""
        if self.plan is None:
            return None
        patch = self.plan.patch(new_stack=self.planned.new_stack_in is not None)
        return patch if patch.names or patch.new_stack else None

    @property
    def is_active(self) -> bool:
        return STATES[self.state].active

    @property
    def is_planned(self) -> bool:
        """Whether its planning has ended, with or without a plan."""
        return self.state not in UNPLANNED

    @property
    def is_refused(self) -> bool:
        return any(gate.verdict == "refused" for gate in self.gates.values())

    def _unapplied(self) -> tuple[ResourceChange, ...]:
        """Return the planned changes that a failed or cancelled apply didn't make."""
        if not (self.applied and self.plan and self.state in ("failed", "cancelled")):
            return ()
        # A replace that has only deleted the old one isn't done.
        done = {(change.urn, change.op == "delete") for change in self.applied.plan.resources}
        certain = (change for change in self.plan.resources if not change.possible)
        return tuple(change for change in certain if (change.urn, change.op == "delete") not in done)

    def plan_report(self) -> StepReport:
        """Return a report of its present plan, leaving out what it has already applied."""
        return replace(self, applied=None).report()

    def report(self, needs: Iterable[str] = ()) -> StepReport:
        plan, place = self.applied.plan if self.applied else self.plan or Plan(), self.runner.place
        retried = (f"A preview was tried again after: {error}" for error in dict.fromkeys(place.retried))
        return StepReport(
            id=self.id,
            scope=scope_of(self.id),
            stack=stack_of(self.id),
            needs=tuple(sorted(needs)),
            status=STATES[self.state].status,
            started=self.started,
            seconds=round(place.clock.elapsed, 3),
            error=redact(str(self.error)) if self.error else None,
            changes=dict(Counter(change.op for change in plan.resources)),
            resources=plan.resources,
            outputs=plan.output_changes,
            gates=tuple(self.gates.values()),
            applied=self.applied is not None and not self.applied.needed_no_up,
            previewed=self.plan is not None,
            protected=self.protected,
            attempts=1 + (self.applied.retries if self.applied else len(place.retried)),
            deletes_after=self.deletes_after,
            no_action=self.state == "unsupported",
            new_stack_in=self.planned.new_stack_in,
            reason=self.reason and redact(self.reason),
            because=self.planned.because,
            unplanned=self.applied.unplanned if self.applied else (),
            unapplied=self._unapplied(),
            drift=plan.drift,
            notes=tuple(map(redact, dict.fromkeys((*retried, *self.notes)))),
            organization=self.organization,
            url=self.url,
            log=str(place.log) if place.log.exists() else None,
        )


class Snapshot(Struct, frozen=True):
    """The run as it stood when a worker was given its order."""

    steps: Mapping[str, StepRun]
    graph: Graph
    # The steps that have a worker.
    at_work: frozenset[str]
    # The loop's newest snapshot, for a worker that waits for another.
    latest: Callable[[], "Snapshot"]

    def producers(self, step: str) -> list[StepRun]:
        return [self.steps[each] for each in sorted(self.graph.producers(step)) if each in self.steps]

    def applied_producers(self, step: str) -> frozenset[str]:
        return frozenset(each.id for each in self.producers(step) if each.applied)

    def has_ended_well(self, step: str) -> bool:
        return self.steps[step].state in ("done", "awaiting", "skipped", "unsupported")

    def still_to_cut_over(self, step: StepRun) -> list[str]:
        """Return the consumers that a step's deletes wait for, and that the run hasn't finished with."""
        return [
            name
            for name in step.ruling.waits_for
            if name not in self.steps or self.steps[name].state not in HAS_NO_MORE_TO_DO
        ]

    def delays_deletes(self, step: StepRun) -> bool:
        """Tell whether a step's `up` must delay its deletes, for a consumer, a check or a bake."""
        return bool(self.still_to_cut_over(step) or step.ruling.unproven)

    def producers_surprised(self, step: StepRun) -> bool:
        """Tell whether a producer's apply did something that this step's plan didn't assume."""
        basis, declared = step.planned.basis, self.graph.declared_producers(step.id)
        for producer in self.producers(step.id):
            if producer.applied is None or producer.id in basis.applied:
                continue
            done = producer.applied.plan
            # Through a declared edge it may have changed anything that this step looks up.
            if producer.id in declared and (producer.applied.opaque or done.has_changes):
                return True
            expected = basis.patches.get(producer.id, OutputPatch()).apply(done.old_outputs)
            if has_sealed(dict(done.outputs)) or not same(expected, dict(done.outputs)):
                return True
        return False
