"""The second half of a run: give each step its turn, in dependency order, side by side."""

from pulumi_pipeline.engine.forecast import note_edges
from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.judging import Judge
from pulumi_pipeline.engine.schedule import Schedule, drive, in_lanes
from pulumi_pipeline.engine.second_look import NotItsTurn
from pulumi_pipeline.engine.select import learn_upstream
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.engine.turn import Turn
from pulumi_pipeline.estate.cycles import cycle_error
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import scope_of


class Applier:
    def __init__(self, run: RunState, judge: Judge) -> None:
        self._run = run
        self._turn = Turn(run, judge)
        self._stacks = run.jobs.keys() & run.pipeline.stacks.keys()
        self._needs = run.waits()
        lanes = {} if run.parallel_is_set else {step: scope_of(step) for step in self._stacks}
        self._schedule = Schedule(*self._arrange(), lanes)
        # The first step that went wrong. Nothing new starts after it.
        self.stopped_by: Job | None = None

    def _arrange(self) -> tuple[dict[str, set[str]], list[str]]:
        waits = self._run.with_promotion(self._needs)
        if not self._run.parallel_is_set:
            waits = in_lanes(waits, self._stacks)
        return waits, self._run.priority(waits)

    def apply(self) -> None:
        drive(self._take, self._work, self._finish, self._run.parallel, self._run.notice_interrupt)

    def _take(self) -> Job | None:
        while not (self._run.interrupt.requested or self.stopped_by) and (step := self._schedule.take()):
            job = self._run.jobs[step]
            set_aside_behind(job, [self._run.jobs[earlier] for earlier in sorted(self._needs[step])])
            if not job.set_aside and (job.dormant or job.status != "skipped"):
                return job
            self._schedule.end(step)
        return None

    def _work(self, job: Job) -> NotItsTurn | None:
        try:
            self._turn.take(job, self._schedule.ended, lambda: bool(self.stopped_by))
        except NotItsTurn as early:
            return early
        except PipelineError as error:
            job.fail(error)
        except Exception as error:
            job.fail(job.mishap(error))
        if job.status in ("failed", "cancelled", "refused") and not job.set_aside:
            # Here and not in `_finish`, so that no step slips out in between.
            self.stopped_by = self.stopped_by or job
        return None

    def _finish(self, job: Job, early: NotItsTurn | None) -> None:
        run = self._run
        if early:
            # A preview shows only its first missing reference, so the graph can grow during a run.
            note_edges(run, job, early.preview)
            problem = attempt(lambda: learn_upstream(run.graph, [job.id], run.deployed.edges.add_edges))
            problem = problem or cycle_error(run.graph, run.jobs)
            if problem is None:
                job.end("deferred", "It reads a producer that is still to be applied.")
                self._needs = run.waits()
                self._schedule.put_back(job.id)
                self._schedule.rearrange(*self._arrange())
                return
            job.fail(problem)
            self.stopped_by = self.stopped_by or job
        self._schedule.end(job.id)
        if not job.dormant and job.status not in (None, "deferred"):
            run.listener.step_ended(run.step_report(job))


def set_aside_behind(job: Job, earlier: list[Job]) -> None:
    """A step that waits for a held one is set aside with it."""
    blocker = next((each for each in earlier if each.set_aside), None)
    if blocker and not job.set_aside:
        job.set_aside, job.error, job.gates = True, None, {}
        job.end("skipped", f"It waits for {blocker.id}, which a hold keeps out of this run.")
