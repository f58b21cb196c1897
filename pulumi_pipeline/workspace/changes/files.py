"""Says which files belong to a step, and computes their digests."""

import hashlib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.model.ids import matches
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.repository.commits import blobs_at, blobs_in_work_tree, content_at
from pulumi_pipeline.repository.git import Git, find_root
from pulumi_pipeline.workspace.changes.links import Links, path_and_folders
from pulumi_pipeline.workspace.config.declared import StepIndex
from pulumi_pipeline.workspace.config.path_globs import PathGlobs
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.discovery.packages.graph import PackageGraph
from pulumi_pipeline.workspace.discovery.packages.manifests import Manifests
from pulumi_pipeline.workspace.discovery.projects import STACK_FILE, program_folder
from pulumi_pipeline.workspace.discovery.stack_file import meaning, parse_stack_file, read_stack_file

_PLAIN_NAME = re.compile(r"[\w.@+-]+")


class StepFiles:
    """Says which files belong to which steps.

    A step's files are its project and `main:`, its own stack file, the repository's packages and lock files
    that its manifests lead to, and its `watch` paths.

    Other stacks' files and nested projects are left out. So are our own reports and output files
    (`is_ours`), unless watched: each run would otherwise change the program that it had just applied.
    A file also counts wherever a symbolic link shows it, and a submodule for all that is in it.
    """

    def __init__(self, estate: Estate, index: StepIndex, is_ours: Callable[[str], bool]) -> None:
        self.estate = estate
        self._index = index
        self._is_ours = is_ours
        self._projects: dict[str, str] = {}
        self._mains: dict[str, list[str]] = defaultdict(list)
        self._scopes_below: dict[str, set[str]] = defaultdict(set)
        self._config_folders: dict[str, list[str]] = defaultdict(list)
        self._steps_of = grouped((stack.scope, stack.id) for stack in estate.stacks.values())
        for scope, project in estate.projects.items():
            self._projects[self._folder(project.directory)] = scope
            self._config_folders[self._folder(project.config_directory)].append(scope)
            if project.main:
                self._mains[self._folder(program_folder(project.main))].append(scope)
            for folder in (project.directory, project.config_directory, project.main or project.directory):
                for around in path_and_folders(self._folder(folder)):
                    self._scopes_below[around].add(scope)
        self._links = Links(estate.root)
        self.watches = {pattern: Watch(globs, self._links) for pattern, globs in estate.config.watch.items()}

    @cached_property
    def packages(self) -> PackageGraph:
        """The programs' dependencies, as the work tree's manifests give them."""
        return PackageGraph(self.estate, Manifests(self.estate.root, lambda: self._listed))

    def packages_at(self, git: Git, commit: str, blobs: Mapping[str, str]) -> PackageGraph:
        """Return the dependencies that a commit's own manifests give, so that its digests never change."""
        now = self._first_blobs
        differing = {path for path, _ in now.items() ^ blobs.items()}
        if not any(map(self.packages.is_manifest, differing)):
            return self.packages
        overlay = {
            path: partial(content_at, git, commit, path) if path in blobs else None for path in differing
        }
        return PackageGraph(self.estate, Manifests(self.estate.root, lambda: self._listed, overlay))

    @cached_property
    def _first_blobs(self) -> Mapping[str, str]:
        return blobs_in_work_tree(Git(self.estate.root))

    @cached_property
    def _listed(self) -> list[str]:
        """Every path that git doesn't ignore, those inside submodules included."""
        if find_root(self.estate.root) is None:
            return []
        git = Git(self.estate.root)
        tracked = git.fields("ls-files", "-z", "--recurse-submodules")
        return [*tracked, *git.fields("ls-files", "-z", "--others", "--exclude-standard")]

    def _folder(self, path: Path) -> str:
        relative = self.estate.relative(path)
        return "" if relative == "." else relative

    def as_stack_file(self, path: str) -> list[str] | None:
        """Return the steps, existing or not, whose stack file this is. None if it is no stack file."""
        folder, name = posixpath.split(path)
        found = STACK_FILE.fullmatch(name) if folder in self._config_folders else None
        if found is None:
            return None
        scopes = self._config_folders[folder]
        return [
            f"{scope}/{found[1]}" for scope in scopes if self.estate.projects[scope].file.suffix == found[2]
        ]

    def programs_of(self, path: str, packages: PackageGraph | None = None) -> set[str]:
        """Return the scopes whose programs hold this file or depend on it, by default in the work tree."""
        names = [name for name in self._links.names(path) if self.as_stack_file(name) is None]
        scopes = {scope for name in names for scope in self._programs_at(name)}
        scopes.update(*map((packages or self.packages).users, names))
        return scopes if scopes and not self._is_ours(path) else set()

    def is_in_project(self, stack: Stack, path: str) -> bool:
        """Say whether the stack's project or `main:` holds this file, rather than a package that it uses."""
        names = (name for name in self._links.names(path) if self.as_stack_file(name) is None)
        return any(stack.scope in self._programs_at(name) for name in names)

    def _programs_at(self, path: str) -> list[str]:
        # Git gives a folder's own path only for a submodule or a link.
        scopes = [*self._scopes_below.get(path, ())]
        folder = path
        while folder and folder not in self._projects:
            folder = posixpath.dirname(folder)
            scopes += self._mains.get(folder, ())
        if folder in self._projects:
            scopes.append(self._projects[folder])
        return scopes

    def owners(self, path: str) -> set[str]:
        named = (step for name in self._links.names(path) for step in self.as_stack_file(name) or ())
        steps = {step for step in named if step in self.estate.stacks}
        for scope in self.programs_of(path):
            steps.update(self._steps_of[scope])
        for pattern, globs in self.watches.items():
            if globs.match(path):
                steps.update(self._index.matching(pattern))
        return steps

    def watches_of(self, stack: Stack) -> list[str]:
        return [pattern for pattern in self.watches if matches(pattern, stack.id)]

    def is_in_program(self, stack: Stack, path: str) -> bool:
        watches = (self.watches[pattern] for pattern in self.watches_of(stack))
        return stack.scope in self.programs_of(path) or any(watch.match(path) for watch in watches)

    def roots(self, stack: Stack) -> list[str]:
        """List paths that hold all of the step's program between them, so that git needn't look elsewhere."""
        project = stack.project
        folders = (
            project.directory,
            project.config_directory,
            program_folder(project.main or project.directory),
        )
        watched = (root for pattern in self.watches_of(stack) for root in self.watches[pattern].roots)
        used = self.packages.roots.get(stack.scope, ())
        roots = set(map(self._enclosing_submodule_or_link, (*map(self._folder, folders), *watched, *used)))
        roots |= set(map(self._enclosing_submodule_or_link, self._links.targets_within(roots)))
        return ["."] if "" in roots else sorted(roots)

    def _enclosing_submodule_or_link(self, path: str) -> str:
        """Return the submodule or link that holds this path, if any, since git reports nothing inside one."""
        for around in reversed(list(path_and_folders(path))):
            found = self.estate.root / around
            if os.path.islink(found) or not os.path.isdir(found) or os.path.lexists(found / ".git"):
                return around
        return "" if ".." in path.split("/") else path


class Watch:
    def __init__(self, globs: Sequence[str], links: Links) -> None:
        self._globs = PathGlobs(globs)
        self._links = links
        self.roots = [_literal_prefix(glob) for glob in globs if not glob.startswith("!")]
        # `lib/src/**` doesn't match `lib`, which is all that git says when that submodule moves.
        self._folders = {
            folder
            for glob in globs
            for folder in path_and_folders(glob.removeprefix("./").removeprefix("/").rpartition("/")[0])
        }

    def match(self, path: str) -> bool:
        return any(name in self._folders or self._globs.match(name) for name in self._links.names(path))


def _literal_prefix(glob: str) -> str:
    """Return the path that holds all of a glob's matches. One with no inner `/` matches at any depth."""
    parts = glob.removeprefix("./").removeprefix("/").split("/") if "/" in glob.rstrip("/ ") else []
    return "/".join(takewhile(_PLAIN_NAME.fullmatch, parts))


class Tree:
    """Computes the digests of steps' files in a commit or, given none, in the work tree."""

    def __init__(self, files: StepFiles, git: Git, commit: str | None = None) -> None:
        self._files = files
        self._git = git
        self._commit = commit
        self.blobs = blobs_at(git, commit) if commit else blobs_in_work_tree(git)
        self._watched: dict[str, list[str]] = {}
        self._programs: dict[tuple[str, ...], str] = {}

    @cached_property
    def _by_scope(self) -> Mapping[str, list[str]]:
        files = self._files
        packages = files.packages_at(self._git, self._commit, self.blobs) if self._commit else None
        return grouped((scope, path) for path in self.blobs for scope in files.programs_of(path, packages))

    def program_paths(self, stack: Stack) -> list[str]:
        return self._with_watched(stack, self._by_scope.get(stack.scope, ()))

    def has_program(self, stack: Stack, digest: str) -> bool:
        """Say whether a stamp's digest is that of the program here.

        Stamps from before packages counted as a step's files have the digest of the rest.
        """
        if digest == self.digests(stack).program:
            return True
        own = (path for path in self._by_scope.get(stack.scope, ()) if self._files.is_in_project(stack, path))
        return digest == self._digest_of(self._with_watched(stack, own))

    def _digest_of(self, paths: Iterable[str]) -> str:
        return _digest(f"{path}\0{self.blobs[path]}" for path in paths)

    def _with_watched(self, stack: Stack, unwatched: Iterable[str]) -> list[str]:
        paths = set(unwatched)
        for pattern in self._files.watches_of(stack):
            if pattern not in self._watched:
                self._watched[pattern] = list(filter(self._files.watches[pattern].match, self.blobs))
            paths.update(self._watched[pattern])
        return sorted(paths)

    def digests(self, stack: Stack) -> Digests:
        key = (stack.scope, *self._files.watches_of(stack))
        if key not in self._programs:
            self._programs[key] = self._digest_of(self.program_paths(stack))
        return Digests(self._programs[key], _digest([self._stack_file(stack)]))

    def _stack_file(self, stack: Stack) -> str:
        estate = self._files.estate
        if self._commit is None:
            return meaning(read_stack_file(estate, stack))
        path = estate.relative(Path(os.path.realpath(stack.file)))
        if path not in self.blobs and not stack.needs_file:
            return meaning({})
        try:
            return meaning(parse_stack_file(content_at(self._git, self._commit, path), path))
        except PipelineError:
            return "absent or broken"


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256(os.fsencode("\0".join(parts))).hexdigest()[:32]
