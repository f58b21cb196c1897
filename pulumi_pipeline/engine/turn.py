"""One step's turn: take a second look, apply, check that it settled, call the hooks."""

import threading
from collections.abc import Callable, Collection
from typing import Literal

from msgspec.structs import replace

from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.judging import Judge
from pulumi_pipeline.engine.python_calls import call_hook, call_step
from pulumi_pipeline.engine.second_look import SecondLook
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.values import has_sealed, without_secrets
from pulumi_pipeline.repository.commits import subject
from pulumi_pipeline.steps.pulumi_step import PulumiStep


class Turn:
    def __init__(self, run: RunState, judge: Judge) -> None:
        self._run = run
        self._judge = judge
        self._action = run.request.action
        self._second_look = SecondLook(run, judge)
        self._one_hook_at_a_time = threading.Lock()

    def take(self, job: Job, ended: Collection[str], is_called_off: Callable[[], bool]) -> None:
        if job.conditional and not self._second_look.wake(job):
            return
        if not self._second_look.passes(job, ended):
            job.end("refused")
            return
        self._run.interrupt.check()
        # The checks may have taken minutes, in which another step went wrong.
        if is_called_off():
            return
        job.end("ok")
        job.started = self._run.now()
        if job.pulumi is None:
            with self._run.phase(job, "running"), self._judge.work_tree.overlooking_writes():
                job.done = Plan()
                job.done = call_step(self._run, job, self._action)
        elif self._action == "deploy":
            self._deploy(job, job.pulumi)
        elif self._action == "refresh":
            self._mutate(job, job.pulumi, "refresh", "refreshing")
        else:
            self._destroy(job, job.pulumi)

    def _mutate(
        self,
        job: Job,
        pulumi: PulumiStep,
        verb: Literal["up", "refresh", "destroy"],
        phase: str,
        message: str = "",
    ) -> None:
        with self._run.phase(job, phase):
            outcome = pulumi.mutate(verb, message)
        self._run.deployed.inventory.forget(pulumi.stack)
        job.done = outcome.plan
        if verb != "refresh":
            planned = {(change.urn, change.op) for change in (job.plan or Plan()).resources}
            job.unplanned = tuple(
                change
                for change in job.done.resources
                if (change.urn, change.op) not in planned
                and (change.op, (change.urn, "replace") in planned) != ("update", True)
            )
        if outcome.error:
            raise outcome.error

    def _deploy(self, job: Job, pulumi: PulumiStep) -> None:
        run = self._run
        if pulumi.absent:
            run.create_stack(pulumi)
        git = run.pipeline.git
        commit = run.deployed.files.commit_with(pulumi.stack, job.digests) if job.digests else None
        stamp = job.digests.stamp(commit, targeted=bool(pulumi.targets)) if job.digests else ""
        # Never skipped for an empty plan: a change to `protect` or `retainOnDelete` previews as nothing.
        self._mutate(job, pulumi, "up", "applying", f"{subject(git)} {stamp}".strip() if git else "")
        assert job.done is not None
        done = job.done
        with run.phase(job, "checking that it settled"):
            if has_sealed(dict(done.outputs)) and job.plan:
                job.done = replace(
                    done, old_outputs=job.plan.old_outputs, outputs=pulumi.revealed(done.outputs)
                )
            check = pulumi.plain("--refresh")
        stopped = check.error if check.error and type(check.error) is not StepFailed else None
        self._judge.judge_settled(job, check.error or check.plan)
        if job.refused:
            job.end("refused")
        if stopped:
            raise stopped
        if hook := run.pipeline.extensions.on_outputs:
            outputs = without_secrets(dict(job.done.outputs))
            self._call(job, "on_outputs", lambda: hook(StepId(job.id), outputs))

    def _destroy(self, job: Job, pulumi: PulumiStep) -> None:
        if pulumi.absent:
            job.done = Plan()
            job.notes.append("It is not in the backend, so there was nothing to destroy.")
            return
        self._mutate(job, pulumi, "destroy", "destroying")
        assert job.done is not None and job.plan is not None
        job.done = replace(job.done, old_outputs=job.plan.old_outputs, outputs=job.plan.outputs)
        if self._run.request.remove:
            pulumi.remove()
            path = self._run.pipeline.estate.relative(pulumi.stack.file)
            job.notes.append(
                f"Removed from the backend. Delete {path} too, or --pending will take it for a new stack."
            )
        if (hook := self._run.pipeline.extensions.on_destroy) and not pulumi.targets:
            self._call(job, "on_destroy", lambda: hook(StepId(job.id)))

    def _call(self, job: Job, name: str, hook: Callable[[], object]) -> None:
        with (
            self._one_hook_at_a_time,
            self._run.phase(job, f"calling {name}"),
            self._judge.work_tree.overlooking_writes(),
        ):
            call_hook(self._run, job, name, hook)
