"""Keeps `inv --list` readable when names are long, or many."""

from collections.abc import Sequence

from invoke.program import Program
from invoke.terminals import pty_size

from pulumi_pipeline.render.lines import wrap

_LEAST_HELP_WIDTH = 36


def allow_long_names(footer: str = "") -> None:
    """Patch Invoke's task list to cope with long names, and to end with `footer`.

    Invoke gives the help only the width that the longest name leaves, and has no hook for this.
    """

    def print_columns(self: Program, tuples: Sequence[tuple[str, str | None]]) -> None:
        _print_columns(tuples)
        print("\n".join(wrap(footer, 79)))

    Program.print_columns = print_columns  # type: ignore[method-assign]


def _print_columns(tuples: Sequence[tuple[str, str | None]]) -> None:
    """Print names beside their help. A name too long for its column gets a line of its own."""
    width = max(pty_size()[0] - 1, _LEAST_HELP_WIDTH + 20)
    specs = [f"  {name}   " for name, _ in tuples]
    column = max((len(spec) for spec in specs if len(spec) <= width - _LEAST_HELP_WIDTH), default=6)
    lines = []
    for spec, (_, text) in zip(specs, tuples, strict=True):
        pieces = wrap(text or "", width - column)
        first = pieces.pop(0) if pieces and len(spec) <= column else ""
        lines += [f"{spec:{column}}{first}".rstrip(), *(" " * column + piece for piece in pieces)]
    print("\n".join(lines))
