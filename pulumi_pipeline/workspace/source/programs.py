"""Finds a project's source files, and hands those that mention a reference to their language's reader."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from pulumi_pipeline.model.layout import Project
from pulumi_pipeline.workspace.discovery.projects import PROJECT_FILES
from pulumi_pipeline.workspace.graph.order import reach
from pulumi_pipeline.workspace.source.braces import brace_places
from pulumi_pipeline.workspace.source.files import Documents, mapping, read_text
from pulumi_pipeline.workspace.source.imports import SCRIPTS, python_imports, script_file, script_imports
from pulumi_pipeline.workspace.source.names import Place, Unknown
from pulumi_pipeline.workspace.source.python import python_places
from pulumi_pipeline.workspace.source.yaml_program import yaml_places

# Source beyond these is generated, and would take seconds to parse.
_MAX_CHARACTERS = 1024 * 1024
_MAX_MENTIONS = 1000

_SUFFIXES = {
    "python": (".py",),
    "nodejs": SCRIPTS,
    "bun": SCRIPTS,
    "go": (".go",),
    "dotnet": (".cs", ".fs", ".vb"),
    "java": (".java", ".kt", ".scala"),
}
_NOT_SOURCE = {
    *("node_modules", "vendor", "venv", "site-packages", "__pycache__"),
    *("bin", "obj", "dist", "build", "out", "target"),
    *("test", "tests", "__tests__", "testdata", "Tests"),
}
_BUILD_OUTPUT = re.compile(r"^/(bin|dist|build|out)(?=/|$)")
_ANOTHER_TREE = {*PROJECT_FILES, "pyvenv.cfg"}
_TEST_FILE = re.compile(r"^(test_.*|conftest)\.py$|_test\.(py|go)$|\.(test|spec|d)\.\w+$|Tests?\.\w+$")
_STACK_CLASS = re.compile(r"class \w+\s*:\s*(?:Pulumi\.)?Stack\b")
_READS_OUTPUT = re.compile(
    r"\.(?:(?:get|require)_output(?:_details)?|(?:[gG]et|[rR]equire)(?:String|ID|Int)?Output(?:Value|Details)?)\("
)


class Programs:
    """Finds the references in projects' programs.

    It reads each file once, though many projects may import it.
    """

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._places_in = cache(_places_in)
        self._imports_of = cache(_imports_of)

    def places(self, project: Project) -> list[tuple[str, Place]]:
        """List each place where the program makes a reference, with its file."""
        directory = os.path.dirname(project.file)
        main = str(project.main or directory)
        folder = os.path.dirname(main) if project.main and not os.path.isdir(main) else main
        if project.runtime == "yaml":
            beside = (main, f"{folder}/Main.yaml", f"{folder}/Pulumi.yaml")
            file = next(filter(os.path.isfile, beside), str(project.file))
            return [(file, place) for place in self._yaml_places(file)]
        if _BUILD_OUTPUT.match(main.removeprefix(directory)):
            folder = directory
        top = directory if folder.startswith(f"{directory}/") else folder
        files = set(_source_files(top, _SUFFIXES.get(project.runtime, ())))
        entry = self._entry(project.runtime, main, folder)
        loaded = self._always_loaded(project.runtime, files, entry, folder)
        files |= loaded
        places = [
            (file, place if file in loaded else Place(place.line))
            for file in files
            for place in self._places_in(file, file == entry)
        ]
        # Outputs that are read from no reference in sight come from one that a library makes.
        return places or [(file, place) for file in files for place in _first_output_read(file)]

    def _yaml_places(self, file: str) -> list[Place]:
        try:
            return yaml_places(self._documents.get(file)) if "tackReference" in read_text(file) else []
        except Unknown:
            return [Place(0)]

    def _entry(self, runtime: str, main: str, folder: str) -> str | None:
        if runtime == "python":
            return next(filter(os.path.isfile, (f"{main}/__main__.py", main, f"{main}.py")), None)
        if _SUFFIXES.get(runtime) != SCRIPTS:
            return None
        if main == folder:
            with suppress(Unknown):
                named = mapping(self._documents.get(f"{main}/package.json").value).get("main", "")
                main = os.path.normpath(f"{main}/{named}")
        # `main` may name what the compiler writes, while we read what it was given.
        source = _BUILD_OUTPUT.sub("", main.removeprefix(folder)) or "/index"
        return script_file(folder + source) or script_file(f"{folder}/src{source}") or script_file(main)

    def _always_loaded(self, runtime: str, files: set[str], entry: str | None, folder: str) -> set[str]:
        """Return the files that every stack of the project loads. Only those may give an edge."""
        if runtime == "go":
            return {file for file in files if os.path.dirname(file) == folder}
        if runtime == "dotnet":
            # With a Stack class for each stack, the program chooses among them.
            return files if sum(len(_STACK_CLASS.findall(_text(file))) for file in files) <= 1 else set()
        top = folder if runtime == "python" else ""
        return reach([entry] if entry else [], lambda file: self._imports_of(file, top))


def _text(file: str) -> str:
    """Return a file's text, or "" if it can't be read. `_places_in` lists such a file as unresolved."""
    try:
        return read_text(file)
    except Unknown:
        return ""


def _imports_of(file: str, top: str) -> set[str]:
    text, here = _text(file), os.path.dirname(file)
    if file.endswith(".py"):
        return set(python_imports(text, here, top))
    return set(script_imports(text, here))


def _places_in(file: str, is_entry: bool) -> list[Place]:
    try:
        text = read_text(file)
        if "tackRef" not in text and "stack_ref" not in text:
            return []
        if len(text) > _MAX_CHARACTERS or text.count("tackReference") > _MAX_MENTIONS:
            raise Unknown
        suffix = os.path.splitext(file)[1]
        if suffix == ".py":
            return python_places(text)
        return brace_places(text, ".ts" if suffix in SCRIPTS else suffix, is_entry=is_entry)
    except (Unknown, RecursionError):
        return [Place(0)]


def _first_output_read(file: str) -> list[Place]:
    text = _text(file)
    for number, line in enumerate(text.split("\n") if _READS_OUTPUT.search(text) else (), 1):
        if _READS_OUTPUT.search(line) and not line.lstrip().startswith(("#", "//", "*")):
            return [Place(number)]
    return []


def _source_files(top: str, suffixes: tuple[str, ...]) -> Iterator[str]:
    waiting = [top]
    while waiting:
        folder = waiting.pop()
        try:
            entries = {entry.name: entry for entry in os.scandir(folder)}
        except OSError:
            yield folder  # Reading it fails too, which lists it as unresolved.
            continue
        if folder != top and not _ANOTHER_TREE.isdisjoint(entries):
            continue
        for name, entry in entries.items():
            if name.startswith(".") or name in _NOT_SOURCE:
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.append(entry.path)
            elif name.endswith(suffixes) and not _TEST_FILE.search(name):
                compiled = name.endswith(".js") and f"{name[:-3]}.ts" in entries
                if not compiled:
                    yield entry.path
