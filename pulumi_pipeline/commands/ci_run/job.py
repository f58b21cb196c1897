"""One CI job: its runs of the engine, what it says and keeps, and its exit code."""

import os
import shutil
import sys
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.ci.events import Event
from pulumi_pipeline.ci.hosts.access import connect, take_token
from pulumi_pipeline.ci.hosts.host import ARTIFACTS_FOLDER, PLAN_FILE, Host, HostError
from pulumi_pipeline.ci.plans import KeptPlan, plan_id
from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.options import Options
from pulumi_pipeline.commands.requests import request_of
from pulumi_pipeline.commands.verbs.action import perform
from pulumi_pipeline.model.errors import ExitCode, NotWritten, PipelineError, StepStopped, attempt, explaining
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Action, Report
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.render.ci_comments import Outcome
from pulumi_pipeline.render.terminal.ci_logs import annotation, in_github, screen_for
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.system.debug_log import ignoring

_GRAVEST_LAST = (ExitCode.DONE, ExitCode.REFUSED, ExitCode.USAGE, ExitCode.FAILED, ExitCode.INTERRUPTED)


class Job:
    def __init__(self, call: Call, event: Event, output_descriptors: tuple[int, ...]) -> None:
        self.event = event
        self._token = take_token(event)
        self._call = call._replace(load=cache(call.load))
        self.load = self._call.load
        self.git = Git(call.root)
        self._request = replace(
            request_of(call, "diff"), output_descriptors=output_descriptors, for_review=False
        )
        self._folder = call.root / ARTIFACTS_FOLDER
        self.reports: list[Report] = []
        self.notes: list[str] = []
        self.plan_id: str | None = None
        self.code = ExitCode.DONE
        # A file from the checkout or from an earlier job must not pass for this job's plan.
        (self._folder / PLAN_FILE).unlink(missing_ok=True)

    @cached_property
    def host(self) -> Host:
        return connect(self.event, self._token)

    def request(self, action: Action) -> Request:
        """Return a request with this command's flags, and nothing selected."""
        return replace(self._request, action=action, until=None)

    @property
    def sandbox_seconds(self) -> float:
        return 3 * 86400 if self._request.until is None else self._request.until

    def run(self, request: Request) -> Outcome:
        """Run the engine and show the run. The caller decides what the outcome means for the job."""
        found: list[Report] = []

        def note(report: Report) -> Report:
            found.append(report)
            return report

        options = Options(sandbox=request.sandbox, expired=request.expired)
        ended = attempt(
            lambda: perform(self._call._replace(verb=request.action, options=options), request, note)
        )
        if isinstance(ended, PipelineError):
            screen_for(sys.stderr).explain(redact(f"error: {ended}"))
            self.notes.append(redact(str(ended)))
            return ended
        self.reports += found
        self._keep_logs(found[0])
        return found[0]

    def count(self, result: Outcome) -> None:
        """Let an outcome decide the job's exit code, unless a graver one has."""
        self.end_with(ExitCode.USAGE if isinstance(result, PipelineError) else result.exit_code)

    def end_with(self, code: ExitCode) -> None:
        self.code = max(self.code, code, key=_GRAVEST_LAST.index)

    def stop_if_interrupted(self) -> None:
        if any(report.interrupted for report in self.reports):
            raise StepStopped("Interrupted.")

    def say(self, text: str, level: str = "") -> None:
        """Print a sentence. With the level `warning` or `error`, GitHub shows it on the run's page too."""
        text = redact(text)
        self.notes.append(text)
        screen = screen_for(sys.stdout)
        screen.say(f"{level}: {text}" if level else text)
        if level:
            annotation(screen, level, "pulumi-pipeline", text)

    def add_to_summary(self, markdown: str) -> None:
        name = os.environ.get("GITHUB_STEP_SUMMARY")
        if markdown and name and in_github():
            with (
                ignoring(OSError, doing="writing the job's summary"),
                open(name, "a", encoding="utf-8") as summary,
            ):
                summary.write(f"\n{markdown}\n")

    def comment(self, number: int, body: str, *, only_to_replace: bool = False) -> HostError | None:
        """Write our comment that has the same marker as `body`, or replace it. Return the error, if any."""
        marker = body.partition("\n")[0]
        try:
            # A request that was sent again may have left two.
            ours = [each for each in self.host.own_comments(number) if each.body.startswith(marker)]
            for each in ours:
                self.host.write_comment(number, body, each.id)
            if not (ours or only_to_replace):
                self.host.write_comment(number, body, None)
        except HostError as error:
            return error
        return None

    def keep(self, plan: KeptPlan) -> str:
        """Put the plan among the job's artifacts, and return its id."""
        content = plan.encode()
        with explaining(f"The plan can't be kept in {ARTIFACTS_FOLDER}", "Check the disk.", NotWritten):
            (self._artifacts() / PLAN_FILE).write_bytes(content)
        self.plan_id = plan_id(self.event.run, content)
        return self.plan_id

    def _keep_logs(self, report: Report) -> None:
        for step in report.steps:
            if step.status == "failed" and step.log:
                with ignoring(OSError, doing="keeping a step's log"):
                    shutil.copyfile(
                        step.log, self._artifacts() / f"{len(self.reports)}-{Path(step.log).name}"
                    )

    def _artifacts(self) -> Path:
        """Git ignores the folder, or `checkout` would refuse this job's next run."""
        self._folder.mkdir(exist_ok=True)
        (self._folder / ".gitignore").write_text("*\n")
        return self._folder
