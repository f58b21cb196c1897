"""References in TypeScript, JavaScript, Go and C#, which are alike enough to share a reader."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from pulumi_pipeline.workspace.source.brace_flow import Flow, function_head
from pulumi_pipeline.workspace.source.names import (
    Effort,
    Fact,
    Name,
    Place,
    Unknown,
    config_value,
    filled,
    joined,
    literal,
    only,
    place,
    with_default,
)
from pulumi_pipeline.workspace.source.tokens import Token, split, tokenize

Expression = Sequence[Token]

# An expression's shape is its tokens' text, so a call's arguments are left out: `fmt.Sprintf()`.
_FACT = re.compile(
    r"(?:pulumi\.get|(?:ctx|context)\.)(Stack|Project|Organization)\(\)"
    r"|(?:Pulumi\.)?Deployment\.Instance\.(Stack|Project|Organization)Name"
)
_NEW_CONFIG = re.compile(r"new([pP]ulumi\.)?Config\(\)|config\.New\(\)")
_READ_CONFIG = re.compile(r".+\.([gG]et|[rR]equire)\(\)")
_HELPER = re.compile(r"\w*[sS]tackRef(erence)?s?")
_IN_TEMPLATE = re.compile(r"\$\{[^${}]*tackReference\(")
_IMPORTED = re.compile(r"""\{([^{}]*)\}\s*(?:from\s*|=\s*require\()["']@pulumi/pulumi["'/]""")
_OWN_GO_CONFIG = re.compile(r'^(?:import)?[ \t]*(?:config )?"[\w./-]*(?<!/pulumi)/config"$', re.MULTILINE)
_ASSIGNS = {"=", ":=", "+=", "??=", "||=", "&&="}
_DECLARES = {"let", "var", "const", "&", "ref", "out"}


def brace_places(text: str, language: str, *, is_entry: bool) -> list[Place]:
    file = _File(text, language, is_entry)
    maker = "NewStackReference" if language == ".go" else "StackReference"
    places = [Place(token.line) for token in file.templates if _IN_TEMPLATE.search(token.text)]
    for word in file.words.get(maker, ()):
        # C# may name the type first: `StackReference base = new(...)`.
        offset = 4 if [word.beside(each) for each in (2, 3, 4)] == ["=", "new", "()"] else 1
        if word.beside(offset) == "()":
            call = word.siblings[word.index + offset]
            places.append(place(word.line, partial(file.reference_name, word, call)))
        elif _is_renamed(word):
            places.append(Place(word.line))
    # A helper's name gives no edge, but does show that something is missing here.
    helpers = (
        word for name in filter(_HELPER.fullmatch, file.words.keys() - {maker}) for word in file.words[name]
    )
    return places + [
        Place(word.line)
        for word in helpers
        if word.beside(1) == "()" and word.beside(-1) not in ("func", "function")
    ]


def _is_renamed(word: Token) -> bool:
    """Say whether `StackReference` is subclassed or renamed here, so that its calls can't be found."""
    lead = word.beside(-3 if word.beside(-1) == "." else -1)
    before = {token.text for token in word.before()}
    return (
        word.beside(1) == "as"
        or (lead in ("extends", ":") and "class" in before)
        or (lead == "=" and "type" not in before)
        or (word.beside(1) == ":" and word.parent is not None and word.parent.beside(1) == "=")
    )


class _File:
    def __init__(self, text: str, language: str, is_entry: bool) -> None:
        self.language = language
        self.words: dict[str, list[Token]] = defaultdict(list)
        self.templates: list[Token] = []
        for token in tokenize(text, language).inward():
            if token.kind == "word":
                self.words[token.text].append(token)
            elif token.text[0] == "`" and language == ".ts":
                self.templates.append(token)
        self.flow = Flow(self.words, language, is_entry)
        self.imported = set(re.findall(r"\w+", " ".join(_IMPORTED.findall(text))))
        self.compiled_in_part = re.search(r"^[ \t]*(#if |//go:build )", text, re.MULTILINE) is not None
        self.has_own_config = language == ".go" and _OWN_GO_CONFIG.search(text) is not None
        self.bindings: dict[str, list[Token]] = {}
        self.effort = Effort()

    def _is_pulumis(self, word: Token) -> bool:
        """Say whether a name is Pulumi's own. A library's class of the same name may take other arguments."""
        if word.beside(-1) == ".":
            return word.beside(-2).lower() == "pulumi"
        return self.language == ".cs" or word.text in self.imported

    def reference_name(self, maker: Token, call: Token) -> Name:
        self.effort = Effort()
        arguments = split(call.children, ",")[self.language == ".go" :]
        if (
            not arguments
            or self.compiled_in_part
            or not (self._is_pulumis(maker) and self.flow.always_runs(call))
        ):
            raise Unknown
        label, options, *_ = *arguments, []
        if _shape(options) not in ("", "nil", "null", "undefined"):
            fields = self._value(options)
            if not re.fullmatch(r"(new|&)?((\w+\.)?StackReferenceArgs)?(\(\))?\{\}", _shape(fields)):
                raise Unknown
            if fields[-1].children:
                field = only(split(fields[-1].children, ","))
                if not field or field[0].text.strip("\"'") not in ("name", "Name"):
                    raise Unknown
                return self._name(field[2:] or field)
        return self._name(label)

    def _value(self, expression: Expression) -> Expression:
        """Look through a variable that the file binds only once."""
        self.effort.spend()
        if len(expression) != 1 or expression[0].kind != "word":
            return expression
        use = expression[0]
        if use.text not in self.bindings:
            self.bindings[use.text] = []  # What stays if a statement is too long to tell.
            self.bindings[use.text] = list(filter(_is_bound, self.words.get(use.text, ())))
        target = only(self.bindings[use.text])
        block = target.parent
        if block and block.text == "()" and block.beside(-1) in ("const", "var"):
            block = block.parent
        for token in use.outward():
            if token is block:
                break
            if _is_parameter(use.text, function_head(token)):
                raise Unknown
        else:
            raise Unknown
        _, *values = split([target, *target.after()], "=", ":=")
        # In a list of targets, the first value may be another's.
        if target.beside(-1) == "," or target.beside(1) == "," or not values or not values[0]:
            raise Unknown
        return self._value(split(values[0], ",")[0])

    def _name(self, expression: Expression) -> Name:
        expression = self._value(expression)
        if len(choices := split(expression, "||", "??")) == 2:
            return with_default(self._name(choices[0]), self._name(choices[1]))
        if len(terms := split(expression, "+")) > 1:
            return joined(map(self._name, terms))
        if not expression:
            raise Unknown
        shape, last = _shape(expression), expression[-1]
        if last.text == "!":
            return self._name(expression[:-1])
        if last.kind == "string" and shape.removesuffix(last.text) in ("", "pulumi.interpolate"):
            return self._string(last)
        if shape in ("()", "pulumi.String()"):
            return self._name(last.children)
        if fact := _FACT.fullmatch(f"pulumi.{shape}" if expression[0].text in self.imported else shape):
            return (Fact((fact[1] or fact[2]).lower()),)
        arguments = split(last.children, ",")
        if arguments and shape in ("fmt.Sprintf()", "pulumi.Sprintf()"):
            names = map(self._name, arguments[1:])
            pieces = re.split("(%[sv])", literal(self._name(arguments[0])))
            return filled(pieces, lambda _: next(names, ("%",)), "%")
        if arguments and shape in ("string.Format()", "String.Format()"):
            numbered = {str(index): argument for index, argument in enumerate(arguments[1:])}
            pieces = re.split(r"\{(\d+)\}", literal(self._name(arguments[0])))
            return filled(pieces, lambda key: self._name(numbered.get(key, ())), "{}")
        if _READ_CONFIG.fullmatch(shape):
            return self._config(expression[:-3], arguments)
        raise Unknown

    def _config(self, receiver: Expression, arguments: list[list[Token]]) -> Name:
        if self.has_own_config:
            raise Unknown
        if self.language == ".go" and _shape(receiver) == "config" and len(arguments) == 2:
            return config_value((), self._name(arguments[1]))
        config = self._value(receiver)
        if not _NEW_CONFIG.fullmatch(_shape(config)) or not (
            self.language == ".go" or self._is_pulumis(config[-2])
        ):
            raise Unknown
        namespace = split(config[-1].children, ",")[self.language == ".go" :]
        return config_value(joined(map(self._name, namespace)), self._name(only(arguments)))

    def _string(self, token: Token) -> Name:
        prefix, _, text = token.text[:-1].partition(token.text[-1])
        if "$" in prefix:
            hole = r"\{([^{}]*)\}"
        elif token.text[0] == "`" and self.language == ".ts":
            hole = r"\$\{([^{}]*)\}"
        else:
            return (text,)
        return filled(
            re.split(hole, text), lambda code: self._name(tokenize(code, self.language, token).children)
        )


def _shape(expression: Expression) -> str:
    return "".join(token.text for token in expression)


def _is_bound(word: Token) -> bool:
    if word.beside(1) in _ASSIGNS or word.beside(-1) in _DECLARES:
        return True
    # One of several targets, one taken out of a structure, or a line of Go's `var ( ... )`.
    group = word.parent
    if group and (group.beside(1) in _ASSIGNS or group.beside(-1) in ("var", "const")):
        return "=" not in [token.text for token in word.before()]
    return word.beside(1) == "," and any(token.text in ("=", ":=") for token in word.after())


def _is_parameter(name: str, head: Expression) -> bool:
    return any(token.text == name for part in head for token in part.inward())
