"""One verb, at one level, as an Invoke task."""

import sys
from collections.abc import Callable
from itertools import pairwise, takewhile
from typing import Any, Self

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from pulumi_pipeline.commands.options import DRY, Option, Options
from pulumi_pipeline.commands.registry import Level, Verb
from pulumi_pipeline.model.ids import scope_of, stack_of

# Takes the verb, its options and the scope, and gives the exit code.
CarryOut = Callable[[str, Options, str | None], int]


class VerbTask(Task[Callable[..., None]]):
    """An Invoke task that runs one verb for the scope or step at `path`.

    A task that is only listed needs no `flags`, which are most of its cost.
    """

    def __init__(
        self, verb: Verb, level: Level, path: str, carry_out: CarryOut, *, flags: bool = True
    ) -> None:
        # `--dry` is Invoke's own flag.
        self._options = [option for option in verb.options_at(level) if option != DRY] if flags else []

        def body(context: Context, **given: Any) -> None:
            given |= {option.name: "" for option in self._options if _lacks_value(option)}
            given["dry"] = DRY in verb.options and bool(context.config.run.dry)
            if verb.takes_command and "--" in sys.argv:
                # Invoke's own `remainder` is one string, which has lost its quoting.
                given["command"] = sys.argv[sys.argv.index("--") + 1 :]
            if level == "step":
                given["stack"] = [stack_of(path)]
            scope = {"estate": None, "scope": path, "step": scope_of(path)}[level]
            code = carry_out(verb.name, Options(**given), scope)
            if code:
                raise Exit(code=code)

        # In a list, the task's name gives the path.
        scope, step = (f"the steps of {path}", path) if flags else ("its steps", "this step")
        what = {"estate": "steps", "scope": scope, "step": step}[level]
        body.__doc__ = verb.help.format(what=what)
        # Invoke runs only one of two tasks that have the same name and code.
        super().__init__(body, name=f"{level} {path} {verb.name}", positional=(), auto_shortflags=False)

    def __deepcopy__(self, memo: object) -> Self:
        """Return this task itself, to save time: Invoke copies every task as it loads `tasks.py`."""
        return self

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        return [
            Argument(
                names=(option.flag[2:], *option.short),
                kind={"switch": bool, "one": str, "many": list}[option.kind],
                default=False if option.kind == "switch" else None,
                # Invoke shows no placeholder for the value of a repeatable flag.
                help=f"{option.value}: {option.help}" if option.kind == "many" else option.help,
                attr_name=option.name if "_" in option.name else None,
            )
            for option in self._options
        ]


def _lacks_value(option: Option) -> bool:
    """Say whether a repeatable flag was typed with no value.

    Invoke ignores a bare `--stack`, which would widen the selection.
    """
    pairs = pairwise([*takewhile(lambda word: word != "--", sys.argv[1:]), "--"])
    return option.kind == "many" and any(word == option.flag and after[:1] == "-" for word, after in pairs)
