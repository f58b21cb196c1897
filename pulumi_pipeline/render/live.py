"""Shows a run at a terminal: under all that was printed, a live line for each step at work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.live import Live
from rich.text import Text

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.render.lines import Line, parts, table
from pulumi_pipeline.render.progress import Progress
from pulumi_pipeline.render.report import ReportView
from pulumi_pipeline.render.screen import Screen


class LiveProgress(Progress):
    def __init__(self, screen: Screen, view: ReportView) -> None:
        super().__init__(screen, view)
        self._phases: dict[str, tuple[str, Callable[[], float]]] = {}
        self._resources: dict[str, str] = {}
        self._live: Live | None = None
        # What is printed while a question is open waits for the answer.
        self._held_back: list[Line] | None = None

    def phase(self, step: str, phase: str | None, elapsed: Callable[[], float]) -> None:
        with self.screen.lock:
            if phase:
                self._phases[step] = (phase, elapsed)
                self._start()
            else:
                self._phases.pop(step, None)

    def working_on(self, step: str, resource: str) -> None:
        self._resources[step] = resource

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

    def _start(self) -> None:
        if self._live is None and self._held_back is None and self._phases:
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
        rows = [
            [
                (step, "bold"),
                (f"{phase:10}", "cyan"),
                f"{format_duration(elapsed()):>5}",
                self._resources.get(step, ""),
            ]
            for step, (phase, elapsed) in sorted(self._phases.copy().items())
        ]
        lines = (Text.assemble(*parts(line)) for line in table(rows, "  "))  # type: ignore[arg-type]
        return Text("\n", no_wrap=True, overflow="ellipsis").join(lines)
