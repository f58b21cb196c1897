"""How to take a value out of a Pulumi program or config, the Pulumi way."""

import os
import shlex
from bisect import bisect_right
from collections.abc import Sequence
from itertools import takewhile

from pulumi_pipeline.leaks.detectors.pulumi_config import PROJECT_FILE, STACK_FILE, config_entries
from pulumi_pipeline.leaks.randomness import looks_random
from pulumi_pipeline.leaks.text import compiled

_NODE = ("@pulumi/", 'new pulumi.Config().requireSecret("{}")')
# By a file's ending: what shows that it is a Pulumi program, and how that reads a secret.
_LANGUAGES = {
    **dict.fromkeys((".ts", ".js", ".mjs", ".cjs", ".mts"), _NODE),
    ".py": (r"(?:import|from) pulumi", 'pulumi.Config().require_secret("{}")'),
    ".go": (r"github\.com/pulumi/", 'config.RequireSecret(ctx, "{}")'),
    ".cs": (r"using Pulumi", 'new Config().RequireSecret("{}")'),
    ".fs": (r"open Pulumi", 'Config().RequireSecret("{}")'),
    ".java": (r"com\.pulumi", 'ctx.config().requireSecret("{}")'),
}
_SET = "pulumi config set --secret"
_NAME = r"""(?<![\w-])([A-Za-z_][\w-]{0,63})["']?(?:: str(?:ing)?)? ?(?::=|[:=])(?![/:])"""

Place = tuple[int, int]  # a line and a column, from 1


def may_be_pulumi(path: str) -> bool:
    return os.path.splitext(path)[1] in _LANGUAGES or os.path.basename(path).startswith("Pulumi.")


def fixes_for(path: str, content: str, places: Sequence[Place]) -> dict[Place, str]:
    """Return the fix for the finding at each place. A file that isn't Pulumi's has no fixes."""
    folder = os.path.dirname(path)
    cwd = f" --cwd {shlex.quote(folder)}" if folder else ""
    sign, read = _LANGUAGES.get(os.path.splitext(path)[1], ("", ""))
    if stack := compiled(STACK_FILE).search(path):
        flags = f" --stack {shlex.quote(stack[1])}{cwd}"
        fixes = [f"Encrypt it: {_SET} {key or 'KEY'}{flags}" for key in _keys(content, places, False)]
    elif compiled(PROJECT_FILE).search(path):
        fixes = [
            f"Remove the value, and for each stack run: {_SET} {key}{cwd}"
            if key
            else f"Use ${{{name}}}, declare it in config with `secret: true`, and run: {_SET} {name}{cwd}"
            for key, name in zip(_keys(content, places, True), _names(content, places), strict=True)
        ]
    elif sign and compiled(sign).search(content):
        fixes = [f"Use {read.format(name)}, and run: {_SET} {name}" for name in _names(content, places)]
    else:
        return {}
    return dict(zip(places, fixes, strict=True))


def _keys(content: str, places: Sequence[Place], is_project: bool) -> list[str | None]:
    """Return the config key at each place, as `pulumi config set` takes it."""
    last = max(places)
    entries = list(takewhile(lambda entry: entry.start <= last, config_entries(content, is_project)))
    keys: list[str | None] = []
    for place in places:
        at = bisect_right(entries, place, key=lambda entry: entry.start) - 1
        keys.append(_argument(entries[at].key) if at >= 0 and place < entries[at].end else None)
    return keys


def _argument(key: tuple[str | int, ...]) -> str:
    if len(key) == 1:
        return shlex.quote(str(key[0]))
    namespace, colon, name = str(key[0]).rpartition(":")
    path = "".join(map(_step, (name, *key[1:]))).removeprefix(".")
    return f"--path {shlex.quote(namespace + colon + path)}"


def _step(part: str | int) -> str:
    if isinstance(part, int):
        return f"[{part}]"
    return f".{part}" if compiled(r"[\w-]+").fullmatch(part) else '["{}"]'.format(part.replace('"', '\\"'))


def _names(content: str, places: Sequence[Place]) -> list[str]:
    """Suggest a config key for each place, from the name that its line assigns to."""
    lines, names = content.split("\n"), []
    for line, column in places:
        before = lines[line - 1][max(column - 200, 0) : column - 1] if line <= len(lines) else ""
        name = next(reversed(compiled(_NAME).findall(before)), "")
        words = compiled(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])").findall(name)
        if not words or looks_random(name):
            words = ["my", "secret"]
        names.append(words[0].lower() + "".join(map(str.capitalize, words[1:])))
    return names
