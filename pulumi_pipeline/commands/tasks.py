"""One verb, at one level, as an Invoke task."""

import sys
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from invoke.context import Context
from invoke.exceptions import Exit
from invoke.parser.argument import Argument
from invoke.tasks import Task

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.options import DRY, Option, Options
from pulumi_pipeline.commands.verbs import Level, Verb, carry_out
from pulumi_pipeline.model.ids import scope_of, stack_of


class VerbTask(Task[Callable[..., None]]):
    """`path` is the scope or step that the task is for. `template` says where the estate is."""

    def __init__(self, verb: Verb, level: Level, path: str, template: Callable[[str], Call]) -> None:
        # `--dry` is Invoke's own flag.
        self._options = [option for option in verb.options_at(level) if option != DRY]

        def body(context: Context, **given: Any) -> None:
            given |= {option.name: "" for option in self._options if _lacks_value(option)}
            given["dry"] = DRY in verb.options and bool(context.config.run.dry)
            if level == "step":
                given["stack"] = [stack_of(path)]
            scope = {"estate": None, "scope": path, "step": scope_of(path)}[level]
            code = carry_out(template(verb.name)._replace(options=Options(**given), scope=scope))
            if code:
                raise Exit(code=code)

        what = {"estate": "steps", "scope": f"steps of {path}", "step": path}[level]
        body.__doc__ = verb.help.format(what=what)
        # Invoke runs only one of two tasks that have the same name and code.
        super().__init__(body, name=f"{level} {path} {verb.name}", positional=(), auto_shortflags=False)

    def get_arguments(self, ignore_unknown_help: bool | None = None) -> list[Argument]:
        return [
            Argument(
                names=(option.flag[2:], *option.short),
                kind={"switch": bool, "one": str, "many": list}[option.kind],
                default=False if option.kind == "switch" else None,
                help=option.help,
                attr_name=option.name if "_" in option.name else None,
            )
            for option in self._options
        ]


def _lacks_value(option: Option) -> bool:
    """Invoke takes a bare `--stack` for none at all, which would widen the selection."""
    pairs = pairwise([*sys.argv[1:], "--"])
    return option.kind == "many" and any(word == option.flag and after[:1] == "-" for word, after in pairs)
