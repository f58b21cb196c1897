"""Shows a run as it goes: plain lines, each under its step's name. It also asks the person."""

import os
import select
import sys
import termios
import threading
from collections.abc import Callable
from contextlib import suppress

from pulumi_pipeline.model.interrupt import is_interrupted
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.report import GateResult, Report, StepReport
from pulumi_pipeline.render.lines import Line, paragraph, parts, plain
from pulumi_pipeline.render.report import ReportView, status_row
from pulumi_pipeline.render.screen import Screen, is_terminal


class Progress(Listener):
    def __init__(self, screen: Screen, view: ReportView) -> None:
        self.screen = screen
        self._view = view
        self._action = ""
        self._last_phase: dict[str, str] = {}
        self._one_question = threading.Lock()
        self._asking_on = screen if screen.is_terminal else Screen(sys.stderr)
        # Some CI systems give a job a terminal, with nobody at it.
        self.attended = (
            is_terminal(sys.stdin) and self._asking_on.is_terminal and os.environ.get("CI") != "true"
        )

    def phase(self, step: str, phase: str | None, elapsed: Callable[[], float]) -> None:
        if phase and phase != "checking" and self._last_phase.get(step) != phase:
            self._last_phase[step] = phase
            self.say(step, phase)

    def say(self, step: str, text: str) -> None:
        self.show([[(f"[{step}] ", "dim"), line.removesuffix("\r")] for line in text.split("\n")])

    def step_ended(self, step: StepReport) -> None:
        status, _, time, done = parts(status_row(step, self._action))
        self.show(
            [[(f"[{step.id}] ", "dim"), status, f" in {time[0]}" * bool(time[0]), ": " * bool(done[0]), done]]
        )

    def refused_early(self, gate: GateResult) -> None:
        self._announce(f"The {gate.name} gate refuses this run. Planning goes on, to find any other.", "red")

    def stopping(self) -> None:
        text = "Stopping: each step finishes its operation. Ctrl-C again kills them, and may lose state."
        self._announce(text, "bold yellow")

    def _announce(self, text: str, style: str) -> None:
        self.show(list(paragraph(text, self.screen.width, style=style)))

    def planned(self, plan: Report) -> None:
        self._action = plan.action
        self.show(list(self._view.plan(plan)))

    def show(self, lines: list[Line]) -> None:
        self.screen.show(lines)

    def confirm(self, question: str, answers: tuple[str, ...]) -> bool:
        if not self.attended:
            return False
        with self._one_question, self.paused():
            # What was typed while the run planned answers no question: the plan hadn't been seen.
            with suppress(termios.error):
                termios.tcflush(sys.stdin, termios.TCIFLUSH)
            self._asking_on.write(plain(question) + (" [y/N] " if "y" in answers else " "))
            answer = _read_answer()
            if answer is None:
                self._asking_on.write("\n")
            return answer is not None and (answer.lower() if "y" in answers else answer) in answers

    def close(self) -> None:
        """The run is over."""


def _read_answer() -> str | None:
    """None at an interrupt or the end of input. A blocking read would sit through a signal."""
    with suppress(OSError, ValueError):
        while not is_interrupted():
            if select.select([sys.stdin], [], [], 0.1)[0]:
                typed = os.read(sys.stdin.fileno(), 4096)
                return typed.decode(errors="replace").partition("\n")[0].strip() if typed else None
    return None
