"""Pulumi's property paths, such as `spec.ports[0]` and `tags["a.b"]`."""

import json
import re
from typing import Any

Path = tuple[str | int, ...]

# Stands for a value that isn't there, which `None` can't: null is a value.
ABSENT: Any = type("Absent", (), {"__repr__": lambda self: "ABSENT"})()

_PART = re.compile(r'\[(\d+)\]|\["((?:[^"\\]|\\.)*)"\]|\[(\*)\]|([^.\[\]]+)')
_PLAIN_KEY = re.compile(r"[\w$:/@-]+")


def parse_path(text: str) -> Path:
    return tuple(
        int(index) if index else quoted.replace('\\"', '"') or star or key
        for index, quoted, star, key in _PART.findall(text)
    ) or (text,)


def path_text(path: Path) -> str:
    return "".join(map(_part_text, path)).removeprefix(".")


def _part_text(part: str | int) -> str:
    if isinstance(part, str) and _PLAIN_KEY.fullmatch(part):
        return f".{part}"
    return f"[{json.dumps(part, ensure_ascii=False)}]"


def child(value: Any, part: str | int) -> Any:
    """Return the item of a dict or a list, or `ABSENT` if there is none."""
    if isinstance(value, dict):
        return value.get(part, ABSENT)
    if isinstance(value, list) and isinstance(part, int) and part < len(value):
        return value[part]
    return ABSENT


def with_path_from(source: Any, target: Any, path: Path) -> Any:
    """Return `target`, with what `source` has at this path put in its place. A `*` is every key or index."""
    if not path:
        return source
    part, rest = path[0], path[1:]
    if isinstance(source, list) and isinstance(target, list):
        if part == "*" and not rest:
            return source
        return [
            with_path_from(source[at], item, rest) if part in (at, "*") and at < len(source) else item
            for at, item in enumerate(target)
        ]
    sides: list[Any] = [{} if side is None or side is ABSENT else side for side in (source, target)]
    if not all(isinstance(side, dict) for side in sides):
        return target
    old, new = sides
    taken = {
        key: with_path_from(child(old, key), child(new, key), rest) for key in old | new if part in (key, "*")
    }
    merged = {key: item for key, item in (new | taken).items() if item is not ABSENT}
    # A map that only held what was taken out is as `source` had it: unset, null or empty.
    return merged or (target if old else source)
