"""Recognises one change in differences with different values, such as one release of several images."""

import re
from collections.abc import Hashable
from itertools import takewhile

from pulumi_pipeline.render.plan.differences import Difference

OWN_NAME = "<name>"


def edit_of(difference: Difference) -> Hashable:
    """Reduce a difference to a key for comparing. Of a text, only the words that change are kept."""
    if not (difference.old.startswith('"') and difference.new.startswith('"')):
        return difference.sign, difference.old, difference.new, difference.lines
    old, new = re.findall(r"\w+|\W", difference.old), re.findall(r"\w+|\W", difference.new)
    start = _shared(old, new)
    old, new = old[start:][::-1], new[start:][::-1]
    end = _shared(old, new)
    return difference.sign, tuple(old[end:]), tuple(new[end:])


def _shared(old: list[str], new: list[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))))


def without_own_name(difference: Difference, name: str) -> Difference:
    """Put `<name>` for the resource's name, where both the old and new text hold it or it names an item."""
    word = re.compile(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])")
    texts = (difference.old, difference.new)
    if all(text.startswith('"') and word.search(text) and OWN_NAME not in text for text in texts):
        difference = difference._replace(old=word.sub(OWN_NAME, texts[0]), new=word.sub(OWN_NAME, texts[1]))
    if difference.place.item_name == name:
        difference = difference._replace(place=difference.place._replace(item_name=OWN_NAME))
    return difference
