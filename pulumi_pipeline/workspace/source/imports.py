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
_SCRIPT_COMMENT = r"""(?s)("[^"\n]*"|'[^'\n]*'|`[^`]*`)|//[^\n]*|/\*.*?(?:\*/|\Z)"""
_BRACES = r"\*(?: as [\w$]+)?|\{[^{}]*\}"
_SCRIPT_IMPORT = (
    rf"(?m)^(?:import(?! type )(?:(?: [\w$]+,?)? ?(?:{_BRACES})?\s*from)?"
    rf"|export ?(?:{_BRACES})\s*from"
    r"""|(?:(?:const|let|var|import|\})[^\n"'?&|>]*)?require\()\s*["'](?P<path>\.[^"'\n]*)"""
)


def script_file(path: str) -> str | None:
    """Find the source file for an import's path, which may name a folder or the compiled `.js` file."""
    stem, suffix = os.path.splitext(path)
    stem = stem if suffix in SCRIPTS else path
    wanted = (start + suffix for start in (stem, f"{stem}/index") for suffix in SCRIPTS)
    return next(filter(os.path.isfile, wanted), None)


def python_imports(text: str, here: str, top: str) -> Iterator[str]:
    """Yield the files that a module in the folder `here` imports. `top` is the program's folder."""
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


def script_imports(text: str, here: str) -> Iterator[str]:
    """Yield the files that a script in the folder `here` imports by a relative path, except for types."""
    for found in re.finditer(_SCRIPT_IMPORT, re.sub(_SCRIPT_COMMENT, r"\1", text)):
        path = os.path.normpath(f"{here}/{found['path']}")
        if "node_modules" not in found["path"] and (file := script_file(path)):
            yield file
