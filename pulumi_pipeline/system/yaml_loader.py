"""The one YAML loader: PyYAML's, with limits on depth and size, and errors that name the line and the fix."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

import yaml
from yaml.composer import Composer

from pulumi_pipeline.model.errors import PipelineError

MAX_DEPTH = 100
# A file that we write ourselves, such as a golden, may hold this many values.
MAX_GENERATED_VALUES = 1_000_000
# Long text counts as several values, or aliases of it could expand without limit.
_CHARACTERS_A_VALUE = 64
_NULLS = {"", "~", "null", "Null", "NULL"}

# Takes a scalar's text, whether it was quoted or tagged, and how many collections enclose it.
ReadScalar = Callable[[str, bool, int], Any]


class Composed(NamedTuple):
    documents: list[yaml.Node]
    # The line where the first document that wasn't read starts.
    unread_line: int | None
    has_anchors_or_tags: bool


class _Loader(Composer, yaml.CSafeLoader):
    """Composes nodes in Python, where they can be counted, from the events of libyaml's parser."""

    def __init__(self, content: bytes | str, label: str, most: int) -> None:
        yaml.CSafeLoader.__init__(self, content)
        Composer.__init__(self)
        self.has_anchors_or_tags = False
        self._label, self._most = label, most
        self._values = self._depth = self._deepest = 0
        # The values and the levels that an alias of each finished anchor adds.
        self._anchored: dict[str, tuple[int, int]] = {}

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        event: Any = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchored:
                place = f"{self._label}:{line_of(event)}"
                raise PipelineError(
                    f"{place}: *{event.anchor} is read as a YAML alias, and has no anchor.",
                    "Put quotes around a value that starts with *.",
                )
            self._count(*self._anchored[event.anchor])
            return super().compose_node(parent, index)
        self.has_anchors_or_tags |= bool(event.anchor or event.tag)
        # YAML lets an anchor be given again, as Pulumi does. PyYAML would refuse it.
        self.anchors.pop(event.anchor, None)
        self._anchored.pop(event.anchor, None)
        values_before, deepest_before, self._deepest = self._values, self._deepest, self._depth
        if isinstance(event, yaml.ScalarEvent):
            self._count(1 + len(event.value) // _CHARACTERS_A_VALUE, 0)
            # A tag keeps a scalar from being read as a number or a null, as quotes do.
            event.style = event.style or ('"' if event.tag else None)
        else:
            self._count(1, 1)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if event.anchor:
            self._anchored[event.anchor] = self._values - values_before, self._deepest - self._depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _count(self, values: int, levels: int) -> None:
        self._values += values
        self._deepest = max(self._deepest, self._depth + levels)
        if self._values > self._most:
            raise PipelineError(
                f"{self._label} holds more than the limit of {self._most:,} values, aliases expanded.",
                "Make it smaller, or use fewer nested aliases.",
            )
        if self._deepest > MAX_DEPTH:
            raise too_deep(self._label)


def compose_yaml(
    content: bytes | str, label: str, *, most: int = MAX_GENERATED_VALUES, all_documents: bool = False
) -> Composed:
    """Parse the first document, or all, into PyYAML's nodes. Errors name the text as `label`."""
    try:
        loader, documents = _Loader(content, label, most), list[Any]()
        while (has_more := loader.check_node()) and (all_documents or not documents):
            documents.append(loader.get_node())
        unread_line = line_of(loader.peek_event()) if has_more else None
        return Composed(documents, unread_line, loader.has_anchors_or_tags)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # Newer releases of libyaml have a limit too.
            raise too_deep(label) from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = _likely_cause(content.encode() if isinstance(content, str) else content, line)
        raise PipelineError(f"{label}:{line}: not valid YAML: {error.problem}.", hint) from None
    except (yaml.YAMLError, UnicodeError):
        raise not_text(label) from None


def load_yaml(content: bytes, label: str) -> Any:
    """Return the first document's value. Scalars stay text, so that a stack named `on` keeps its name."""
    return next(map(value_of, compose_yaml(content, label).documents), None)


def value_of(node: yaml.Node, read_scalar: ReadScalar = lambda text, *_: text, depth: int = 0) -> Any:
    """Turn a node into dicts, lists and scalars. Merge keys are applied, and tags are ignored."""
    if isinstance(node, yaml.ScalarNode):
        is_null = not node.style and node.value in _NULLS
        return None if is_null else read_scalar(node.value, bool(node.style), depth)
    if isinstance(node, yaml.SequenceNode):
        return [value_of(item, read_scalar, depth + 1) for item in node.value]
    own: dict[str, Any] = {}
    merged: list[Any] = []
    for key, item in node.value:
        value = value_of(item, read_scalar, depth + 1)
        if is_merge(key):
            merged += value if isinstance(value, list) else [value]
        else:
            own[key_of(key)] = value
    for mapping in merged:
        for name, value in mapping.items() if isinstance(mapping, dict) else ():
            own.setdefault(name, value)
    return own


def is_merge(key: yaml.Node) -> bool:
    return key.tag == "tag:yaml.org,2002:merge"


def key_of(key: yaml.Node) -> str:
    return str(key.value if isinstance(key, yaml.ScalarNode) else value_of(key))


def line_of(node_or_event: Any) -> int:
    return int(node_or_event.start_mark.line) + 1


def not_text(label: str) -> PipelineError:
    return PipelineError(
        f"{label} has bytes that are not text in UTF-8, or in UTF-16 with a byte order mark.",
        "Save it with the UTF-8 encoding.",
    )


def too_deep(label: str) -> PipelineError:
    return PipelineError(f"{label} nests deeper than the limit of {MAX_DEPTH} levels.", "Flatten it.")


def _likely_cause(content: bytes, line: int) -> str:
    """Suggest a fix, from this line and the one before: the parser may stop a line after the mistake."""
    near = b"\n".join(content.split(b"\n", line)[max(0, line - 2) : line])
    if re.search(rb"(?m)^ *\t", near):
        return "Indent with spaces: YAML allows no tab there."
    if "\N{NO-BREAK SPACE}".encode() in near:
        return "There is a no-break space there, as from a web page. Type it again."
    if b"```" in near:
        return "Remove the ``` lines."
    return "Check the indentation and brackets there, and quote any value that starts with * or {."
