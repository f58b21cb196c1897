"""Whether a place in TypeScript, Go or C# runs for every stack. When in doubt, it doesn't."""

from collections.abc import Mapping, Sequence

from pulumi_pipeline.workspace.source.tokens import Token

_CONDITIONS = {
    *("if", "else", "switch", "select", "for", "foreach", "while", "do", "catch"),
    *("?", "?.", "&&", "||", "??", "&&=", "||=", "??="),
}
_FUNCTION_MARKS = {"=>", "func", "function", "delegate"}
_RUNNERS = {"Run", "RunErr", "RunAsync"}
_ENTRY_POINTS = {".go": "main", ".cs": "Main"}
_EXPORTED = ("export=", "exportdefault", "module.exports=")


class Flow:
    def __init__(self, words: Mapping[str, Sequence[Token]], language: str, is_entry: bool) -> None:
        self._is_entry = is_entry
        self._words = words
        self._language = language
        self._called: dict[str, bool] = {}
        # For each block, where the first statement that may return early ends.
        self._first_exit: dict[Token | None, int] = {}
        for word in sorted([*words.get("return", ()), *words.get("exit", ())], key=lambda word: word.line):
            if language == ".go" and _returns_error(word):
                continue  # The whole program fails, so no stack gets by without the reference.
            for token in word.outward():
                if function_head(token):
                    break
                self._first_exit.setdefault(token.parent, token.index)

    def always_runs(self, place: Token) -> bool:
        for token in place.outward():
            before = {word.text for word in token.before()}
            if before & _CONDITIONS or self._first_exit.get(token.parent, token.start) < token.start:
                return False
            if token.kind == "group" and token.beside(1) in ("=", "=>"):
                return False  # A default value.
            head = function_head(token)
            if not head or _is_run(token):
                continue
            if "class" not in before and "".join(word.text for word in head[:4]).startswith(_EXPORTED):
                # Pulumi calls what the entry point exports.
                return self._is_entry
            # Among a call's arguments a function has no name, whatever stands before it.
            name = _defined_name(head) if token.parent and token.parent.text == "{}" else ""
            owner = _defined_name(token.parent.before()) if token.parent else ""
            if name and name in ("constructor", owner):
                continue
            if name == _ENTRY_POINTS.get(self._language):
                return True
            if not self._is_called(name, head):
                return False
        return True

    def _is_called(self, name: str, head: Sequence[Token]) -> bool:
        if self._language == ".cs" and {"class", "Stack"} <= {word.text for word in head}:
            return True  # What `Deployment.RunAsync<T>()` makes, usually from another file.
        if name not in self._called:
            self._called[name] = False  # While looking: a function that calls itself proves nothing.
            self._called[name] = any(
                word not in head and (_is_call(word) or _is_run(word)) and self.always_runs(word)
                for word in self._words.get(name, ())
            )
        return self._called[name]


def function_head(token: Token) -> list[Token]:
    """What comes before the token, if it is the body of a function, method or class."""
    before = token.before()
    texts = {word.text for word in before}
    if texts & _FUNCTION_MARKS:
        return before
    is_declaration = texts & {"class", "()"} and not texts & {"new", "using", "lock", "=", ":=", *_CONDITIONS}
    # A C# property has no parameter list.
    return before if token.text == "{}" and (is_declaration or "get" in texts) else []


def _defined_name(head: Sequence[Token]) -> str:
    for word in head:
        if word.text in ("=>", ":"):
            break
        if word.text == "class":
            return word.beside(1)
        if word.text in ("()", "="):
            name = word.beside(-1)
            return name if name.isidentifier() and name not in {"async", *_FUNCTION_MARKS} else ""
    return ""


def _is_run(token: Token) -> bool:
    """It is handed to Pulumi as the program."""
    return token.parent is not None and token.parent.text == "()" and token.parent.beside(-1) in _RUNNERS


def _is_call(word: Token) -> bool:
    """After a dot, it may be anything's method of that name."""
    return word.beside(-1) != "." and word.beside(1) == "()" and word.beside(2) not in ("{}", "=>", ":")


def _returns_error(way_out: Token) -> bool:
    """It makes an error, or passes on one that is known not to be nil."""
    values = way_out.after()
    if any(token.text == "errors" or token.text.startswith("Err") for token in values):
        return True
    returned = {token.text for value in values for token in value.inward()}
    tests = (word for block in way_out.outward() for word in block.before() if word.beside(1) == "!=")
    return any(word.text in returned and word.text.endswith(("err", "Err")) for word in tests)
