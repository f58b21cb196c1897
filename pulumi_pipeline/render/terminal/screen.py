"""Writes lines to a stream: in colour at a terminal, and plain anywhere else."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from pulumi_pipeline.render.lines import Line, paragraph, parts, plain

if TYPE_CHECKING:
    from rich.console import Console


class Screen:
    """An output stream. A write that fails is dropped, so that a closed pipe never stops an apply."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream
        self.lock = threading.RLock()
        self.is_terminal = is_terminal(stream)
        # Why a write was dropped.
        self.error: OSError | ValueError | None = None

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        colours = None if os.environ.get("NO_COLOR") else "auto"
        return Console(file=self._stream, color_system=colours, markup=False, highlight=False, emoji=False)  # type: ignore[arg-type]

    @property
    def width(self) -> int | None:
        return self.console.width if self.is_terminal else None

    def show(self, lines: Iterable[Line]) -> None:
        if self.is_terminal:
            from rich.text import Text

            styled = [Text.assemble(*parts(line)) for line in lines]
            with self.lock, suppress(OSError, ValueError):
                if styled:
                    self.console.print(Text("\n").join(styled), soft_wrap=True)
        else:
            self.write("".join(f"{plain(line)}\n" for line in lines))

    def say(self, text: str, style: str = "") -> None:
        self.show(paragraph(text, self.width, style=style))

    def explain(self, text: str) -> None:
        """Print prose as `say` does, but keep each indented line whole, since it is meant to be copied."""
        for line in text.split("\n"):
            self.show([line] if line.startswith(" ") else paragraph(line, self.width))

    def warn(self, warnings: Iterable[str]) -> None:
        for warning in warnings:
            self.say(f"warning: {warning}", "yellow")

    def write(self, text: str) -> None:
        """Write text unchanged, such as a report or a CI system's own markers."""
        with self.lock:
            try:
                if self._stream:
                    self._stream.write(text)
                    self._stream.flush()
            except (OSError, ValueError) as error:
                self.error = error
                # Otherwise Python tries the same write again as it exits, and changes the exit code.
                with suppress(OSError, ValueError):
                    if self._stream:
                        os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


def is_terminal(stream: TextIO | None) -> bool:
    try:
        return stream is not None and stream.isatty()
    except ValueError:
        return False
