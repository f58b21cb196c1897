"""Shows a run in a CI system's log, with folded output and GitHub's annotations."""

import os
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import TextIO

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.redaction import printable, redact
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.render.lines import Line, plain
from pulumi_pipeline.render.phrases import findings
from pulumi_pipeline.render.terminal.progress import Progress
from pulumi_pipeline.render.terminal.report import ReportView
from pulumi_pipeline.render.terminal.screen import Screen

# Output is held until its phase ends, but a job that is killed should lose little of it.
_MOST_LINES_HELD = 500
_MOST_SECONDS_BUFFERED = 20
_LONGEST_ANNOTATION = 4000


def in_github() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def in_gitlab() -> bool:
    return os.environ.get("GITLAB_CI") == "true"


def screen_for(stream: TextIO | None) -> Screen:
    return _GitHubScreen(stream) if in_github() else Screen(stream)


class _GitHubScreen(Screen):
    """Defuses the text that GitHub would obey: `::` at the start of a line, and `##[` anywhere.

    GitLab needs no such screen. Its markers have control codes, which no screen lets through.
    """

    def show(self, lines: Iterable[Line]) -> None:
        self.write("".join(f"{_without_commands(plain(line))}\n" for line in lines))


def _without_commands(line: str) -> str:
    return re.sub(r"^(\s*):(?=:)", r"\1: ", line).replace("##[", "## [")


class _FoldingProgress(Progress):
    """Shows each step's output in folded batches, since steps run in parallel and sections can't overlap."""

    def __init__(self, screen: Screen, view: ReportView) -> None:
        super().__init__(screen, view)
        self._phases: dict[str, str] = {}
        self._held: dict[str, tuple[float, list[str]]] = {}

    def markers(self, title: str) -> tuple[str, str]:
        """Return the lines that open and close a section."""
        raise NotImplementedError

    def phase(self, step: str, phase: str | None, elapsed: Callable[[], float]) -> None:
        with self.screen.lock:
            self._release(step)
            self._phases[step] = phase or ""
            super().phase(step, phase, elapsed)

    def print_output(self, step: str, text: str) -> None:
        with self.screen.lock:
            _, texts = self._held.setdefault(step, (time.monotonic(), []))
            texts.append(text)
            if len(texts) >= _MOST_LINES_HELD:
                self._release(step)

    def still_running(self, waiting: Mapping[str, Collection[str]]) -> None:
        with self.screen.lock:
            for step, (since, _) in list(self._held.items()):
                if time.monotonic() - since > _MOST_SECONDS_BUFFERED:
                    self._release(step)
        super().still_running(waiting)

    def stopping(self) -> None:
        self.close()
        super().stopping()

    def close(self) -> None:
        with self.screen.lock:
            for step in list(self._held):
                self._release(step)
        super().close()

    def _release(self, step: str) -> None:
        if step in self._held:
            opening, closing = self.markers(plain(f"{step}: {self._phases.get(step) or 'its'} output"))
            self.screen.write(f"{opening}\n")
            super().print_output(step, "\n".join(self._held.pop(step)[1]))
            self.screen.write(f"{closing}\n")


class GitHubProgress(_FoldingProgress):
    def markers(self, title: str) -> tuple[str, str]:
        return f"::group::{_escaped(title)}", "::endgroup::"


class GitLabProgress(_FoldingProgress):
    _numbers = count(1)

    def markers(self, title: str) -> tuple[str, str]:
        section = f"{int(time.time())}:step_{os.getpid()}_{next(self._numbers)}"
        return (
            f"\x1b[0Ksection_start:{section}[collapsed=true]\r\x1b[0K{title}",
            f"\x1b[0Ksection_end:{section}\r\x1b[0K",
        )


def annotate(screen: Screen, report: Report) -> None:
    for step in report.steps:
        if step.status == "failed":
            annotation(screen, "error", f"{step.id} failed", step.error or "")
        elif step.has_drifted:
            annotation(screen, "error", f"{step.id} has drifted", "It was changed outside Pulumi.")
    for verdict, gate, reasons in findings(report):
        if verdict == "refused":
            annotation(screen, "error", f"Refused by {gate}", "\n".join(reasons))
        elif verdict == "waived":
            annotation(screen, "warning", f"Waived: {gate}", "\n".join(reasons))


@contextmanager
def annotating_errors(screen: Screen) -> Iterator[None]:
    try:
        yield
    except PipelineError as error:
        annotation(screen, "error", "pulumi-pipeline", str(error))
        if not in_github():
            raise
        # It may quote a program, and is printed next.
        texts = ("\n".join(map(_without_commands, text.split("\n"))) for text in (error.message, error.hint))
        raise PipelineError(*texts) from None


def annotation(screen: Screen, level: str, title: str, text: str) -> None:
    if in_github():
        title = _escaped(title).replace(":", "%3A").replace(",", "%2C")
        screen.write(f"::{level} title={title}::{_escaped(redact(text)[:_LONGEST_ANNOTATION])}\n")


def _escaped(text: str) -> str:
    return printable(redact(text)).replace("##[", "## [").replace("%", "%25").replace("\n", "%0A")
