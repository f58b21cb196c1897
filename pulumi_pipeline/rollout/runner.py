"""Deploys a stack that may have a check, a bake or a hook, and records in its history what has passed."""

from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.model.durations import parse_duration
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.history import Pass, Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.rollout import clock, command, versions
from pulumi_pipeline.rollout.deletes import has_any_demands
from pulumi_pipeline.rollout.standing import Standing, demands_on, standing
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Applied, Result, Snapshot, StepRun
from pulumi_pipeline.steps.stack.deploy import DeployRunner
from pulumi_pipeline.workspace.graph.order import reach


class VerifyingRunner(DeployRunner):
    """Adds checks and their records to a deploy. With no check, bake or hook, it does nothing more."""

    def __init__(self, context: RunContext, stack: Stack) -> None:
        super().__init__(context, stack)
        self.demands = demands_on(context.pipeline.config, stack)
        # The update that it checks without having made it.
        self._found: Update | None = None
        # Whether the `settled` gate and the hook have still to follow the stack's last update.
        self._is_first_look = False
        self._owes_record = False
        self._verified_at: datetime | None = None
        self._perpetual: set[str] = set()

    @property
    def _check_folder(self) -> Path:
        return self._stack.project.directory

    def is_still_up_to_date(self, step: StepRun, run: Snapshot) -> bool:
        """A stack with a check is applied and checked again once the run has changed a step upstream of it.

        Such a change can break it through no output, and only an update can record that it owes a check.
        """
        upstream = reach([step.id], run.graph.producers) & run.steps.keys() if self.demands.verify else ()
        applies = (applied for name in upstream if (applied := run.steps[name].applied))
        is_affected = any(each.opaque or each.plan.has_changes for each in applies)
        return not is_affected and super().is_still_up_to_date(step, run)

    def apply(self, step: StepRun, run: Snapshot) -> Result:
        """Apply the plan, unless the stack already runs it and only waits for a check or a bake."""
        assert step.plan is not None
        context, delays_deletes = self._context, run.delays_deletes(step)
        last = None
        if self.demands or step.ruling.unproven:
            last = versions.last_of_same_version(context, step)
            self._perpetual = versions.known_perpetual(context, step)
        if last and self._needs_no_up(step, last, delays_deletes=delays_deletes):
            self._found = last
            self._is_first_look = self._owes_record = last.unchecked
            removed = step.plan.output_changes.removed
            outputs = {name: value for name, value in step.plan.old_outputs.items() if name not in removed}
            applied = Applied(Plan((), outputs, outputs), delays_deletes=delays_deletes, needed_no_up=True)
            return Result("applied", applied=applied)
        has_had_hook = step.applied and step.applied.delays_deletes and versions.only_deletes(step.plan)
        owed = {
            "verify": self.demands.verify,
            "bake": self.demands.bake,
            "on_outputs": context.pipeline.extensions.on_outputs and not has_had_hook,
        }
        follows = " ".join(name for name, is_owed in owed.items() if is_owed)
        version = ("same" if last else "new") if self.demands else ""
        left = self._producers_left(step) if has_any_demands(context.pipeline) else ""
        context.promises[step.id] = follows, version, left
        self._found, self._is_first_look, self._owes_record = None, True, bool(follows)
        return super().apply(step, run)

    def _needs_no_up(self, step: StepRun, last: Update, *, delays_deletes: bool) -> bool:
        """Tell whether the last update already did all that this one would, and only lacks a pass."""
        request, history = self._context.request, self._inventory.history(self._stack)
        if last.digests != step.planned.basis.files or last.targeted or last.unsettled or last.cut_short:
            return False
        if request.targets or request.refresh or history.refresh_since_apply():
            return False
        if delays_deletes:
            return last.result != "succeeded" and bool(step.ruling.unproven)
        has_deletes = step.plan and any(each.op in ("delete", "forget") for each in step.plan.resources)
        is_whole = last.succeeded and not (has_deletes or self._context.deployed.edges.behind(self._stack))
        return is_whole and not self._standing().is_proven

    def _producers_left(self, step: StepRun) -> str:
        """List the producers that the stack stops reading. Nothing else would tell their deletes to wait."""
        stack, edges = self._stack, self._context.deployed.edges
        dropped = self._inventory.summary(stack).references.keys() - step.planned.basis.reads.keys()
        left = {producer for name in dropped for producer in edges.producers_named(stack, name)}
        last = self._inventory.history(stack).last_change()
        if last and last.run and not self._standing().is_proven:
            left.update(last.run.left.splitlines())
        return "\n".join(sorted(left))

    def _standing(self) -> Standing:
        return standing(self._context.pipeline.config, self._inventory, self._stack)

    def verify(self) -> Plan | PipelineError | None:
        plan = super().verify() if self._is_first_look else None
        if isinstance(plan, Plan) and self.demands:
            self._perpetual = versions.perpetual_changes(plan)
        return plan

    @property
    def is_check_due(self) -> bool:
        """Whether the `verify` command must run now: after an `up`, or when a bake has ended."""
        return bool(self.demands.verify) and (self._is_first_look or self._standing().is_due)

    def check(self, step: StepRun, *, is_waived: bool) -> str | None:
        """Run the stack's `verify` command, and say why it failed if it did. A waived one is tried once."""
        assert step.applied is not None
        settings = self._context.pipeline.config.settings_for(step.id)
        patience = 0 if is_waived else parse_duration(settings.verify_for or command.DEFAULT_PATIENCE)
        began, outputs = clock.now(), step.applied.plan.outputs
        with self._context.phase(step.id, "verifying"):
            problem = command.why_it_fails(
                self.demands.verify, self._stack, self._check_folder, outputs, self.place, patience
            )
        if problem is None or is_waived:
            self._verified_at, self._owes_record = began, True
        return problem

    def finish(self, step: StepRun) -> None:
        """Call the hook if it is owed, and then record what has passed."""
        if self._is_first_look or step.planned.is_up_to_date:
            super().finish(step)
        if self._owes_record and not step.is_refused:
            with self._context.phase(step.id, "recording what has passed"):
                self._record()
        self._is_first_look, self._owes_record, self._verified_at = False, False, None

    def _record(self) -> None:
        """Record the pass. It names its update, so it can't vouch for a later one."""
        self._inventory.forget(self._stack)
        last = self._inventory.history(self._stack).last_change()
        if last is None or not self._is_ours(last):
            problem = "Someone else has changed the stack since this run's plan, so no pass is recorded."
        else:
            passed = Pass(last.time, self._verified_at or clock.now(), self._verified_at is not None)
            if self._pulumi.mark_passed(replace(passed, perpetual=" ".join(sorted(self._perpetual)))):
                return
            problem = "It has passed, but that couldn't be recorded in its history."
        if self.demands:
            self.place.clock.check()
            raise StepFailed(problem, "It stays pending. To check it again, run the same command.")

    def _is_ours(self, last: Update) -> bool:
        """Tell whether the stack's last update is the one that this run made or checked."""
        if self.demands and self._inventory.has_unrecorded_write(self._stack):
            return False
        if self._found:
            return (last.time, last.message) == (self._found.time, self._found.message)
        return last.run is not None and last.run.id == self._context.run_id
