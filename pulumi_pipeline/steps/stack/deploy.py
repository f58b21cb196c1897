"""Runs `deploy` for a stack: plans it as a diff does, applies that plan, and checks the result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.history import Digests, cutover_stamp, deployer_stamp
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.sandbox import read_record
from pulumi_pipeline.model.values import has_sealed, same, without_secrets
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud
from pulumi_pipeline.pulumi_cli.operations.recording import ApplyConstraints
from pulumi_pipeline.pulumi_cli.policies import awaits_new_stacks
from pulumi_pipeline.pulumi_cli.state.export import export
from pulumi_pipeline.steps.python.calls import call_hook
from pulumi_pipeline.steps.runner import Applied, Basis, Planned, Result, Snapshot, StepRun, failure
from pulumi_pipeline.steps.stack.diff import DiffRunner
from pulumi_pipeline.steps.stack.forecast import check_producers_deployed, differ
from pulumi_pipeline.steps.stack.outcomes import result_of, unplanned_changes
from pulumi_pipeline.steps.stack.previews import Preview
from pulumi_pipeline.steps.stack.runner import located
from pulumi_pipeline.steps.states import WENT_WRONG
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.system.interrupt import interruptible
from pulumi_pipeline.system.parallel import parallel_map

# A program that writes to its own folder changes its files in each preview, with the same plan each time.
_MOST_REPEATS = 2
_LEAVING = ("delete", "forget")


class _Replan(Struct, frozen=True):
    """A preview against applied producers, with what it rests on."""

    preview: Preview
    basis: Basis
    is_new: bool
    # The run as it stood when the preview began.
    run: Snapshot


class DeployRunner(DiffRunner):
    _early: _Replan | None = None

    def plan(self, step: StepRun, run: Snapshot) -> Result:
        return self._marked_if_up_to_date(step, super().plan(step, run))

    def _marked_if_up_to_date(self, step: StepRun, result: Result) -> Result:
        """Mark a plan after which an `up` would neither change nor record anything.

        An `up` with `--refresh` writes what it read, one in a sandbox renews its expiry, and a revert's takes
        a hold. So those are always run.
        """
        planned, request = result.planned, self._context.request
        if result.state != "planned" or not (planned and planned.plan) or planned.plan.has_changes:
            return result
        if request.refresh or request.targets or request.in_sandbox or request.revert or not request.mutates:
            return result
        if step.applied or planned.basis.patches or self._pulumi.in_scratch:
            return result
        return replace(result, planned=replace(planned, is_up_to_date=self._is_on_record(planned.basis)))

    def _is_on_record(self, basis: Basis) -> bool:
        """Tell whether a whole update has applied these files and references, with nothing pending.

        Any refresh since then calls for an `up`, since it may have changed an id without counting that.
        So does a sandbox's record, which would let the stack be destroyed as an expired copy.
        """
        deployed, stack = self._context.deployed, self._stack

        def ask() -> bool:
            newest = next((each for each in self._inventory.history(stack) if not each.is_annotation), None)
            return (
                newest is not None
                and newest.kind == "update"
                and read_record(newest.message, stack.name) is None
                and not (deployed.why_pending(stack) or deployed.was_left_halfway(stack))
                and basis.reads.keys() == self._inventory.summary(stack).references.keys()
            )

        return basis.files is not None and attempt(ask) is True

    def is_still_up_to_date(self, step: StepRun, run: Snapshot) -> bool:
        """Ask the backend again if a producer has had an `up`. `is_stale` has ruled out any other change."""
        is_same = all(each.applied is None or each.applied.needed_no_up for each in run.producers(step.id))
        return is_same or self._is_on_record(step.planned.basis)

    def prepare(self, step: StepRun, run: Snapshot) -> Planned | None:
        """Create a new stack in Pulumi Cloud early if needed, and return its plan with any violations.

        Policies run only for a stack that exists. And where the run removes outputs, only creating the stack
        shows that it isn't a deployed consumer that the user may not see.
        """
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

    def is_stale(self, step: StepRun, run: Snapshot) -> bool:
        """Tell whether the outputs that the plan read, the stack's history or its files have changed.

        The files are checked last, because they can be edited at any moment.
        """
        basis = step.planned.basis
        if run.producers_surprised(step) or self._other_outputs_changed(basis, run):
            return True
        if self._pulumi.absent and awaits_new_stacks(self._stack):
            return True  # No scratch backend has run the organization's policies.
        if self._was_updated_since(basis):
            return True
        return self._files(afresh=True) != basis.files and step.planned.repeats < _MOST_REPEATS

    def _files(self, *, afresh: bool) -> Digests | None:
        context = self._context
        return context.deployed.files.digests(self._stack, afresh=afresh) if context.pipeline.git else None

    def _other_outputs_changed(self, basis: Basis, run: Snapshot) -> bool:
        """Tell whether a stack that the plan read, and that this run hasn't applied, has new outputs."""
        stack, applied = self._stack, run.applied_producers(self._stack.id)
        names = [
            name for name in basis.reads if self._context.pipeline.producer_of(stack, name) not in applied
        ]

        def is_as_read(name: str) -> bool:
            deployment = export(stack, name=name)
            return same(dict(basis.reads[name]), deployment.outputs if deployment else {})

        return any(answer is not True for answer in parallel_map(is_as_read, names))

    def preview_early(self, step: StepRun, run: Snapshot) -> None:
        """Make the preview and keep it for `replan`. It is cancelled if a producer fails its checks.

        A stack with moves has none, since its state may still be rewritten. Nor has one that declares a
        producer whose hook is still to come, since it may look up what that hook publishes.
        """
        context, declared = self._context, run.graph.declared_producers(step.id)
        awaits_hook = context.pipeline.extensions.on_outputs and not declared.isdisjoint(run.at_work)
        if awaits_hook or any(each.old_urn for each in step.planned.transfers):
            return

        def is_obsolete() -> bool:
            return any(each.state in WENT_WRONG for each in run.latest().producers(step.id))

        def preview() -> Preview:
            self._early = self._preview_afresh(step, run)
            return self._early.preview

        with context.phase(step.id, "previewing again"):
            if self._pulumi.unless_obsolete(is_obsolete, preview) is None:
                self._early = None

    def _take_early(self, run: Snapshot) -> _Replan | None:
        """Return the early preview, at most once, if it succeeded and all that it read is still the same."""
        early, self._early = self._early, None
        if early is None or early.preview.error or self._files(afresh=True) != early.basis.files:
            return None
        read = (self._context.pipeline.producer_of(self._stack, name) for name in early.preview.reads)
        steps = {self._stack.id, *run.graph.producers(self._stack.id), *filter(None, read)} & run.steps.keys()
        return (
            early if all(run.steps[each].applied is early.run.steps[each].applied for each in steps) else None
        )

    def _preview_afresh(self, step: StepRun, run: Snapshot) -> _Replan:
        """Read the stack's basis again, and preview it against the deployed outputs."""
        pulumi, earlier = self._pulumi, step.planned
        self.place.plugins.forget(self._stack)
        basis = self._read_basis(run, afresh=True)
        # Whoever updated it has created it.
        is_new = earlier.new_stack_in is not None and basis.last_update == earlier.basis.last_update
        pulumi.absent &= is_new
        preview = pulumi.preview()
        return _Replan(preview, basis, is_new or pulumi.absent, run)

    @located
    def replan(self, step: StepRun, run: Snapshot) -> Result:
        """Plan against the applied producers, or defer the step if it turns out to read another one."""
        pulumi, pipeline, earlier = self._pulumi, self._context.pipeline, step.planned
        with self._context.phase(step.id, "previewing again"):
            made = self._take_early(run) or self._preview_afresh(step, run)
            preview, basis = made.preview, made.basis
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
        backend = backend_identity(self._stack) if made.is_new else None
        recording = preview.recording
        if recording and earlier.recording and step.applied and step.applied.stops:
            recording = recording.after(earlier.recording)
        planned = Planned(preview.plan, basis, earlier.because, backend, recording, preview.relay_problem)
        if step.plan and not differ(step.plan, preview.plan):
            planned = replace(planned, repeats=1 + (earlier.repeats if step.replans else 0))
        result = self._with_constraints(Result("planned", planned=planned, edges=edges))
        return self._marked_if_up_to_date(step, result)

    def _create(self) -> None:
        """Create the stack in its backend, and note whether that added a key to its file."""
        with self._context.interrupt.postponed(10):
            if self._pulumi.create():
                self._context.work_tree.gained_keys.add(
                    self._context.pipeline.estate.relative(self._stack.file)
                )
            self._context.created.add(self._stack.id)

    @located
    def apply(self, step: StepRun, run: Snapshot) -> Result:
        """Run `up`, bound to the plan, with its deletes delayed if the rule for deletes says so."""
        pulumi, plan, recording, earlier = self._pulumi, step.plan, step.planned.recording, step.applied
        assert plan is not None
        delays_deletes, deletes = run.delays_deletes(step), step.ruling.deletes
        may_delete = interruptible(partial(deletes.may_delete, run)) if deletes else None
        terms = (
            ApplyConstraints(plan, recording, "deletes", delays_deletes, may_delete) if recording else None
        )
        if terms and self._context.request.approved:
            terms = replace(terms, strictness="exact")
        elif terms and earlier and earlier.keeps_exceeding_plan:  # So `bound` has been waived.
            terms = replace(terms, strictness="none")
        is_second_phase = earlier is not None and earlier.delays_deletes
        self._context.awaited[step.id] = step.ruling.waits_for
        waiting = plan.waiting_deletes if step.deletes_after or step.ruling.unproven else ()
        self._context.uncounted[step.id] = _uncounted(plan, earlier)
        message = self._message(step.planned.basis.files, waiting)
        if pulumi.absent:
            self._create()
        with self._context.phase(step.id, "deleting" if is_second_phase else "applying"):
            # Even after an empty plan it records the files, and the options that no preview shows.
            outcome = pulumi.mutate("up", message, terms)
            done = outcome.plan
            if outcome.error:
                done = replace(done, old_outputs=plan.old_outputs, outputs=plan.old_outputs)
            elif has_sealed(dict(done.outputs)):
                # Left sealed, they only cost each consumer another preview.
                with ignoring(PipelineError, doing="decrypting the new outputs"):
                    done = replace(done, old_outputs=plan.old_outputs, outputs=pulumi.revealed(done.outputs))
        only_deleted = is_second_phase and all(each.op in _LEAVING for each in done.resources)
        applied = Applied(done, unplanned_changes(plan, done), only_deleted=only_deleted)
        if outcome.deletes_delayed:
            applied = replace(applied, delays_deletes=True, times_delayed=1)
        return result_of(self._context, self._stack, step, applied, outcome)

    def _message(self, files: Digests | None, waiting: Sequence[str]) -> str:
        """Return the update's message: the commit's subject, and the stamps of the run and the files."""
        run = self._context.run_mark(self._stack.id)
        if files is None:
            return f"{cutover_stamp(waiting)} {run}".lstrip()
        applied = self._context.deployed.files
        stamp = files.stamp(applied.commit_with(self._stack, files), targeted=bool(self._pulumi.targets))
        deployer = deployer_stamp(self._context.deployer)
        return " ".join(
            filter(None, (applied.subject(self._stack), cutover_stamp(waiting), run, deployer, stamp))
        )

    def verify(self) -> Plan | PipelineError | None:
        with self._pending_if_cut_short(), self._context.phase(self._stack.id, "checking that it settled"):
            outcome = self._pulumi.preview_after_apply()
            if outcome.error and type(outcome.error) is not StepFailed:
                raise outcome.error
        return outcome.error or outcome.plan

    @contextmanager
    def _pending_if_cut_short(self) -> Iterator[None]:
        """Mark the stack as pending if the block fails, since its history already shows a success."""
        try:
            yield
        except PipelineError:
            if not self._context.interrupt.forced:
                self._pulumi.mark_cut_short()
            raise

    def finish(self, step: StepRun) -> None:
        """Record a refusal or a waiver by `settled` in the history, and call the `on_outputs` hook."""
        assert step.applied is not None
        context, pulumi, hooks = self._context, self._pulumi, self._context.pipeline.extensions
        if (settled := step.gates.get("settled")) and settled.verdict == "refused":
            with context.phase(step.id, "recording that it didn't settle"):
                pulumi.mark_unsettled()
        else:
            pulumi.mark_late_waivers()
        if (on_outputs := hooks.on_outputs) and not step.applied.only_deleted:
            outputs = without_secrets(dict(step.applied.plan.outputs))
            with self._pending_if_cut_short():
                call_hook(
                    context, step.id, self.place, "on_outputs", lambda: on_outputs(StepId(step.id), outputs)
                )


def _uncounted(plan: Plan, earlier: Applied | None) -> tuple[int, int]:
    """Count the restores so far, and the plan's deletes of old copies that this run didn't replace."""
    done = earlier.plan.resources if earlier else ()
    replaced = {(each.urn, each.id) for each in done if each.op == "replace"}
    old = (each for each in plan.resources if each.old_copy and (each.urn, each.id) not in replaced)
    return sum(each.op == "restore" for each in done), sum(each.op == "delete" for each in old)
