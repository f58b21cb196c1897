"""Shows a run at a terminal: under all that was printed, a live line for each step at work or waiting."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress

from rich.live import Live
from rich.text import Text

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, Part, parts, table
from pulumi_pipeline.render.terminal.progress import Progress
from pulumi_pipeline.render.terminal.report import ReportView
from pulumi_pipeline.render.terminal.screen import Screen

_MOST_WAITING = 8


class LiveProgress(Progress):
    def __init__(self, screen: Screen, view: ReportView) -> None:
        super().__init__(screen, view)
        self._waiting: Mapping[str, Collection[str]] = {}
        self._live: Live | None = None
        # What is printed while a question is open waits for the answer.
        self._held_back: list[Line] | None = None

    def phase(self, step: str, phase: str | None, elapsed: Callable[[], float]) -> None:
        with self.screen.lock:
            super().phase(step, phase, elapsed)
            self._start()

    def note(self, step: str, text: str) -> None:
        """Print nothing, since the live lines show how each step is getting on."""

    def still_running(self, waiting: Mapping[str, Collection[str]]) -> None:
        self._waiting = waiting
        super().still_running(waiting)

    def show(self, lines: list[Line]) -> None:
        with self.screen.lock:
            if self._held_back is None:
                self.screen.show(lines)
            else:
                self._held_back += lines

    @contextmanager
    def paused(self) -> Iterator[None]:
        with self.screen.lock:
            self.close()
            self._held_back = []
        try:
            yield
        finally:
            with self.screen.lock:
                lines, self._held_back = self._held_back, None
                self.screen.show(lines)
                self._start()

    def close(self) -> None:
        with self.screen.lock, suppress(OSError):
            live, self._live = self._live, None
            if live:
                live.stop()
        super().close()

    def _start(self) -> None:
        if self._live is None and self._held_back is None and self.at_work:
            self._live = Live(
                console=self.screen.console,
                get_renderable=self._draw,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            with suppress(OSError):
                self._live.start()

    def _draw(self) -> Text:
        at_work = self.at_work.copy()
        rows: list[list[Part]] = [
            [
                (step, "bold"),
                (f"{phase:10}", "cyan"),
                f"{format_duration(elapsed()):>5}",
                " ".join(filter(None, (self.fraction(step), self.resources.get(step)))),
            ]
            for step, (phase, elapsed) in sorted(at_work.items())
        ]
        # Those that are next come first.
        waiting = sorted(
            ((step, sorted(others)) for step, others in self._waiting.items() if step not in at_work),
            key=lambda pair: (not at_work.keys() >= set(pair[1]), pair[0]),
        )
        rows += [
            [(step, "dim"), (f"waits for {some(others, 3) or 'its turn'}", "dim")]
            for step, others in waiting[:_MOST_WAITING]
        ]
        if len(waiting) > _MOST_WAITING:
            rows.append([(f"and {len(waiting) - _MOST_WAITING:,} more wait", "dim")])
        lines = (Text.assemble(*parts(line)) for line in table(rows, "  "))
        return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)
