"""`ci-run`: does what the CI event calls for."""

import sys
from collections.abc import Callable
from contextlib import nullcontext

from pulumi_pipeline.ci.events import Kind, read_event
from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.ci_run import applying, reviewing, scheduled
from pulumi_pipeline.commands.ci_run.job import Job
from pulumi_pipeline.commands.report_files import print_json
from pulumi_pipeline.commands.verbs.action import stdout_set_aside
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.render.terminal.ci_logs import annotating_errors, screen_for


def _other(job: Job) -> None:
    job.say("There is nothing to do for this event on this branch.")


_HANDLERS: dict[Kind, Callable[[Job], None]] = {
    "pull-request": reviewing.pull_request,
    "fork": reviewing.fork,
    "merge-queue": reviewing.merge_queue,
    "closed": reviewing.closed,
    "merge": applying.merge,
    "manual": applying.manual,
    "schedule": scheduled.schedule,
    "other": _other,
}


def run(call: Call) -> ExitCode:
    event = read_event()
    with stdout_set_aside() if call.options.json else nullcontext(1) as stdout:
        job = Job(call, event, (stdout, 2))
        with annotating_errors(screen_for(sys.stdout)):
            _HANDLERS[event.kind](job)
    if call.options.json:
        ok = job.code == ExitCode.DONE
        print_json(
            {
                "schema": 1,
                "event": event.kind,
                "ok": ok,
                "plan": job.plan_id,
                "reports": job.reports,
                "notes": job.notes,
            }
        )
    return job.code
