"""Reads `go.mod` and `go.work`."""

import re
from collections.abc import Iterator

from pulumi_pipeline.workspace.discovery.packages.ecosystem import Ecosystem
from pulumi_pipeline.workspace.discovery.packages.manifests import Use, join, path_from

_TOKEN = re.compile(r'"([^"]*)"|`([^`]*)`|//.*|(=>|[()]|(?:(?!//|=>)[^\s()])+)')


class Go(Ecosystem):
    manifest_names = ("go.mod",)
    source_suffixes = (".go",)

    def of_program(self, folder: str, toolchain: str) -> Iterator[Use]:
        module = self.manifests.nearest(folder, "go.mod")
        if module is None:
            return
        yield Use("package", module)
        yield from self._replacements(module, "go.mod")
        top = self.manifests.nearest(folder, "go.work")
        if top is None:
            return
        yield from (Use("file", join(top, name)) for name in ("go.work", "go.work.sum"))
        yield from self._replacements(top, "go.work")
        required = {words[0] for words in self._directives(module, "go.mod", "require")}
        for words in self._directives(top, "go.work", "use"):
            used = path_from(top, words[0])
            names = {words[0] for words in self._directives(used, "go.mod", "module")}
            # In a workspace, a module can import another without requiring it.
            yield Use("package" if names & required else "importable", used)
            yield from self._replacements(used, "go.mod")

    def of_package(self, folder: str) -> Iterator[Use]:
        """Go ignores a dependency's own `replace` lines, so a package leads to no other."""
        yield from (Use("file", join(folder, name)) for name in ("go.mod", "go.sum"))

    def _replacements(self, folder: str, name: str) -> Iterator[Use]:
        for words in self._directives(folder, name, "replace"):
            if words[-2:-1] == ["=>"] and words[-1].startswith("."):
                yield Use("package", path_from(folder, words[-1]))

    def _directives(self, folder: str, name: str, verb: str) -> Iterator[list[str]]:
        """Yield the arguments of each directive with this verb, whether it is alone or in a block."""
        block: list[str] = []
        for line in self.manifests.text(join(folder, name)).splitlines():
            words = [word for groups in _TOKEN.findall(line) if (word := "".join(groups))]
            if words[-1:] == ["("]:
                block = words[:1]
            elif words[-1:] == [")"]:
                block = []
            elif words and (whole := [*block, *words])[0] == verb and whole[1:]:
                yield whole[1:]
