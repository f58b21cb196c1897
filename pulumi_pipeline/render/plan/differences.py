"""Compares a report's old and new values down to their leaves."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pulumi_pipeline.model.property_paths import ABSENT, Path, child, parse_path, path_text
from pulumi_pipeline.model.redaction import SECRET, redact, url_credentials
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import SHOWN_UNKNOWN, map_leaves
from pulumi_pipeline.model.wording import quoted
from pulumi_pipeline.render.plan.embedded import Bare, as_data, comments, is_json
from pulumi_pipeline.render.plan.hunks import LONG_LINE, HunkLine, hunks
from pulumi_pipeline.render.plan.list_items import align, fingerprint, name_of, own_keys

_LONGEST_INLINE = 60
_WORD = re.compile(r"[^\W_]+|[/_]")


class Place(NamedTuple):
    path: Path
    # How much of the path leads to the innermost item of a list, and that item's name.
    item_length: int = 0
    item_name: str = ""
    # The item itself is added or removed.
    item_is_whole: bool = False

    def at(self, part: str | int, value: Any = None) -> "Place":
        path = (*self.path, part)
        if isinstance(part, int) and isinstance(value, dict):
            # An item with no name is known by the one that it is in.
            return Place(path, len(path), _masked(name_of(value))[:_LONGEST_INLINE] or self.item_name)
        return self._replace(path=path)


class Difference(NamedTuple):
    """One leaf that is added (+), removed (-) or changed (~). Its texts hold no secret."""

    sign: str
    place: Place
    old: str = ""
    new: str = ""
    lines: tuple[HunkLine, ...] = ()
    remark: str = ""
    # It is of a resource option, such as `protect`, and not of a property.
    is_option: bool = False

    @property
    def shape(self) -> Path:
        """The path without its list indexes."""
        return tuple(part for part in self.place.path if isinstance(part, str))


def differences_of(change: ResourceChange) -> list[Difference]:
    """List each option and leaf that a change alters. Those that force a replace come first."""
    found = [
        _of_option(name, child(change.options_before, name), new) for name, new in change.options.items()
    ]
    options = len(found)
    forcing_first = sorted(change.properties, key=lambda name: name not in change.forced_by)
    for name in dict.fromkeys((*forcing_first, *change.before)):
        found += compare(child(change.before, name), child(change.values, name), Place((name,)))
    seen = {each.place.path for each in found[options:]}
    found += (
        Difference("~", Place(path), SECRET, SECRET)
        for path in map(parse_path, change.changed_secrets)
        if change.before and not any(path[:length] in seen for length in range(1, len(path) + 1))
    )
    # A provider may also name a nested path, whose value is under the property that it starts with.
    explained = {each.place.path[0] for each in found}
    return found + [
        unexplained(name, child(change.values, name))
        for name in change.properties
        if name not in explained and parse_path(name)[0] not in explained
    ]


class GeneratedNames:
    """Finds a step's generated names in values. There may be thousands, so they are looked up by length."""

    def __init__(self, changes: Iterable[ResourceChange]) -> None:
        self._names = {text for change in changes for text in change.autonamed.values()}
        self._lengths = set(map(len, self._names))

    def marked(self, difference: Difference) -> Difference:
        """Add a remark if the new value holds a generated name, since an apply may generate another."""
        texts = (difference.new, *(line for _, line in difference.lines))
        if not any(map(self._is_in, texts)):
            return difference
        remark = "generated" if difference.new[1:-1] in self._names else "holds a generated name"
        return difference._replace(remark=", ".join(filter(None, (difference.remark, remark))))

    def _is_in(self, text: str) -> bool:
        starts = (found.start() for found in _WORD.finditer(text)) if self._names else ()
        return any(text[at : at + length] in self._names for at in starts for length in self._lengths)


def _of_option(name: str, old: Any, new: Any) -> Difference:
    added = Difference("+", Place((name,)), new=text_of(new), remark="resource option", is_option=True)
    if old is ABSENT:
        return added
    risk = "; it can now be deleted" if name in ("protect", "retainOnDelete") and not new else ""
    return added._replace(sign="~", old=text_of(old), remark=added.remark + risk)


def unexplained(name: str, value: Any) -> Difference:
    """Describe a property that changes, though its old and new values look alike."""
    if value == SECRET:
        return Difference("~", Place((name,)), SECRET, SECRET)
    hidden = value is not ABSENT and SECRET in text_of(value)
    remark = "a secret in it changes" if hidden else "Pulumi doesn't say how it changes"
    return Difference("~", Place((name,)), remark=remark)


def compare(old: Any, new: Any, place: Place) -> Iterator[Difference]:
    if old is ABSENT or new is ABSENT:
        yield from _whole("-", old, place)
        yield from _whole("+", new, place)
    elif isinstance(old, dict) and isinstance(new, dict):
        for key in own_keys(new | old):
            yield from compare(child(old, key), child(new, key), place.at(key))
    elif isinstance(old, list) and isinstance(new, list):
        yield from _lists(old, new, place)
    elif type(old) is type(new) is str:
        yield from _texts(old, new, place)
    elif fingerprint(old) != fingerprint(new):
        yield from _swapped(old, new, place)


def _swapped(old: Any, new: Any, place: Place) -> Iterator[Difference]:
    if _is_leaf(old) and _is_leaf(new):
        remark = "no longer a secret" if old == SECRET and new not in (SECRET, SHOWN_UNKNOWN) else ""
        yield Difference("~", place, text_of(old), text_of(new), remark=remark)
    elif new == SHOWN_UNKNOWN:
        # All of the old value may well stay.
        yield Difference("~", place, f"{text_of(old)[:_LONGEST_INLINE]}…", SHOWN_UNKNOWN)
    else:
        yield from _whole("-", old, place)
        yield from _whole("+", new, place)


def _texts(old: str, new: str, place: Place) -> Iterator[Difference]:
    if old == new:
        return
    hidden = url_credentials(old), url_credentials(new)
    # First, since a secret that has been cut up or unescaped would no longer be known for one.
    old, new = _masked(old), _masked(new)
    if old == new:
        yield unexplained("", new)._replace(place=place)
        return
    if all(hidden) and hidden[0] != hidden[1]:
        yield Difference("~", place, remark="a masked part of a URL in it changes too")
    old_data, new_data = as_data(old), as_data(new)
    if old_data is not None and new_data is not None and comments(old) == comments(new):
        found = list(compare(old_data, new_data, place))
        if found or (is_json(old) and is_json(new)):
            yield from found or [Difference("~", place, remark="the same JSON, laid out differently")]
            return
    is_long = "\n" in old + new or min(len(old), len(new)) > LONG_LINE
    if is_long and not {old, new} & {SECRET, SHOWN_UNKNOWN}:
        yield Difference("~", place, lines=tuple(hunks(old, new)))
    else:
        yield from _swapped(old, new, place)


def _masked(text: str) -> str:
    """Mask the secrets in a text. JSON and YAML are parsed too, since they escape a secret's characters."""
    text = redact(text)
    data = as_data(text)
    clean = map_leaves(data, lambda leaf: _masked(leaf) if type(leaf) is str else leaf)
    return text if clean == data else fingerprint(clean)


def _whole(sign: str, value: Any, place: Place) -> Iterator[Difference]:
    """Yield each leaf of a value that is added or removed."""
    if value is ABSENT:
        return
    if place.item_length == len(place.path):
        place = place._replace(item_is_whole=True)
    if type(value) is str:
        value = _masked(value)
        if is_json(value) and len(value) > _LONGEST_INLINE:
            value = as_data(value) or value
    keys = own_keys(value) if isinstance(value, dict) else []
    if keys and not (place.item_length == len(place.path) and _is_leaf(value)):
        for key in keys:
            yield from _whole(sign, value[key], place.at(key))
    elif isinstance(value, list) and not _is_leaf(value):
        for index, item in enumerate(value):
            yield from _whole(sign, item, place.at(index, item))
    elif isinstance(value, str) and "\n" in value.rstrip("\n"):
        yield Difference(sign, place, lines=tuple((sign, line) for line in value.rstrip("\n").split("\n")))
    elif sign == "+":
        yield Difference(sign, place, new=text_of(value))
    else:
        yield Difference(sign, place, old=text_of(value))


def _lists(old: list[Any], new: list[Any], place: Place) -> Iterator[Difference]:
    alignment = align(old, new)
    for at in alignment.removed:
        yield from _whole("-", old[at], place.at(at, old[at]))
    for at, was in alignment.origins.items():
        here = place.at(at, new[at])
        is_kept = was is not None and isinstance(old[was], dict) and isinstance(new[at], dict)
        # A statement's name doesn't say whether it allows or denies, or on what.
        if was is not None and is_kept and (not name_of(new[at]) or "Sid" in new[at]):
            names = (here.item_name[:_LONGEST_INLINE], _what_stays(old[was], new[at]))
            here = here._replace(item_name="; ".join(filter(None, names)))
        if at in alignment.moved:
            value = text_of(new[at]) if _is_leaf(new[at]) else ""
            yield Difference("~", here, new=value, remark=f"moved from [{was}]")
        yield from compare(ABSENT if was is None else old[was], new[at], here)


def _what_stays(old: dict[str, Any], new: dict[str, Any]) -> str:
    """Describe a list's item by its unchanged values, which identify one with no name, such as a rule."""
    kept = {
        key: item for key, item in new.items() if child(old, key) == item and _is_leaf(item) and key != "Sid"
    }
    text = text_of(kept)[1:-1]
    return text if len(text) <= _LONGEST_INLINE else f"{text[:_LONGEST_INLINE]}…"


def _is_leaf(value: Any) -> bool:
    """Tell whether a value is shown in one piece: it is a scalar, or a few short ones."""
    if not isinstance(value, dict | list):
        return not (isinstance(value, str) and "\n" in value.rstrip("\n"))
    items = [value[key] for key in own_keys(value)] if isinstance(value, dict) else value
    return not any(isinstance(item, dict | list) for item in items) and len(text_of(value)) <= _LONGEST_INLINE


def text_of(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{path_text((key,))}: {text_of(value[key])}" for key in own_keys(value))
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(map(text_of, value))}]"
    if isinstance(value, Bare) or value in (SECRET, SHOWN_UNKNOWN):
        return redact(value)
    return quoted(_masked(value) if isinstance(value, str) else value)
