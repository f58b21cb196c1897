"""Runs a stack: what each action plans, what its plan rests on, and what it applies."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.history import Digests, cutover_stamp, deployer_stamp
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import has_sealed, same, without_secrets
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.stacks.backend import backend_identity, is_cloud
from pulumi_pipeline.stacks.creation import remove_stack
from pulumi_pipeline.stacks.inventory import side_by_side
from pulumi_pipeline.stacks.locks import unfinished_advice
from pulumi_pipeline.stacks.names import known_organization
from pulumi_pipeline.stacks.operations import Outcome
from pulumi_pipeline.stacks.policies import awaits_new_stacks
from pulumi_pipeline.stacks.recording import Terms
from pulumi_pipeline.stacks.retries import is_passing, wait_to_retry
from pulumi_pipeline.stacks.state import export
from pulumi_pipeline.stacks.throttling import Throttled
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.python.calls import call_hook
from pulumi_pipeline.steps.runner import Applied, Basis, Planned, Result, Runner, Snapshot, Step, failure
from pulumi_pipeline.steps.stack.bound_up import why_unbound
from pulumi_pipeline.steps.stack.forecast import Forecast, check_producers_deployed, differ, last_line
from pulumi_pipeline.steps.stack.lost_creates import has_died, lost_creates_advice
from pulumi_pipeline.steps.stack.operations import StackOperations
from pulumi_pipeline.steps.stack.recorded_drift import with_recorded_drift
from pulumi_pipeline.steps.stack.requirements import check_stack, with_policy_packs

# A program that writes to its own folder moves its files in each preview, with the same plan each time.
_MOST_REPEATS = 2
_LEAVING = ("delete", "forget")


_Work = Callable[["StackRunner", Step, Snapshot], Result]


def _located(work: _Work) -> _Work:
    """Adds to the result where the stack, and its last operation, are in Pulumi Cloud."""

    def located(self: "StackRunner", step: Step, run: Snapshot) -> Result:
        result = work(self, step, run)
        organization = known_organization(self._stack) if is_cloud(self._stack) else None
        return replace(result, organization=organization, url=self._pulumi.url)

    return located


class StackRunner(Runner):
    _operations = StackOperations

    def __init__(self, context: RunContext, stack: Stack) -> None:
        if context.request.action in ("diff", "deploy"):
            stack = with_policy_packs(context.pipeline, stack)
        self._context = context
        self._stack = stack
        self._action = context.request.action
        self._inventory = context.deployed.inventory
        self.place = context.new_workplace(stack.id)
        self.lane = stack.scope
        self._pulumi = self._operations(context, stack, self.place)
        self._forecast: Forecast | None = None

    def check_can_run(self, steps: Collection[str]) -> Iterable[str]:
        return check_stack(self._context.pipeline, self._context.request, self._stack, steps)

    @_located
    def plan(self, step: Step, run: Snapshot) -> Result:
        if self._forecast:
            return self._with_terms(self._forecast.advance(run))
        with self._context.phase(step.id, "previewing"):
            basis = self._read_basis(run) if self._context.request.mutates else Basis()
            self._pulumi.resolve_targets(runs_program=self._action in ("diff", "deploy"))
            if self._action in ("diff", "deploy"):
                self._forecast = Forecast(self._context, self._pulumi, basis)
                result = self._forecast.start(run)
            else:
                result = self._plan_from_state(basis)
        summary = self._inventory.known(self._stack)
        if summary and summary.unfinished and self._action != "refresh":
            note = f"Pending operations: {some(summary.unfinished)}. {unfinished_advice(self._stack)}"
            return replace(result, notes=(*result.notes, note))
        return result

    def _with_terms(self, result: Result) -> Result:
        """Whether an `up` can be held to this plan, and can hold back its deletes."""
        planned, context = result.planned, self._context
        if not (planned and planned.plan):
            return result
        is_on = context.pipeline.config.settings_for(self._stack.id).cutover is not False
        planned = replace(planned, can_hold_deletes=is_on and not planned.unbound)
        if planned.plan and planned.recording:
            exact = context.request.approved is not None
            planned = replace(
                planned, unbound=why_unbound(self._stack, planned.plan, planned.recording, exact=exact)
            )
        return replace(result, planned=planned)

    def _read_basis(self, run: Snapshot, *, afresh: bool = False) -> Basis:
        self._pulumi.check_unlocked()
        last_update = self._inventory.history(self._stack).newest()
        return Basis(self._files(afresh=afresh), last_update, run.applied_producers(self._stack.id))

    def _files(self, *, afresh: bool) -> Digests | None:
        runs_program = self._action == "deploy" and self._context.pipeline.git
        return self._context.deployed.files.digests(self._stack, afresh=afresh) if runs_program else None

    def _plan_from_state(self, basis: Basis) -> Result:
        pulumi, error = self._pulumi, None
        notes: tuple[str, ...] = ()
        if self._action == "drift":
            outcome = pulumi.find_drift()
            plan, error = outcome.plan, outcome.error
            if not error:
                plan, notes = with_recorded_drift(self._context.deployed, self._stack, plan)
        else:
            plan = pulumi.plan_destroy() if self._action == "destroy" else pulumi.plan_refresh()
        if pulumi.absent and self._action != "destroy":
            return Result("skipped", "It is not in the backend.")
        planned = Planned(plan, basis)
        return failure(error, planned=planned) if error else Result("planned", planned=planned, notes=notes)

    def prepare(self, step: Step, run: Snapshot) -> Planned | None:
        """Pulumi Cloud runs policies only for a stack that exists. And only creating one shows that it isn't
        a deployed consumer that the user may not see, which matters where outputs are removed."""
        if not (self._pulumi.absent and is_cloud(self._stack) and self._forecast):
            return None
        has_policies = awaits_new_stacks(self._stack)
        if has_policies or any(each.plan and each.plan.output_changes.removed for each in run.steps.values()):
            with self._context.phase(step.id, "creating the stack"):
                self._create()
        if not (has_policies and step.plan):
            return None
        with self._context.phase(step.id, "checking the organization's policies"):
            preview = self._forecast.preview_again(run)
        if preview.error:
            raise preview.error
        return replace(step.planned, plan=replace(step.plan, violations=preview.plan.violations))

    def has_moved(self, step: Step, run: Snapshot) -> bool:
        """The quick comparisons come first. The files come last, since they take no time to change."""
        basis = step.planned.basis
        if self._action == "deploy" and (run.producers_surprised(step) or self._others_moved(basis, run)):
            return True
        if self._action == "deploy" and self._pulumi.absent and awaits_new_stacks(self._stack):
            return True  # No scratch backend has run the organization's policies.
        self._inventory.forget(self._stack)
        self._pulumi.check_unlocked()
        if self._action == "refresh":
            return False
        if self._inventory.history(self._stack).newest() != basis.last_update:
            return True
        return self._files(afresh=True) != basis.files and step.planned.repeats < _MOST_REPEATS

    def _others_moved(self, basis: Basis, run: Snapshot) -> bool:
        """Whether a stack that the plan read, and that this run hasn't applied, has other outputs now."""
        stack, applied = self._stack, run.applied_producers(self._stack.id)
        names = [
            name for name in basis.reads if self._context.pipeline.producer_of(stack, name) not in applied
        ]

        def is_as_read(name: str) -> bool:
            deployment = export(stack, name=name)
            return same(dict(basis.reads[name]), deployment.outputs if deployment else {})

        return any(answer is not True for answer in side_by_side(is_as_read, names))

    @_located
    def replan(self, step: Step, run: Snapshot) -> Result:
        pulumi, pipeline, earlier = self._pulumi, self._context.pipeline, step.planned
        with self._context.phase(step.id, "previewing again"):
            self.place.plugins.forget(self._stack)
            basis = self._read_basis(run, afresh=True)
            if self._action != "deploy":
                return self._plan_from_state(basis)
            # Whoever updated it has created it.
            is_new = earlier.new_stack_in is not None and basis.last_update == earlier.basis.last_update
            pulumi.absent &= is_new
            preview = pulumi.preview()
            is_new |= pulumi.absent
            needs_backend = preview.relay_problem or pulumi.needs_service
            if pulumi.absent and (needs_backend if preview.error else awaits_new_stacks(self._stack)):
                # No scratch backend will do, and `new-stack` has had its say.
                self._create()
                preview = pulumi.preview()
        edges = tuple(pipeline.found_edges(self._stack, preview.reads, "plan"))
        read = {edge.producer for edge in edges} & run.steps.keys()
        if ahead := frozenset(name for name in read if not run.has_ended_well(name)):
            # A preview shows only its first missing reference, so the graph can grow during a run.
            reason = "It reads a producer that is still to be applied."
            return Result("deferred", reason, edges=edges, edges_are_whole=not preview.error, waits_for=ahead)
        if error := check_producers_deployed(self._context, self._stack, preview, run) or preview.error:
            return failure(error, edges=edges)
        basis = replace(basis, applied=basis.applied | read, reads=preview.reads)
        backend = backend_identity(self._stack) if is_new else None
        recording = preview.recording
        if recording and earlier.recording and step.applied and step.applied.stops:
            recording = recording.after(earlier.recording)
        planned = Planned(preview.plan, basis, earlier.because, backend, recording, preview.relay_problem)
        if step.plan and not differ(step.plan, preview.plan):
            planned = replace(planned, repeats=1 + (earlier.repeats if step.replans else 0))
        return self._with_terms(Result("planned", planned=planned, edges=edges))

    def _create(self) -> None:
        with self._context.interrupt.held_off(10):
            if self._pulumi.create():
                self._context.work_tree.gained_keys.add(
                    self._context.pipeline.estate.relative(self._stack.file)
                )
            self._context.created.add(self._stack.id)

    @_located
    def apply(self, step: Step, run: Snapshot) -> Result:
        assert step.plan is not None
        if self._action == "deploy":
            return self._deploy(step, step.plan, holds_deletes=bool(run.still_to_move(step)))
        if self._action == "destroy":
            return self._destroy(step, step.plan)
        with self._context.phase(step.id, "refreshing"):
            outcome = self._pulumi.mutate("refresh")
        return self._result(step, Applied(outcome.plan), outcome)

    def _deploy(self, step: Step, plan: Plan, *, holds_deletes: bool) -> Result:
        pulumi, recording, earlier = self._pulumi, step.planned.recording, step.applied
        terms = Terms(plan, recording, "deletes", holds_deletes) if recording else None
        if terms and self._context.request.approved:
            terms = replace(terms, strictness="exact")
        elif terms and earlier and earlier.outruns_plans:  # So `bound` has been waived.
            terms = replace(terms, strictness="none")
        is_second_phase = earlier is not None and earlier.holds_deletes
        message = self._message(step.planned.basis.files, plan.waiting_deletes if step.deletes_after else ())
        if pulumi.absent:
            self._create()
        with self._context.phase(step.id, "deleting" if is_second_phase else "applying"):
            # Never skipped for an empty plan: it records the files, and the options that no preview shows.
            outcome = pulumi.mutate("up", message, terms)
            done = outcome.plan
            if outcome.error:
                done = replace(done, old_outputs=plan.old_outputs, outputs=plan.old_outputs)
            elif has_sealed(dict(done.outputs)):
                # Left sealed, they only cost each consumer another preview.
                with suppress(PipelineError):
                    done = replace(done, old_outputs=plan.old_outputs, outputs=pulumi.revealed(done.outputs))
        only_deleted = is_second_phase and all(each.op in _LEAVING for each in done.resources)
        applied = Applied(done, _unplanned(plan, done), holds_deletes=outcome.held, only_deleted=only_deleted)
        return self._result(step, applied, outcome)

    def _result(self, step: Step, applied: Applied, outcome: Outcome) -> Result:
        """One that stopped short is planned again, but never over a lock or a pending operation."""
        if outcome.error is None:
            return Result("applied", applied=applied)
        if outcome.is_tidy and (about_to := outcome.stopped_for):
            note = f"It was stopped as it was about to {about_to}, which its plan didn't show."
            self.place.say(note)
            return Result("stale", applied=replace(applied, stops=(about_to,)), notes=(note,))
        attempt, errors = step.report().attempts, outcome.errors or (outcome.error.message,)
        # A create with no answer may have made an object, and another attempt would make a second.
        lost = lost_creates_advice(step.plan, outcome.errors)
        may_pass = is_passing(errors, self._stack.retries) and not (lost or has_died(errors))
        if may_pass and outcome.is_tidy and type(outcome.error) in (StepFailed, Throttled):
            with self._context.phase(step.id, "waiting to try again"):
                if wait_to_retry(attempt + 1, errors, self._stack.retries, self.place.clock, self.place.say):
                    note = f"Attempt {attempt} failed: {last_line(StepFailed(errors[0]))}"
                    return Result("stale", applied=replace(applied, retries=1), notes=(note,))
        hint = f"{lost}\n{outcome.error.hint}".strip()
        return failure(type(outcome.error)(outcome.error.message, hint), applied=applied)

    def _message(self, files: Digests | None, waiting: Sequence[str]) -> str:
        """For the stack's history: the commit's subject, and the stamp of the files that are applied."""
        if files is None:
            return cutover_stamp(waiting)
        applied = self._context.deployed.files
        stamp = files.stamp(applied.commit_with(self._stack, files), targeted=bool(self._pulumi.targets))
        deployer = deployer_stamp(self._context.deployer)
        return " ".join(filter(None, (applied.subject(), cutover_stamp(waiting), deployer, stamp)))

    def _destroy(self, step: Step, plan: Plan) -> Result:
        pulumi = self._pulumi
        if pulumi.absent:
            note = "It is not in the backend, so there was nothing to destroy."
            return Result("applied", applied=Applied(), notes=(note,))
        with self._context.phase(self._stack.id, "destroying"):
            outcome = pulumi.mutate("destroy")
        applied = Applied(outcome.plan, _unplanned(plan, outcome.plan))
        if outcome.error:
            done = replace(outcome.plan, old_outputs=plan.old_outputs, outputs=plan.old_outputs)
            return self._result(step, replace(applied, plan=done), outcome)
        applied = replace(applied, plan=replace(plan, resources=outcome.plan.resources))
        if not self._context.request.remove:
            return Result("applied", applied=applied)
        try:
            remove_stack(self._stack)
        except PipelineError as error:
            return failure(error, applied=applied)
        notes = () if self._stack.sandbox else (_removal_note(self._context, self._stack),)
        return Result("applied", applied=applied, notes=notes)

    def verify(self) -> Plan | PipelineError | None:
        with self._pending_if_cut_short(), self._context.phase(self._stack.id, "checking that it settled"):
            outcome = self._pulumi.preview_after_apply()
            if outcome.error and type(outcome.error) is not StepFailed:
                raise outcome.error
        return outcome.error or outcome.plan

    @contextmanager
    def _pending_if_cut_short(self) -> Iterator[None]:
        """History calls the update a success by now, so `--pending` would never finish what follows it."""
        try:
            yield
        except PipelineError:
            if not self._context.interrupt.forced:
                self._pulumi.mark_cut_short()
            raise

    def finish(self, step: Step) -> None:
        assert step.applied is not None
        context, pulumi, hooks = self._context, self._pulumi, self._context.pipeline.extensions
        if (settled := step.gates.get("settled")) and settled.verdict == "refused":
            with context.phase(step.id, "recording that it didn't settle"):
                pulumi.mark_unsettled()
        if self._action == "deploy" and (on_outputs := hooks.on_outputs) and not step.applied.only_deleted:
            outputs = without_secrets(dict(step.applied.plan.outputs))
            with self._pending_if_cut_short():
                call_hook(
                    context, step.id, self.place, "on_outputs", lambda: on_outputs(StepId(step.id), outputs)
                )
        elif (
            self._action == "destroy"
            and (on_destroy := hooks.on_destroy)
            and not (pulumi.targets or pulumi.absent)
        ):
            call_hook(context, step.id, self.place, "on_destroy", lambda: on_destroy(StepId(step.id)))


def _removal_note(context: RunContext, stack: Stack) -> str:
    estate, chores = context.pipeline.estate, []
    if not stack.is_without_file:
        chores.append(f"delete {estate.relative(stack.file)} too")
    if stack.name in estate.config.stacks_of(stack.scope):
        chores.append("take it out of `stacks` in the config")
    if not chores:
        return "Removed from the backend."
    todo = " and ".join(chores)
    return (
        f"Removed from the backend. {todo[0].upper()}{todo[1:]}, or --pending will take it for a new stack."
    )


def _unplanned(plan: Plan, done: Plan) -> tuple[ResourceChange, ...]:
    """An update where a replace was planned is less, not more."""
    planned = {(change.urn, change.op) for change in plan.resources}
    planned |= {(urn, "update") for urn, op in planned if op == "replace"}
    return tuple(change for change in done.resources if (change.urn, change.op) not in planned)
