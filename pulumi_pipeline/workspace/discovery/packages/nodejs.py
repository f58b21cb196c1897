"""Reads `package.json`, the workspaces of npm, pnpm, yarn and bun, and `tsconfig.json`."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from typing import Any

from pulumi_pipeline.workspace.discovery.packages.ecosystem import Ecosystem
from pulumi_pipeline.workspace.discovery.packages.manifests import (
    Manifests,
    Members,
    Use,
    join,
    path_from,
    strings,
    upwards,
)
from pulumi_pipeline.workspace.source.files import mapping

PACKAGE_FILES = ("package.json", "package.yaml")
PNPM_WORKSPACE = "pnpm-workspace.yaml"
MANAGER_BY_FILE = {
    PNPM_WORKSPACE: "pnpm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_INSTALL_FILES = (*PACKAGE_FILES, *MANAGER_BY_FILE, "package-lock.json", "npm-shrinkwrap.json")
_TSCONFIG = "tsconfig.json"
# It stands for the folder of the tsconfig that is being compiled, even in one that this extends.
_CONFIG_DIR = "${configDir}"
_SCRIPTS = (".ts", ".tsx", ".mts", ".cts", ".js", ".jsx", ".mjs", ".cjs")
_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_PATH = re.compile(r"(?:file:|link:|portal:|(?:workspace:)?(?=\.))(.+)")
_ALIAS = re.compile(r"(?:workspace|npm):((?:@[^/@]+/)?[^@]+)")
_PACKAGE_AND_FILE = re.compile(r"((?:@[^/]+/)?[^/]*)/?(.*)", re.DOTALL)


class NodeJs(Ecosystem):
    manifest_names = (*PACKAGE_FILES, _TSCONFIG)
    source_suffixes = (*_SCRIPTS, ".json")

    def __init__(self, manifests: Manifests) -> None:
        super().__init__(manifests)
        self._members = cache(self._read_members)
        self._members_by_name = cache(self._read_members_by_name)

    def of_program(self, folder: str, toolchain: str) -> Iterator[Use]:
        yield from self.of_package(folder)
        package = self.manifests.nearest(folder, *PACKAGE_FILES)
        if package is None:
            return
        yield Use("package", package)
        # A workspace's root needn't declare its members, except to pnpm.
        if not self.manifests.exists(join(package, PNPM_WORKSPACE)):
            for folders in self._members_by_name(package).values():
                yield from (Use("importable", member) for member in folders)

    def of_package(self, folder: str) -> Iterator[Use]:
        configured = self.manifests.nearest(folder, _TSCONFIG)
        if configured is not None:
            yield from self.of_tsconfig(join(configured, _TSCONFIG))
        package = self.manifests.nearest(folder, *PACKAGE_FILES)
        if package is None:
            return
        top = self.workspace_of(package)
        # Node.js also finds what the workspace's root depends on.
        for each in {package, package if top is None else top}:
            yield from (Use("file", join(each, name)) for name in _INSTALL_FILES)
            yield from self._declared_by(each, self.members_beside(package))

    def workspace_of(self, package: str) -> str | None:
        """Return the root of the nearest workspace that lists this package, or that is this package."""
        return next((top for top in upwards(package) if package in (self._members(top) or ())), None)

    def members_beside(self, folder: str) -> dict[str, list[str]]:
        """Return the folders, by package name, of the members of the workspace that this folder is in."""
        package = self.manifests.nearest(folder, *PACKAGE_FILES)
        top = None if package is None else self.workspace_of(package)
        return {} if top is None else self._members_by_name(top)

    def package_file(self, folder: str) -> dict[str, Any]:
        return next(filter(None, (self.manifests.data(join(folder, name)) for name in PACKAGE_FILES)), {})

    def _read_members(self, top: str) -> Members | None:
        listed = self.manifests.data(join(top, PNPM_WORKSPACE)) or self.package_file(top).get("workspaces")
        # Yarn and bun also take the list under `packages`, as pnpm does.
        globs = list(strings(listed.get("packages") if isinstance(listed, dict) else listed))
        if any(glob.startswith("!") for glob in globs) and self._is_classic_yarn(top):
            globs = [glob for glob in globs if not glob.startswith("!")]  # It ignores them.
        return Members(top, globs) if globs else None

    def _is_classic_yarn(self, top: str) -> bool:
        return "# yarn lockfile v1" in self.manifests.text(join(top, "yarn.lock"))[:200]

    def _read_members_by_name(self, top: str) -> dict[str, list[str]]:
        members = self._members(top)
        found: dict[str, list[str]] = {}
        for folder in self.manifests.folders_with(*PACKAGE_FILES) if members else ():
            if members and folder in members:
                # npm names a member that has no name after its folder.
                scope, name = ["", *folder.split("/")][-2:]
                default = f"{scope}/{name}" if scope.startswith("@") else name
                found.setdefault(str(self.package_file(folder).get("name") or default), []).append(folder)
        return found

    def _declared_by(self, folder: str, members: dict[str, list[str]]) -> Iterator[Use]:
        manifest = self.package_file(folder)
        wanted = [each for section in _SECTIONS for each in mapping(manifest, section).items()]
        pnpm = self.manifests.data(join(folder, PNPM_WORKSPACE))
        overrides = [each.get("overrides") for each in (manifest, mapping(manifest, "pnpm"), pnpm)]
        wanted += (("", version) for version in strings([*overrides, manifest.get("resolutions")]))
        for name, version in wanted:
            if path := _PATH.match(str(version)):
                yield Use("package", path_from(folder, path[1]))
            alias = _ALIAS.match(str(version))
            for each in filter(None, (name, alias and alias[1])):
                yield from (Use("package", member) for member in members.get(each, ()))

    def of_tsconfig(self, file: str) -> Iterator[Use]:
        """Yield the file, those that it extends, and the code that its `paths` and `references` lead to."""
        chain = [file]
        self._extend(chain, file)
        yield from (Use("file", each) for each in chain)
        here, config = posixpath.dirname(file), self.manifests.data(file)

        def resolve(folder: str, written: str) -> str:
            is_ours = written.startswith(_CONFIG_DIR)
            return path_from(here if is_ours else folder, written.replace(_CONFIG_DIR, "."))

        base_folder, base_url = self._option(chain, "baseUrl")
        paths_folder, paths = self._option(chain, "paths")
        start = resolve(base_folder, base_url) if isinstance(base_url, str) else paths_folder
        yield from (self._code_at(resolve(start, target)) for target in strings(paths))
        included = (
            each for each in strings([config.get("include"), config.get("files")]) if each[:2] == ".."
        )
        for written in (*strings(config.get("references")), *included):
            yield self._code_at(path_from(here, written))

    def _extend(self, chain: list[str], file: str) -> None:
        """Append the files that this one extends, those whose options win first."""
        for written in reversed(list(strings(self.manifests.data(file).get("extends")))):
            for path in self._extended(posixpath.dirname(file), written):
                names = (path, f"{path}.json", join(path, _TSCONFIG))
                base = next((name for name in names if self.manifests.exists(name)), f"{path}.json")
                if base not in chain:
                    chain.append(base)
                    self._extend(chain, base)

    def _extended(self, folder: str, written: str) -> list[str]:
        """Resolve an `extends`, which is a relative path or a file in a package of the workspace."""
        if written.startswith("."):
            return [path_from(folder, written)]
        name, file = _PACKAGE_AND_FILE.findall(written)[0]
        return [path_from(member, file) for member in self.members_beside(folder).get(name, ())]

    def _option(self, chain: list[str], name: str) -> tuple[str, Any]:
        """Return the folder of the file whose compiler option wins, and that option's value."""
        for file in chain:
            options = mapping(self.manifests.data(file), "compilerOptions")
            if name in options:
                return posixpath.dirname(file), options[name]
        return "", None

    def _code_at(self, target: str) -> Use:
        """Return the folder that a tsconfig's path stands for. A file may import the files around it."""
        fixed = "/".join(takewhile(lambda name: "*" not in name, target.split("/")))
        is_file = fixed.endswith(self.source_suffixes) or any(
            self.manifests.exists(fixed + suffix) for suffix in _SCRIPTS
        )
        folder = posixpath.dirname(fixed) if is_file else fixed
        # `lib/src` stands for all of `lib`, if that is a package.
        around = posixpath.dirname(folder)
        is_part = posixpath.basename(folder) in ("src", "dist", "lib") and around
        return Use("package", around if is_part and self._is_package(around) else folder)

    def _is_package(self, folder: str) -> bool:
        return self.manifests.nearest(folder, *self.manifest_names) == folder
