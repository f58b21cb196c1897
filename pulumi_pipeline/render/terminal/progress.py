"""Shows a run as it goes, in plain lines that each start with their step, and asks the person's consent."""

import os
import re
import select
import sys
import termios
import textwrap
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.listener import CHECKING, UNCHANGED, Listener, ResourceEnded, question_about
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import STACK_TYPE, GateResult, Report, ResourceChange, StepReport
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, Part, paragraph, parts, plain
from pulumi_pipeline.render.terminal.report import ReportView, status_row
from pulumi_pipeline.render.terminal.screen import Screen, is_terminal
from pulumi_pipeline.render.terminal.stakes import stakes
from pulumi_pipeline.system.interrupt import is_interrupted

# A step that has shown nothing for this long says that it is still at work.
QUIET_SECONDS = 30
_WARNING = re.compile(r"warning: |\(node:\d+\) |\(Use `node --trace-")
_PROCESS_ID = re.compile(r"^\(node:\d+\)")
_QUOTED_WARNING = 50
_DETAILS = ("d", "details")


class Progress(Listener):
    def __init__(self, screen: Screen, view: ReportView) -> None:
        self.screen = screen
        self._view = view
        self._action = ""
        self._last_phase: dict[str, str] = {}
        # Of each step at work: its phase and clock, its resource, and when it last showed anything.
        self.at_work: dict[str, tuple[str, Callable[[], float]]] = {}
        self.resources: dict[str, str] = {}
        self._last_shown: dict[str, float] = {}
        # Each step's changes, as a URN and whether the change is to an old copy.
        self._planned: dict[str, set[tuple[str, bool]]] = {}
        self._done: dict[str, set[tuple[str, bool]]] = defaultdict(set)
        self._errors_shown: dict[str, set[str]] = defaultdict(set)
        # Each warning, with the steps that gave it.
        self._warnings: dict[str, dict[str, None]] = {}
        self._failed: list[StepReport] = []
        self._one_question = threading.Lock()
        self._asking_on = screen if screen.is_terminal else Screen(sys.stderr)
        # Some CI systems give a job a terminal, with nobody at it.
        self.attended = (
            is_terminal(sys.stdin) and self._asking_on.is_terminal and os.environ.get("CI") != "true"
        )

    def phase(self, step: str, phase: str | None, elapsed: Callable[[], float]) -> None:
        if phase is None:
            self.at_work.pop(step, None)
            return
        self.at_work[step] = phase, elapsed
        self._last_shown[step] = time.monotonic()
        if phase != CHECKING and self._last_phase.get(step) != phase:
            self._last_phase[step] = phase
            self.note(step, phase)

    def note(self, step: str, text: str) -> None:
        """Print how a step is getting on. A live display overrides this, since it shows that already."""
        self.tell(step, text)

    def tell(self, step: str, text: str, style: str = "") -> None:
        self._last_shown[step] = time.monotonic()
        self.show([[(f"[{step}] ", "dim"), (line.removesuffix("\r"), style)] for line in text.split("\n")])

    def say(self, step: str, text: str) -> None:
        if not self.is_repeated_warning(step, text):
            self.print_output(step, text)

    def is_repeated_warning(self, step: str, text: str) -> bool:
        """Tell whether this warning has been shown, by any step. `close` names the others that gave it."""
        if not _WARNING.match(text):
            return False
        with self.screen.lock:
            steps = self._warnings.setdefault(_PROCESS_ID.sub("(node)", text), {})
            is_repeated = bool(steps)
            steps[step] = None
        return is_repeated

    def print_output(self, step: str, text: str) -> None:
        # A retry quotes the error that was just shown.
        lines = [line for line in text.split("\n") if not line or line not in self._errors_shown[step]]
        if lines:
            self.tell(step, "\n".join(lines))

    def working_on(self, step: str, resource: str) -> None:
        self.resources[step] = resource

    def fraction(self, step: str) -> str:
        """Give a step's changes as done out of planned, such as "2/5". It is empty before the apply."""
        done, planned = self._done[step], self._planned.get(step, set())
        total = len(planned) + len(done - planned)
        return f"{len(done)}/{total}" if total and self._action != "refresh" else ""

    def resource_ended(self, step: str, resource: ResourceEnded) -> None:
        key, planned = (resource.urn, resource.is_old_copy), self._planned.get(step, set())
        if resource.outcome == UNCHANGED and (key not in planned or key in self._done[step]):
            return
        text = f"{resource.outcome} {resource.name}"
        if resource.seconds >= 1:
            text += f" {'in' if resource.error is None else 'after'} {format_duration(resource.seconds)}"
        if resource.error is not None:
            self.tell(step, text, "bold red")
            self._tell_error(step, resource.error)
            return
        # The delete of the old one is part of a replace, which counts once the new one exists.
        if key in planned or not resource.is_old_copy:
            self._done[step] = self._done[step] | {key}
        fraction = self.fraction(step)
        self.note(step, f"{text} ({fraction})" if fraction else text)

    def _tell_error(self, step: str, error: str) -> None:
        lines = [line for line in redact(error).split("\n") if line not in self._errors_shown[step]]
        self._errors_shown[step].update(lines)
        if any(lines):
            self.tell(step, "\n".join(lines), "red")

    def still_running(self, waiting: Mapping[str, Collection[str]]) -> None:
        """Print the errors that have come in while other steps run, and a line for each quiet step."""
        at_work = self.at_work.copy()
        # With nothing else at work the run is about to end, and its summary gives the cause.
        while self._failed and at_work:
            failed = self._failed.pop(0)
            self._tell_error(failed.id, failed.error or "")
        for step, (phase, elapsed) in at_work.items():
            if time.monotonic() - self._last_shown.get(step, time.monotonic()) >= QUIET_SECONDS:
                resource = self.resources.get(step)
                text = f"still {phase} after {format_duration(elapsed())}"
                self.note(step, f"{text}: {resource}" if resource else text)

    def step_ended(self, step: StepReport) -> None:
        status, _, (took, _), done = parts(status_row(step, self._action))
        line: list[Part] = [(f"[{step.id}] ", "dim"), status, f" in {took}" if took else ""]
        if step.status == "deferred" and step.applied:
            line[1:2] = [("phase 1 done", "green")]
        self.show([[*line, ": ", done] if done[0] else line])
        if step.error:
            self._failed.append(step)

    def refused_early(self, gate: GateResult) -> None:
        self._announce(f"The {gate.name} gate refuses this run. Planning goes on, to find any other.", "red")

    def stopping(self) -> None:
        text = "Stopping: each step finishes its operation. Ctrl-C again kills them, and may lose state."
        self._announce(text, "bold yellow")

    def _announce(self, text: str, style: str) -> None:
        self.show(list(paragraph(text, self.screen.width, style=style)))

    def planned(self, plan: Report) -> None:
        self._action = plan.action
        self.show_repeats()
        for step in plan.steps:
            self._planned[step.id] = set(map(_progress_key, filter(_is_counted, step.resources)))
        self.show(list(self._view.plan(plan)))

    def show_repeats(self) -> None:
        """Name the steps whose warnings were left out, because another had given the same one."""
        with self.screen.lock:
            for text, steps in self._warnings.items():
                first, *others = steps
                if others and text.startswith("warning: "):
                    start = textwrap.shorten(redact(text), _QUOTED_WARNING, placeholder="…")
                    said = f"{some(others, 20)} gave the same warning as {first}: {start.partition(' ')[2]}"
                    self.show(list(paragraph(said, self.screen.width, style="dim")))
                self._warnings[text] = {first: None}

    def show(self, lines: list[Line]) -> None:
        self.screen.show(lines)

    def confirm(self, question: str, answers: tuple[str, ...]) -> bool:
        with self._one_question, self.paused():
            return self._ask(question, answers) in answers

    def confirm_plan(self, plan: Report) -> bool:
        question, answers = question_about(plan)
        if "y" in answers and plan.action != "exec":
            question += " (d shows the details)"
        with self._one_question, self.paused():
            while True:
                self._asking_on.show(stakes(plan, self._asking_on.width))
                answer = self._ask(question, answers)
                if answer in answers or answer not in _DETAILS:
                    return answer in answers
                self._asking_on.show(self._view.details(plan))

    def _ask(self, question: str, answers: tuple[str, ...]) -> str | None:
        if not self.attended:
            return None
        # What was typed while the run planned answers no question: the plan hadn't been seen.
        with suppress(termios.error):
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
        self._asking_on.write(plain(question) + (" [y/N] " if "y" in answers else " "))
        answer = _read_answer()
        if answer is None:
            self._asking_on.write("\n")
        return answer.lower() if answer and "y" in answers else answer

    def close(self) -> None:
        """End the display once the run is over."""
        self.show_repeats()


def _is_counted(change: ResourceChange) -> bool:
    """Tell whether Pulumi is sure to report on a planned change. We make moves and restores ourselves."""
    may_not_exist = change.possible and change.op == "create"
    return change.type != STACK_TYPE and change.op not in ("move", "restore") and not may_not_exist


def _progress_key(change: ResourceChange) -> tuple[str, bool]:
    """Give the key that `resource_ended` will get. Pulumi calls an early delete that of an old copy too."""
    return change.urn, change.old_copy != (change.op == "delete" and change.delete_first)


def _read_answer() -> str | None:
    """Read a line, or None at an interrupt or the end of input. It polls, so that a signal can end it."""
    with suppress(OSError, ValueError):
        while not is_interrupted():
            if select.select([sys.stdin], [], [], 0.1)[0]:
                typed = os.read(sys.stdin.fileno(), 4096)
                return typed.decode(errors="replace").partition("\n")[0].strip() if typed else None
    return None
