"""Just before a step's apply: what has moved since its plan, and whether the gates still let it through."""

from collections.abc import Collection

from pulumi_pipeline.engine.forecast import not_deployed, undeployed_producers
from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.judging import Judge
from pulumi_pipeline.engine.python_calls import call_step
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.gates.approved import beyond
from pulumi_pipeline.model.errors import StepStopped
from pulumi_pipeline.model.report import StepReport
from pulumi_pipeline.model.values import has_sealed, same
from pulumi_pipeline.stacks.inventory import side_by_side
from pulumi_pipeline.stacks.state import export
from pulumi_pipeline.steps.previews import Preview


class NotItsTurn(Exception):
    """The step turned out to read a producer that is still to be applied."""

    def __init__(self, preview: Preview) -> None:
        self.preview = preview


class SecondLook:
    def __init__(self, run: RunState, judge: Judge) -> None:
        self._run = run
        self._judge = judge
        self._action = run.request.action

    def wake(self, job: Job) -> bool:
        """Whether a step that `--downstream` brought in has cause to run, now that its producers have."""
        run = self._run
        declared = run.graph.declared_producers(job.id)
        applied = [(each.id, each.done) for each in run.producers(job) if each.done]
        if not any(step in declared or done.output_changes.names for step, done in applied):
            job.dormant, job.plan, job.because = True, None, ()
            job.end("skipped", "The outputs that it reads didn't change.")
            return False
        if job.python and self._action not in job.python.actions:
            return False
        if job.dormant:
            job.dormant = False
            job.end("deferred", "Its producers' outputs changed, which their plans didn't show.")
            job.gates |= self._judge.judge_run([job.id])
            self._judge.admit(job)
            self._judge.judge_rollback(job)
        return True

    def passes(self, job: Job, ended: Collection[str]) -> bool:
        """Time has passed since the plan, and other steps and people have been at work."""
        run, judge = self._run, self._judge
        with run.phase(job, "checking"):
            judge.judge_hold(job, afresh=True)
            judge.judge_inputs(job)
            moved = not job.refused and self._has_moved(job)
            if not job.refused:
                judge.judge_promotion(job, at_turn=True)
        if job.refused:
            return False
        if not (
            moved or job.status == "deferred" or self._producers_surprised(job) or self._others_moved(job)
        ):
            return True
        shown = run.step_report(job)
        with run.phase(job, "previewing at its turn"):
            self._plan_again(job, ended)
        job.status, job.reason = None, None
        judge.judge_plan(job)
        if not job.refused:
            self._ask_again(job, shown)
            with run.phase(job, "checking"):
                judge.judge_hold(job, afresh=True)
                judge.judge_inputs(job)
        return not job.refused

    def _has_moved(self, job: Job) -> bool:
        """Whether the step's files were edited, or its stack was updated, since it was planned."""
        if job.pulumi is None:
            return False
        stack, deployed = job.pulumi.stack, self._run.deployed
        job.pulumi.check_unlocked()
        seen = deployed.inventory.history(stack).newest()
        deployed.inventory.forget(stack)
        updated = deployed.inventory.history(stack).newest() != seen
        planned_digests = job.digests
        if self._action == "deploy" and self._run.pipeline.git:
            job.digests = deployed.files.digests(stack, afresh=True)
        edited = planned_digests != job.digests
        if edited:
            self._judge.judge_edits(job)
        if updated:
            job.pulumi.absent = job.is_new = False
            self._judge.judge_rollback(job)
        return (updated or edited) and self._action != "refresh"

    def _producers_surprised(self, job: Job) -> bool:
        """Whether a producer did something that this step's plan didn't have before it."""
        if self._action != "deploy" or (job.python and "diff" not in job.python.actions):
            return False
        declared = self._run.graph.declared_producers(job.id)
        for producer in self._run.producers(job):
            done, planned = producer.done, job.basis.get(producer.id)
            if done is None:
                continue
            # Through a declared edge it may have changed anything that this step looks up.
            if producer.id in declared and (producer.python or done.has_changes):
                return True
            expected = dict(planned.apply(done.old_outputs) if planned else done.old_outputs)
            if has_sealed(dict(done.outputs)) or not same(expected, dict(done.outputs)):
                return True
        return False

    def _others_moved(self, job: Job) -> bool:
        """Whether a stack that the plan read, and that is no producer in the run, has other outputs now."""
        if job.pulumi is None:
            return False
        stack, run = job.pulumi.stack, self._run
        applied = {producer.id for producer in run.producers(job) if producer.done}
        names = [name for name in job.reads if run.pipeline.producer_of(stack, name) not in applied]

        def is_as_read(name: str) -> bool:
            deployment = export(stack, name=name)
            return same(dict(job.reads[name]), deployment.outputs if deployment else {})

        return any(answer is not True for answer in side_by_side(is_as_read, names))

    def _plan_again(self, job: Job, ended: Collection[str]) -> None:
        run, pulumi = self._run, job.pulumi
        if pulumi is None:
            assert job.python is not None
            job.plan = call_step(run, job, "diff") if "diff" in job.python.actions else None
            return
        if self._action == "destroy":
            job.plan = pulumi.plan_destroy()
            return
        preview = pulumi.preview()
        job.is_new |= pulumi.absent
        if pulumi.absent and preview.error and (preview.relay_problem or pulumi.needs_service):
            # No scratch backend will do, and `new-stack` has had its say.
            run.create_stack(pulumi)
            preview = pulumi.preview()
        edges = run.pipeline.found_edges(pulumi.stack, preview.reads, "plan")
        if any(edge.producer in run.jobs and edge.producer not in ended for edge in edges):
            raise NotItsTurn(preview)
        run.graph.add(edges)
        undeployed = undeployed_producers(run, job, preview)
        if undeployed:
            raise not_deployed(undeployed, preview.error)
        if preview.error:
            raise preview.error
        job.plan = preview.plan

    def _ask_again(self, job: Job, shown: StepReport) -> None:
        run = self._run
        if not any(beyond(shown, run.step_report(job))):
            return
        run.listener.planned(run.report([job]))
        question = f"{job.id} now does more than its plan showed. Apply it?"
        if run.listener.attended and not run.request.yes and not run.listener.confirm(question, ("y", "yes")):
            run.declined = True
            raise StepStopped("Its new plan was declined.")
