"""Small pieces of the sentences that several layers write."""

import json
import re
import shlex
from collections.abc import Iterable

from pulumi_pipeline.model.ids import literal_pattern


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some(names: Iterable[str], most: int = 5) -> str:
    """List the first few names, as in `a, b, c and 7 more`."""
    listed = list(names)
    more = f" and {len(listed) - most:,} more" if len(listed) > most else ""
    return ", ".join(listed[:most]) + more


def quoted(value: object) -> str:
    """Write a value as JSON, which YAML and most languages read too, so that any name stays plain text."""
    return json.dumps(value, ensure_ascii=False)


def natural(name: str) -> list[tuple[int, str]]:
    """Return a sort key that puts `node-2` before `node-10`."""
    pieces = re.split("([0-9]+)", name)
    return [
        (len(piece.lstrip("0")), piece.lstrip("0")) if at % 2 else (0, piece)
        for at, piece in enumerate(pieces)
    ]


def command(verb: str, steps: Iterable[str], *flags: str, sandbox: str | None = None) -> str:
    """Write a command line for these steps, in the form that needs no `tasks.py`.

    A copy has its base's id, so advice about one must name its `sandbox`, or it would act on the base.
    """
    selectors = [word for step in steps for word in ("--step", literal_pattern(step))]
    return shlex.join(
        ["pulumi-pipeline", verb, *selectors, *flags, *(("--sandbox", sandbox) if sandbox else ())]
    )
