"""Says whether a place in TypeScript, Go or C# runs for every stack. When in doubt, the answer is no."""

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
        self._language = language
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
        """Say whether every stack reaches a place: it is in the program's body, under no condition."""
        for token in place.outward():
            before = {word.text for word in token.before()}
            if before & _CONDITIONS or self._first_exit.get(token.parent, token.start) < token.start:
                return False
            if token.kind == "group" and token.beside(1) in ("=", "=>"):
                return False  # A default value.
            if (head := function_head(token)) and not _is_run(token):
                return self._is_program_body(token, head)
        return True

    def _is_program_body(self, body: Token, head: Sequence[Token]) -> bool:
        """Say whether Pulumi itself calls this function. Calls of any other function aren't followed."""
        words = [word.text for word in head]
        if self._language == ".ts":
            return self._is_entry and "class" not in words and "".join(words[:4]).startswith(_EXPORTED)
        name = next((word.beside(-1) for word in head if word.text == "()"), "")
        # `Deployment.RunAsync<T>()` calls the constructor of a C# class that is a `Stack`.
        owner = body.parent.before() if body.parent else []
        is_stack = any(word.text == "Stack" for word in owner)
        is_constructor = any(word.text == "class" and word.beside(1) == name for word in owner)
        return name == _ENTRY_POINTS[self._language] or (is_stack and is_constructor)


def function_head(token: Token) -> list[Token]:
    """Return the tokens that declare a function, method or class, if this token is its body."""
    before = token.before()
    texts = {word.text for word in before}
    if texts & _FUNCTION_MARKS:
        return before
    is_declaration = texts & {"class", "()"} and not texts & {"new", "using", "lock", "=", ":=", *_CONDITIONS}
    # A C# property has no parameter list.
    return before if token.text == "{}" and (is_declaration or "get" in texts) else []


def _is_run(token: Token) -> bool:
    """Say whether the token is an argument of the call that hands Pulumi the program."""
    return token.parent is not None and token.parent.text == "()" and token.parent.beside(-1) in _RUNNERS


def _returns_error(way_out: Token) -> bool:
    """Say whether a Go `return` makes an error, or passes on one that was tested against nil."""
    values = way_out.after()
    if any(token.text == "errors" or token.text.startswith("Err") for token in values):
        return True
    returned = {token.text for value in values for token in value.inward()}
    tests = (word for block in way_out.outward() for word in block.before() if word.beside(1) == "!=")
    return any(word.text in returned and word.text.endswith(("err", "Err")) for word in tests)
