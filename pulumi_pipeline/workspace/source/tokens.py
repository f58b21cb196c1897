"""Splits TypeScript, Go and C# into tokens, nested by their brackets and grouped into statements."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from pulumi_pipeline.workspace.source.names import Unknown

_QUOTED = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_STRINGS = {
    ".ts": rf"`(?:\\.|\$\{{(?:[^{{}}`]|`[^`]*`|\{{[^{{}}]*\}})*+\}}|[^`\\])*+`|{_QUOTED}",
    ".go": rf"`[^`]*`|{_QUOTED}",
    ".cs": r'\$*""".*?"""|(?:\$@|@\$?)"(?:[^"]|"")*+"|\$"(?:\{[^{}\n]*\}|[^"\\\n]|\\.)*+"|' + _QUOTED,
}
_REGULAR_EXPRESSION = re.compile(r"/(?:\\.|\[(?:\\.|[^\]\\\n])*+\]|[^/\\\n\[])++/")
_LONGEST_EXPRESSION = 500
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CONTROL = {"if", "for", "foreach", "while"}
_CONTINUES = {"extends", "implements", "where"}
_DECLARES = {"function", "class"}
_STARTS_MEMBER = {"#", "@", "*", "[]"}
_MAX_DEPTH = 100
# Each look at a statement costs its length, and no one writes a longer one around a reference.
_LONGEST_STATEMENT = 200


class Token:
    """A word, string or sign; or a "group", whose text is its two brackets."""

    __slots__ = ("children", "index", "kind", "line", "parent", "start", "text")

    def __init__(self, kind: str, text: str, line: int, parent: "Token | None") -> None:
        self.kind = kind
        self.text = text
        self.line = line
        self.parent = parent
        self.children: list[Token] = []
        self.index = self.start = len(parent.children) if parent else 0

    @property
    def siblings(self) -> list["Token"]:
        return self.parent.children if self.parent else [self]

    def beside(self, offset: int) -> str:
        index = self.index + offset
        return self.siblings[index].text if 0 <= index < len(self.siblings) else ""

    def before(self) -> list["Token"]:
        """Return the tokens of its statement that come before it."""
        if self.index - self.start > _LONGEST_STATEMENT:
            raise Unknown
        return self.siblings[self.start : self.index]

    def after(self) -> list["Token"]:
        siblings, end = self.siblings, self.index + 1
        while end < len(siblings) and siblings[end].start == self.start and siblings[end].text != ";":
            end += 1
            if end - self.index > _LONGEST_STATEMENT:
                raise Unknown
        return siblings[self.index + 1 : end]

    def outward(self) -> Iterator["Token"]:
        """Yield this token, then each group around it, ending with the file."""
        token: Token | None = self
        while token:
            yield token
            token = token.parent

    def inward(self) -> Iterator["Token"]:
        yield self
        for child in self.children:
            yield from child.inward()


def split(tokens: Sequence[Token], *separators: str) -> list[list[Token]]:
    pieces: list[list[Token]] = [[]]
    for token in tokens:
        if token.text in separators:
            pieces.append([])
        else:
            pieces[-1].append(token)
    return pieces if pieces[-1] else pieces[:-1]


@cache
def _pattern(language: str) -> re.Pattern[str]:
    return re.compile(
        rf"(?P<blank>(?:\s+|//[^\n]*|/\*.*?\*/|\#(?:!|region|pragma|nullable|endregion)[^\n]*)++)"
        rf"|(?P<string>{_STRINGS[language]})|(?P<word>[\w$]+)|(?P<unclosed>[\"'`]|/\*)"
        r"|(?P<sign>=>|[=!]==?|[<>:+]=|(?:\?\?|\|\||&&)=?|\?\.|\.\.\.|.)",
        re.DOTALL,
    )


def tokenize(text: str, language: str, parent: Token | None = None) -> Token:
    """Return the text as one group of tokens.

    For code inside a template, `parent` is that template's token.
    """
    if language not in _STRINGS:
        raise Unknown
    pattern = _pattern(language)
    open_groups = [Token("group", "{}", 1, parent)]
    position, line, new_line = 0, 1, False
    while found := pattern.match(text, position):
        kind, group = found.lastgroup or "", open_groups[-1]
        previous = group.children[-1] if group.children else None
        divides = previous and previous.kind != "sign" and previous.text != "return"
        if found[0] == "/" and not divides:
            expression = _REGULAR_EXPRESSION.match(text, position, position + _LONGEST_EXPRESSION)
            kind, found = ("expression", expression) if expression else (kind, found)
        position, content = found.end(), found[0]
        if kind == "blank":
            new_line = "\n" in content
        elif kind == "unclosed" or len(open_groups) > _MAX_DEPTH:
            raise Unknown
        elif content in (")", "]", "}"):
            if open_groups.pop().text[1] != content or not open_groups:
                raise Unknown
            new_line = False
        else:
            token = Token(kind, content, line, group)
            if content in _CLOSERS:
                token.kind, token.text = "group", content + _CLOSERS[content]
                open_groups.append(token)
            if previous and not _ends_statement(previous, token, new_line, language):
                token.start = previous.start
            group.children.append(token)
            new_line = False
        line += content.count("\n")
    if len(open_groups) > 1:
        raise Unknown
    return open_groups[0]


def _ends_statement(last: Token, following: Token, new_line: bool, language: str) -> bool:
    if last.text == ";":
        # In Go it stands inside the head of an `if` or a `for`.
        return language != ".go"
    if last.text == "{}" and following.text in (_DECLARES | _STARTS_MEMBER if new_line else _DECLARES):
        return True
    if new_line and last.text == ",":
        return True
    if not new_line or following.kind != "word" or following.text in _CONTINUES:
        return False
    if last.text in ("else", "do") or (last.text == "()" and last.beside(-1) in _CONTROL):
        return False
    return last.kind != "sign" or last.text == "!"
