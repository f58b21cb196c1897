"""Puts any text into Markdown so that it stays text."""

import re

from pulumi_pipeline.model.redaction import printable, redact
from pulumi_pipeline.render.lines import plain, split_command

# An escape doesn't stop a host from making a mention, a link or an emoji of a word. A code span does.
_PLAIN_WORD = re.compile(r"\(?(?!www\.)[^\W_]+(?:[-/'.,][^\W_]+)*[).,;:?]*", re.IGNORECASE)
_WORDS = re.compile(r"(?<!\S)`([^`]+)`([.,;:]?)(?!\S)|\S+")
_LIST_NUMBER = re.compile(r"\d+[.)]")


def one_line(text: str) -> str:
    return plain(text).replace("\t", "\\t")


def clip(text: str, most: int) -> str:
    text = redact(text)  # First, since half a secret would no longer be known for one.
    return text if len(text) <= most else f"{text[: most - 1]}…"


def clip_middle(text: str, most: int) -> str:
    """Cut the middle out of a long text, since an error names its cause at its start or its end."""
    text = redact(text)
    return text if len(text) <= most else f"{text[: most // 2]}\n…\n{text[-most // 2 :]}"


def code(text: str) -> str:
    text = one_line(text) or " "
    ticks = "`" * (_longest_ticks(text) + 1)
    padding = " " if text.strip(" ") and {text[0], text[-1]} & {"`", " "} else ""
    return f"{ticks}{padding}{text}{padding}{ticks}"


def prose(text: str) -> str:
    """Put sentences on one line. A word that a host could take for markup or a mention becomes code."""

    def word(found: re.Match[str]) -> str:
        if found[1]:
            return code(found[1]) + found[2]
        opens_list = found.start() == 0 and _LIST_NUMBER.fullmatch(found[0])
        if _PLAIN_WORD.fullmatch(found[0]) and not opens_list:
            return found[0]
        stop = found[0][-1] if len(found[0]) > 1 and found[0][-1] in ".,;" else ""
        return code(found[0].removesuffix(stop)) + stop

    said = []
    for line in filter(str.strip, redact(text).split("\n")):
        sentences, command = split_command(one_line(line).strip())
        said.append(_WORDS.sub(word, sentences))
        if command:
            said.append(code(command))
    return " ".join(said)


def fenced(text: str, language: str = "text") -> str:
    # GitLab takes a comment's line that starts with a slash for a command.
    text = re.sub(r"(?m)^/", " /", printable(redact(text)).rstrip("\n"))
    ticks = "`" * max(3, _longest_ticks(text) + 1)
    return f"{ticks}{language}\n{text}\n{ticks}"


def table(heads: list[str], rows: list[list[str]]) -> str:
    """Write a table of Markdown cells, without its empty columns."""
    kept = [at for at in range(len(heads)) if any(row[at] for row in rows)]
    lines = ([row[at].replace("|", "\\|") for at in kept] for row in (heads, ["---"] * len(heads), *rows))
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else ""


def folded(summary: str, body: str) -> str:
    """Fold a body under a summary. The summary isn't escaped, so it must be our own words."""
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"


def _longest_ticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
