"""The files that a Python module or a script loads whatever the stack."""

import os
import re
from collections.abc import Iterator

SCRIPTS = (".ts", ".mts", ".cts", ".js", ".mjs", ".cjs")
# A comment or a string.
PYTHON_TEXT = (
    r"""\#[^\n]*|"{3}(?:[^"\\]++|\\.|"(?!""))*+"{3}|'{3}(?:[^'\\]++|\\.|'(?!''))*+'{3}"""
    r"""|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?"""
)

# Only those at the margin, since an indented one may be under a condition.
_PYTHON_IMPORT = re.compile(
    rf"{PYTHON_TEXT}|\n(?:import |from (?P<package>[\w.]+) import)"
    r"(?P<names> *\((?:[^)#]++|\#[^\n]*)*+|[^\n#;]*)",
    re.DOTALL,
)
_PYTHON_NO_NAME = re.compile(r"#.*|\bas\s+\w+")
# Compiled on first use, which an estate with no script never pays for.
_SCRIPT_COMMENT = r"""(?s)("[^"\n]*"|'[^'\n]*'|`[^`]*`)|//[^\n]*|/\*.*?(?:\*/|\Z)"""
_BRACES = r"\*(?: as [\w$]+)?|\{[^{}]*\}"
_SCRIPT_IMPORT = (
    rf"(?m)^(?:import(?! type )(?:(?P<names>(?: [\w$]+,?)? ?(?:{_BRACES})?)\s*from)?"
    rf"|export ?(?:{_BRACES})\s*from"
    r"""|(?:(?:const|let|var|import|\})[^\n"'?&|>]*)?require\()\s*["'](?P<path>\.[^"'\n]*)"""
)
_SCRIPT_NAME = r"(?<![\w$])(?<![^.]\.)(?<!typeof )([\w$]+)(?:\.([\w$]+))*(\(?)"
_TYPE_NAME = r"[A-Z]+[a-z]"


def script_file(path: str) -> str | None:
    """A script may name what the compiler writes, while we read what it was given."""
    stem, suffix = os.path.splitext(path)
    stem = stem if suffix in SCRIPTS else path
    wanted = (start + suffix for start in (stem, f"{stem}/index") for suffix in SCRIPTS)
    return next(filter(os.path.isfile, wanted), None)


def python_imports(text: str, here: str, top: str) -> Iterator[str]:
    """`here` is the module's folder, and `top` the program's."""
    for found in _PYTHON_IMPORT.finditer(f"\n{text}"):
        if not found["names"]:
            continue
        package = found["package"] or ""
        below = package.lstrip(".")
        dots = len(package) - len(below)
        start = os.path.normpath(here + "/.." * (dots - 1)) if dots else top
        for name in re.findall(r"[\w.*]+", _PYTHON_NO_NAME.sub("", found["names"])):
            path = start
            for part in filter(None, f"{below}.{name}".split(".")):
                path = f"{path}/{part}"
                is_package = os.path.isdir(path)
                file = f"{path}/__init__.py" if is_package else f"{path}.py"
                if os.path.isfile(file):
                    yield file
                if not is_package:
                    break


def script_imports(text: str, here: str, *, is_typed: bool) -> Iterator[str]:
    code = re.sub(_SCRIPT_COMMENT, r"\1", text)
    imports = [found for found in re.finditer(_SCRIPT_IMPORT, code) if "node_modules" not in found["path"]]
    # TypeScript drops an import that gives it nothing but types.
    values = _values(re.sub(_SCRIPT_IMPORT, "", code)) if is_typed and imports else None
    for found in imports:
        names = re.findall(r"[\w$]+", found["names"] or "")
        is_kept = values is None or not names or not values.isdisjoint(names)
        if is_kept and (file := script_file(os.path.normpath(f"{here}/{found['path']}"))):
            yield file


def _values(code: str) -> set[str]:
    """The names that are used as values. One that reads like a type, and isn't called, is taken for one."""
    return {
        first
        for first, last, call in re.findall(_SCRIPT_NAME, code)
        if call or not re.match(_TYPE_NAME, last or first)
    } - {"as", "type", "default"}
