"""The first half of a run: plan every step, side by side."""

import heapq
from collections.abc import Callable
from functools import partial

from pulumi_pipeline.engine.forecast import Forecast, Work
from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.python_calls import NotKnownYet, call_step
from pulumi_pipeline.engine.schedule import drive
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.estate.cycles import check_no_cycle
from pulumi_pipeline.estate.graph import reach
from pulumi_pipeline.estate.selection import is_within
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.stacks.cli import Unready
from pulumi_pipeline.stacks.locks import unfinished_advice


class Planner:
    """`admit` says whether a step is worth planning. Only previews run outside the calling thread."""

    def __init__(self, run: RunState, admit: Callable[[Job], bool]) -> None:
        self._run = run
        self._admit = admit
        self._follows_edges = run.request.action in ("diff", "deploy")
        self._rank = {step: number for number, step in enumerate(run.priority(run.graph.waits(run.jobs)))}
        self._queue: list[tuple[int, str]] = []
        self._work: dict[str, Work] = {}
        self._forecasts: dict[str, Forecast] = {}
        self._failed = False

    def plan(self) -> None:
        run = self._run
        self._advance(list(run.jobs.values()))
        drive(self._take, self._do, self._finish, run.parallel, run.notice_interrupt)
        if not self._stopped():
            check_no_cycle(run.graph, run.jobs)

    def _stopped(self) -> bool:
        return self._run.interrupt.requested or (self._failed and self._run.request.mutates)

    def _take(self) -> Job | None:
        return self._run.jobs[heapq.heappop(self._queue)[1]] if self._queue and not self._stopped() else None

    def _do(self, job: Job) -> PipelineError | None:
        if not self._run.request.mutates:
            job.started = self._run.now()
        again = job.id in self._forecasts and self._forecasts[job.id].has_previewed
        try:
            with self._run.phase(job, "previewing with planned outputs" if again else "previewing"):
                self._work[job.id]()
        except PipelineError as error:
            return error
        except Exception as error:
            return job.mishap(error)
        return None

    def _finish(self, job: Job, error: PipelineError | None) -> None:
        del self._work[job.id]
        try:
            if isinstance(error, Unready):
                raise error
            if isinstance(error, NotKnownYet):
                job.end("deferred", error.message)
            elif error:
                job.fail(error)
            elif job.id in self._forecasts:
                self._forecasts[job.id].note_edges()
                self._check_cycle_through(job)
                self._advance([job, *self._add_upstream(job)])
                return
            self._advance(self._settle(job))
        except PipelineError:
            # The run is over, so don't sit out the other previews.
            for step in self._work:
                self._run.jobs[step].place.clock.expire()
            raise

    def _check_cycle_through(self, job: Job) -> None:
        """Early, so that a cycle doesn't wait for a slow preview elsewhere to be reported."""
        run = self._run

        def awaited(step: str) -> list[str]:
            forecast = self._forecasts.get(step)
            known = (
                forecast.awaited() if forecast and forecast.has_previewed and step not in self._work else ()
            )
            return [each.id for each in known if not each.planned]

        above = reach(awaited(job.id), awaited)
        if job.id in above:
            check_no_cycle(run.graph, above)

    def _add_upstream(self, job: Job) -> list[Job]:
        """Under `--upstream`, a producer that only the plan reveals joins the run."""
        run, selection = self._run, self._run.request.selection
        found = reach([job.id], run.graph.producers) if selection.upstream else set()
        return [run.add_job(step) for step in sorted(found - run.jobs.keys()) if is_within(selection, step)]

    def _settle(self, job: Job) -> list[Job]:
        """The job's planning is over. Gives the consumers that may have been waiting for that."""
        job.planned = True
        self._forecasts.pop(job.id, None)
        self._failed |= job.status == "failed" and not self._is_behind_a_hold(job)
        return [
            self._run.jobs[step]
            for step in sorted(self._run.graph.consumers(job.id))
            if step in self._run.jobs
        ]

    def _is_behind_a_hold(self, job: Job) -> bool:
        """Such a step will be set aside, so its failure doesn't end the run."""
        run = self._run
        earlier = run.graph.consumers if run.request.action == "destroy" else run.graph.producers
        return any(run.jobs[step].set_aside for step in reach([job.id], earlier) if step in run.jobs)

    def _advance(self, jobs: list[Job]) -> None:
        for job in jobs:  # It grows as jobs settle.
            if job.planned or job.id in self._work or any(not each.planned for each in self._awaited(job)):
                continue
            work = self._next_work(job)
            if work is None:
                jobs += self._settle(job)
            else:
                self._work[job.id] = work
                heapq.heappush(self._queue, (self._rank.get(job.id, -1), job.id))

    def _awaited(self, job: Job) -> list[Job]:
        if job.id in self._forecasts:
            return self._forecasts[job.id].awaited()
        waits_for_all = self._follows_edges and (job.dormant or job.python)
        return self._run.producers(job) if waits_for_all else []

    def _next_work(self, job: Job) -> Work | None:
        run = self._run
        if job.id in self._forecasts:
            return self._forecasts[job.id].conclude()
        if job.dormant and not any(_may_affect(run, producer, job) for producer in run.producers(job)):
            job.end("skipped", "The outputs that it reads don't change.")
            return None
        job.dormant = False
        if job.python:
            return self._python_work(job)
        if not self._admit(job):
            return None
        if self._follows_edges:
            self._forecasts[job.id] = Forecast(run, job)
        return partial(self._first_look, job)

    def _python_work(self, job: Job) -> Work | None:
        assert job.python is not None
        action, actions = self._run.request.action, job.python.actions
        if action not in actions:
            job.end("skipped", f"It has no {action} action.")
        elif self._admit(job) and self._follows_edges and "diff" in actions:
            return lambda: setattr(job, "plan", call_step(self._run, job, "diff"))
        return None

    def _first_look(self, job: Job) -> None:
        run, pulumi = self._run, job.pulumi
        assert pulumi is not None
        if run.request.mutates:
            pulumi.check_unlocked()
        if self._follows_edges:
            self._forecasts[job.id].first_preview()
        elif run.request.action == "drift":
            outcome = pulumi.find_drift()
            job.plan = outcome.plan
            if outcome.error:
                raise outcome.error
        else:
            job.plan = pulumi.plan_destroy() if run.request.action == "destroy" else pulumi.plan_refresh()
        if pulumi.absent and run.request.action in ("drift", "refresh"):
            job.plan = None
            job.end("skipped", "It is not in the backend.")
        summary = run.deployed.inventory.known(pulumi.stack)
        if summary and summary.unfinished and run.request.action != "refresh":
            job.notes.append(
                f"Pending operations: {some(summary.unfinished)}. {unfinished_advice(pulumi.stack)}"
            )


def _may_affect(run: RunState, producer: Job, consumer: Job) -> bool:
    if producer.dormant:
        return False
    if producer.id in run.graph.declared_producers(consumer.id):
        return True
    return producer.plan is None or bool(producer.plan.output_changes.names)
