"""The `pulumi-pipeline` command: `[--root DIR] [--scopes-dir DIR] [SCOPE] VERB [STACK...] [flags]`."""

import argparse
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from pulumi_pipeline.commands.boundary import guarded
from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.options import SCOPES_DIR, Option, Options
from pulumi_pipeline.commands.registry import RESERVED_NAMES, VERBS, Verb, carry_out
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.repository.git import find_root

if TYPE_CHECKING:
    from pulumi_pipeline.workspace.pipeline import Pipeline

_PROGRAM = "pulumi-pipeline"
_SPELLINGS = {name: name for name in VERBS} | {"ls": "list"}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PipelineError(f"{message}.", f"See `{self.prog} --help`.")

    def refuse_any(self, unknown: list[str], options: Sequence[Option] = ()) -> None:
        if unknown:
            from pulumi_pipeline.commands.typos import no_such_argument

            raise no_such_argument(self.prog, unknown, options)


def main(arguments: Sequence[str] | None = None) -> int:
    return guarded(lambda: carry_out(_parse(list(sys.argv[1:] if arguments is None else arguments))))


def _parse(arguments: list[str]) -> Call:
    parser = _top_parser()
    leading, unknown = parser.parse_known_args(arguments)
    parser.refuse_any(unknown)
    if leading.version:
        from importlib.metadata import version

        print(_PROGRAM, version(_PROGRAM))
        raise SystemExit(0)
    scope, verb, rest = _split(leading.words)
    command = arguments[arguments.index("--") + 1 :] if verb.takes_command and "--" in arguments else []
    if command:
        # Some releases of argparse drop the `--`.
        rest = [word for word in rest[: -len(command)] if word != "--"]
    offered = verb.options_at("scope" if scope else "estate")
    parser = _verb_parser(verb, scope, offered)
    # With flags and words intermixed, argparse may take a file after `--` for a flag.
    end = rest.index("--") if verb.words == "FILE" and "--" in rest else len(rest)
    parsed, unknown = parser.parse_known_intermixed_args(rest[:end])
    parser.refuse_any(unknown, offered)
    given = vars(parsed)
    given["command"] = command
    words = (*given.pop("words", ()), *rest[end + 1 :])
    if verb.words == "STACK":
        given["stack"], words = [*(given["stack"] or ()), *words], ()
    start = Path(given.pop("root") or leading.root or ".")
    if not start.is_dir():
        raise PipelineError(f"--root {start} is not a folder.", "Give the top of the repository.")
    root = find_root(start) or start.resolve()
    options = Options(**given | {"scopes_dir": given["scopes_dir"] or leading.scopes_dir})

    def load() -> "Pipeline":
        from pulumi_pipeline.commands.invoke.tasks_file import load_pipeline
        from pulumi_pipeline.workspace.config.file import check_config_is_at_root

        check_config_is_at_root(root, start.resolve())
        return load_pipeline(root, options.scopes_dir)

    return Call(verb.name, root, options, load, scope, words)


def _split(words: list[str]) -> tuple[str | None, Verb, list[str]]:
    """Split a command line into its scope, its verb and the rest.

    If the second word is a verb the first is a scope, so that a scope called `list` stays reachable.
    """
    if not words:
        raise PipelineError("No command was given.", f"See `{_PROGRAM} --help`.")
    first, second = words[0], words[1] if len(words) > 1 else ""
    if first == "help" and second in _SPELLINGS and len(words) == 2:
        return None, VERBS[_SPELLINGS[second]], ["--help"]
    takes_files = first in VERBS and VERBS[first].words == "FILE" and Path(second).is_file()
    verb = VERBS.get(_SPELLINGS.get(second, ""))
    # In `deploy ci`, the second word is a stack: no scope has that task.
    # So is a verb's name that stacks are free to have, as in `deploy install`.
    # But scopes are free to have such a name too, so in `install status` the first word is one.
    may_be_scope = first in VERBS and first not in RESERVED_NAMES
    is_scope = verb and verb.name in RESERVED_NAMES and (verb.is_at("scope") or may_be_scope)
    is_stack = first in _SPELLINGS and not is_scope
    if verb and not takes_files and not is_stack:
        if verb.words != "STACK":
            raise PipelineError(f"{second} takes no scope.", f"Run `{_PROGRAM} {second}`.")
        return first.rstrip("/"), verb, words[2:]
    if first in _SPELLINGS:
        return None, VERBS[_SPELLINGS[first]], words[1:]
    if first == "help" or second in ("-h", "--help"):
        _top_parser().parse_args(["--help"])
    from pulumi_pipeline.commands.typos import no_such_command

    raise no_such_command(words)


def _add_places(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--root", metavar="DIR", help="The repository. Default: the one that you are in.")
    parser.add_argument(SCOPES_DIR.flag, metavar=SCOPES_DIR.value, help=SCOPES_DIR.help)


def _top_parser() -> _Parser:
    verbs = "\n".join(
        textwrap.fill(f"  {verb.name:17}{verb.help.format(what='steps')}", 79, subsequent_indent=" " * 19)
        for verb in VERBS.values()
    )
    parser = _Parser(
        prog=_PROGRAM,
        usage=f"%(prog)s [--root DIR] [--scopes-dir DIR]\n{'':23}[SCOPE] VERB [STACK...] [flags]",
        description="Preview and apply a repository's Pulumi stacks in order, behind gates.",
        epilog=f"verbs:\n{verbs}\n\n`{_PROGRAM} VERB --help` lists a verb's flags.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    _add_places(parser)
    parser.add_argument("--version", action="store_true", help="Print the version.")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _verb_parser(verb: Verb, scope: str | None, options: Sequence[Option]) -> _Parser:
    parser = _Parser(
        prog=" ".join(filter(None, (_PROGRAM, scope, verb.name))),
        usage=f"%(prog)s {f'[{verb.words}...] ' if verb.words else ''}[flags]"
        + (" -- COMMAND..." if verb.takes_command else ""),
        description=verb.help.format(what=f"the steps of {scope}" if scope else "steps").replace("%", "%%"),
        allow_abbrev=False,
    )
    if verb.words:
        parser.add_argument("words", nargs="*", metavar=verb.words, help=argparse.SUPPRESS)
    for option in options:
        flags = [option.flag, f"-{option.short}"] if option.short else [option.flag]
        if option.kind == "switch":
            parser.add_argument(*flags, dest=option.name, action="store_true", help=option.help)
        else:
            action = "append" if option.kind == "many" else "store"
            parser.add_argument(
                *flags, dest=option.name, action=action, metavar=option.value, help=option.help
            )
    _add_places(parser)
    return parser
