"""One use of a verb, whichever way it came in."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pulumi_pipeline.commands.options import Options

if TYPE_CHECKING:
    from pulumi_pipeline.workspace.pipeline import Pipeline


class Call(NamedTuple):
    verb: str
    root: Path
    options: Options
    # Discovers the estate. Verbs that need none never call it.
    load: "Callable[[], Pipeline]"
    # None at the estate's level.
    scope: str | None = None
    # File names, for the verbs that take them.
    words: tuple[str, ...] = ()
