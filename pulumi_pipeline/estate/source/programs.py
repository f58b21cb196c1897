"""Finds a project's source files, and hands those that mention a reference to their language's reader."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from pulumi_pipeline.estate.discovery import PROJECT_FILES
from pulumi_pipeline.estate.source.braces import brace_places
from pulumi_pipeline.estate.source.files import Documents, mapping, read_text
from pulumi_pipeline.estate.source.names import Place, Unknown
from pulumi_pipeline.estate.source.python import python_places
from pulumi_pipeline.estate.source.yaml_program import yaml_places
from pulumi_pipeline.model.layout import Project

# Source beyond these is generated, and would take seconds to parse.
_MAX_CHARACTERS = 1024 * 1024
_MAX_MENTIONS = 1000

_SCRIPTS = (".ts", ".js", ".mts", ".mjs", ".cts", ".cjs")
_SUFFIXES = {
    "python": (".py",),
    "nodejs": _SCRIPTS,
    "bun": _SCRIPTS,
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
# Only those at the margin, since an indented one may be under a condition.
_PYTHON_IMPORT = re.compile(r"^(?:from|import) (?:[^\n(#]*\([^)]*|[^\n#]*)", re.MULTILINE)
_SCRIPT_IMPORT = re.compile(
    r"""^(?:import|(?:import(?! type )|export(?! type )|\})[^\n"']*from"""
    r"""|(?:(?:const|let|var|\})[^\n"'?&|>]*)?require\()"""
    r"""\s*["'](\.[^"'\n]*)""",
    re.MULTILINE,
)


def program_places(project: Project, documents: Documents) -> Iterator[tuple[str, Place]]:
    """Each place where the program makes a reference, with its file."""
    program = _Program(project, documents)
    for file in program.files:
        try:
            places = program.places(file)
        except (Unknown, RecursionError):
            places = [Place(0)]
        yield from ((file, place) for place in places)


class _Program:
    def __init__(self, project: Project, documents: Documents) -> None:
        self.project = project
        self.documents = documents
        self.main = str(project.main or project.directory)
        is_file = project.main is not None and not os.path.isdir(self.main)
        self.folder = os.path.dirname(self.main) if is_file else self.main
        if _BUILD_OUTPUT.match(self.main.removeprefix(str(project.directory))):
            self.folder = str(project.directory)
        if project.runtime == "yaml":
            beside = (self.main, f"{self.folder}/Main.yaml", f"{self.folder}/Pulumi.yaml")
            self.files = [next(filter(os.path.isfile, beside), str(project.file))]
        else:
            self.files = sorted(_source_files(self.folder, _SUFFIXES.get(project.runtime, ())))

    def places(self, file: str) -> list[Place]:
        text = read_text(file)
        mentions = text.count("tackReference") + text.count("stack_reference")
        if not mentions:
            return []
        if self.project.runtime == "yaml":
            return yaml_places(self.documents.get(file))
        if len(text) > _MAX_CHARACTERS or mentions > _MAX_MENTIONS:
            raise Unknown
        suffix = os.path.splitext(file)[1]
        if suffix == ".py":
            places = python_places(text)
        else:
            language = ".ts" if suffix in _SCRIPTS else suffix
            places = brace_places(text, language, is_entry=language == ".ts" and file in self._entries)
        if any(place.name for place in places) and not self._always_loaded(file):
            return [Place(place.line) for place in places]
        return places

    def _always_loaded(self, file: str) -> bool:
        if file.endswith(".go"):
            return os.path.dirname(file) == self.folder
        if file.endswith(".cs"):
            # With a Stack class for each stack, the program chooses among them.
            return sum(len(_STACK_CLASS.findall(read_text(other))) for other in self.files) <= 1
        return file in self._entries or file in self._imported

    @cached_property
    def _entries(self) -> list[str]:
        entry = self.main
        if entry == self.folder and self.project.runtime != "python":
            with suppress(Unknown):
                main = mapping(self.documents.get(f"{entry}/package.json").value).get("main", "")
                entry = os.path.normpath(f"{entry}/{main}")
        # `main` may name what the compiler writes, while we read what it was given.
        source = _BUILD_OUTPUT.sub("", entry.removeprefix(self.folder))
        for stem in (entry, self.folder + source, f"{self.folder}/src{source}"):
            if found := self._modules(stem, "__main__"):
                return found
        return []

    @cached_property
    def _imported(self) -> set[str]:
        """What the entry point imports whatever the stack: a module for one stack must give no edge."""
        reached, waiting = set(self._entries), list(self._entries)
        while waiting:
            with suppress(Unknown):
                found = set(self._imports(waiting.pop())) - reached
                reached |= found
                waiting += found
        return reached

    def _imports(self, file: str) -> Iterator[str]:
        text, here = read_text(file), os.path.dirname(file)
        if not file.endswith(".py"):
            for path in _SCRIPT_IMPORT.findall(text):
                yield from self._modules(os.path.normpath(f"{here}/{path}"))
            return
        for statement in _PYTHON_IMPORT.findall(text):
            keyword, *words = re.findall(r"[\w.]+", statement)
            modules = words if keyword == "import" else words[:1] + [f"{words[0]}.{word}" for word in words]
            for module in modules:
                base = here if module.startswith(".") else self.folder
                yield from self._modules(os.path.normpath(f"{base}/{module.replace('.', '/')}"))

    def _modules(self, path: str, package_file: str = "__init__") -> list[str]:
        stem, suffix = os.path.splitext(path)
        stem = stem if suffix in (*_SCRIPTS, ".py") else path
        wanted = (stem, f"{stem}/index", f"{stem}/{package_file}")
        return [self._by_stem[stem] for stem in wanted if stem in self._by_stem][:1]

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        return {os.path.splitext(file)[0]: file for file in self.files}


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
