"""Lines of styled text, which need no terminal to make. A style is one of Rich's."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from pulumi_pipeline.model.redaction import printable, redact

Part = str | tuple[str, str]
Line = str | Sequence[Part]

# A sentence that ends in a command gives it a line of its own, so that it can be copied whole.
_COMMAND = re.compile(r"(?<=:) (?=(?:git|inv|pulumi|pulumi-pipeline|--allow|(?:PULUMI_\w+|SKIP)=\S+) \S)")


def parts(line: Line) -> list[tuple[str, str]]:
    """Each piece with its style, and with nothing in it that is secret or that a terminal would obey."""
    return [(printable(redact(text)).replace("\n", "\\n"), style) for text, style in unmasked_parts(line)]


def unmasked_parts(line: Line) -> Iterator[tuple[str, str]]:
    for part in [line] if isinstance(line, str) else line:
        yield part if isinstance(part, tuple) else (part, "")


def plain(line: Line) -> str:
    return "".join(text for text, _ in parts(line))


def split_command(text: str) -> tuple[str, str]:
    """The sentences, and the command that ends them or nothing."""
    prose, *command = _COMMAND.split(text, maxsplit=1)
    return prose, "".join(command)


def wrap(text: str, width: int, indent: str = "", hanging: str = "") -> list[str]:
    """Only between words: a name or path that is cut can't be searched for or clicked."""
    wrapper = textwrap.TextWrapper(
        width, indent, hanging or indent, break_long_words=False, break_on_hyphens=False
    )
    return wrapper.wrap(text)


def paragraph(text: str, width: int | None, indent: str = "", style: str = "") -> Iterator[Sequence[Part]]:
    """Prose, wrapped between words. With no width, as in a pipe, each of its lines stays whole."""
    for line in redact(text).split("\n"):
        if width is None or len(indent + line) <= width:
            yield [indent, (line, style)]
            continue
        prose, command = split_command(line)
        for piece in wrap(prose, max(20, width - len(indent))):
            yield [indent, (piece, style)]
        if command:
            yield [f"{indent}  ", (command, "bold")]


def table(rows: Sequence[Sequence[Part]], indent: str = "") -> Iterator[Line]:
    """Rows in columns, two spaces apart. A row may be short, and its last cell sets no width."""
    cells = [parts(row) for row in rows]
    for row in cells:
        while row and not row[-1][0]:
            row.pop()
    widths: dict[int, int] = {}
    for row in cells:
        for column, (text, _) in enumerate(row[:-1]):
            widths[column] = max(widths.get(column, 0), len(text))
    for row in cells:
        line: list[Part] = [indent]
        for column, (text, style) in enumerate(row):
            is_padded = column < len(row) - 1 and widths[column]
            line += [(text, style), " " * (widths[column] - len(text) + 2) if is_padded else ""]
        yield line
