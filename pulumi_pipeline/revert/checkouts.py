"""Gives a stack the files of an old commit, in a temporary work tree. The user's own files are only read."""

import json
import os
import shutil
import threading
from pathlib import Path

import yaml
from msgspec.structs import replace
from yaml.representer import SafeRepresenter

from pulumi_pipeline.model.errors import PipelineError, explaining
from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.model.layout import Pin, Project, Stack
from pulumi_pipeline.pulumi_cli.backend import backend_folder, backend_identity, backend_url
from pulumi_pipeline.pulumi_cli.config_file import KEY_FIELDS
from pulumi_pipeline.repository.git import Git, GitError
from pulumi_pipeline.revert.installation import Installer, with_own_python
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.system.run_folder import RunFolder
from pulumi_pipeline.system.yaml_loader import compose_yaml, key_of
from pulumi_pipeline.workspace.changes.files import Tree
from pulumi_pipeline.workspace.config.documents import read_document
from pulumi_pipeline.workspace.discovery.projects import (
    PROJECT_FILES,
    find_project_files,
    project_from,
    project_names,
)
from pulumi_pipeline.workspace.discovery.stack_file import read_stack_file
from pulumi_pipeline.workspace.pipeline import Pipeline
from pulumi_pipeline.workspace.work_tree import never_committed

_WHOLE_AND_UNHOOKED = ("-c", "core.hooksPath=/dev/null", "-c", "core.sparseCheckout=false")


class Checkouts:
    """One work tree for each commit, made when it is first needed and removed by `close`."""

    def __init__(self, pipeline: Pipeline, git: Git) -> None:
        self._pipeline = pipeline
        self._estate = pipeline.estate
        self._git = git
        # A later run removes this folder if we are killed.
        self._folder = RunFolder()
        self._trees: dict[str, Path] = {}
        self._lock = threading.Lock()
        self.installer = Installer(pipeline.estate)
        self.notes: list[str] = []

    def close(self) -> None:
        for tree in (*self._trees.values(), *self._left_by_killed_runs()):
            with ignoring(GitError, doing="removing a temporary work tree"):
                self._git.run("worktree", "remove", "--force", "--force", str(tree))
        self._folder.close(is_masked=True)

    def _left_by_killed_runs(self) -> list[Path]:
        """Return our work trees that git still lists, though their folders have been removed."""
        lines = (self._git.ask("worktree", "list", "--porcelain") or "").split("\n")
        listed = (Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree "))
        runs = self._folder.path.resolve().parent
        return [tree for tree in listed if tree.is_relative_to(runs) and not tree.exists()]

    def stack_at(self, stack: Stack, commit: str, digests: Digests) -> Stack:
        """Return the same stack, in the same backend and with today's `settings`, with a commit's files."""
        with self._lock, explaining(f"The files of {commit[:7]} can't be checked out", "Check the disk."):
            tree = self._tree(commit)
            old = replace(stack, project=self._project(stack, tree, commit), pin=Pin(commit, digests, tree))
            old = self._with_stack_file(stack, old)
        if backend_identity(old) != backend_identity(stack):
            folder = backend_folder(stack)
            url = f"file://{folder}" if folder else backend_url(stack)
            old = replace(old, env={**old.env, "PULUMI_BACKEND_URL": url})
        return with_own_python(self._estate, old)

    def _tree(self, commit: str) -> Path:
        if commit not in self._trees:
            # A program may use the name of the repository's folder.
            tree = self._folder.path.resolve() / "scratch" / commit[:12] / self._estate.root.name
            self._git.run(*_WHOLE_AND_UNHOOKED, "worktree", "add", "--quiet", "--detach", str(tree), commit)
            self._trees[commit] = tree
            if (tree / ".gitmodules").exists():
                Git(tree).run(
                    *_WHOLE_AND_UNHOOKED, "submodule", "update", "--init", "--recursive", timeout=600
                )
            # The `inputs` gate checks today's copies, and an old one would remove what was added since.
            for path in never_committed(self._pipeline):
                if (tree / path).parent.resolve().is_relative_to(tree):
                    _copy(self._estate.root / path, tree / path)
        return self._trees[commit]

    def _project(self, stack: Stack, tree: Path, commit: str) -> Project:
        """Find the project where it is today, or else by its name, which is how Pulumi knows a stack."""
        today = self._estate.scopes_dir / stack.scope if stack.removed else stack.project.directory
        folder = tree / self._estate.relative(today)

        found = [folder / name for name in PROJECT_FILES if (folder / name).is_file()][:1] or [
            file
            for file in find_project_files(tree, tree)
            if stack.project.name in project_names(file.read_text(errors="replace"))
        ]
        if len(found) == 1:
            label = f"{found[0].relative_to(tree)} at {commit[:7]}"
            project = project_from(read_document(found[0], label).value, found[0], stack.scope, label)
            if project.name == stack.project.name:
                return project
        raise PipelineError(
            f"{commit[:7]} has no one project called {stack.project.name}, so Pulumi would take its files "
            f"for another stack than {stack.id}."
        )

    def _with_stack_file(self, today: Stack, old: Stack) -> Stack:
        """Bring in a stack file that git ignores, and give an old one the stack's present key."""
        assert old.pin is not None
        path = self._estate.relative(today.file)
        if not os.path.lexists(old.file):
            if self._git.ask("check-ignore", "--quiet", "--", path) is None or not today.file.exists():
                return replace(old, needs_file=False)
            _copy(today.file, old.file)
            self.notes.append(
                f"{path} is ignored by git, so {today.id} keeps the config that it has there now."
            )
            config = Tree(self._pipeline.files, self._git).digests(today).config
            return replace(old, pin=replace(old.pin, digests=replace(old.pin.digests, config=config)))
        was, now = read_stack_file(self._estate, old), read_stack_file(self._estate, today)
        key = {name: str(now[name]) for name in KEY_FIELDS if now.get(name)}
        if key and key != {name: was[name] for name in KEY_FIELDS if was.get(name)}:
            if "'secure':" in str(was):
                self.notes.append(
                    f"The key in {path} has changed since {old.pin.commit[:7]}. The old file's secrets "
                    f"need the old key, so Pulumi will put the state of {today.id} under that key too."
                )
            else:
                _set_key(old.file, key)
        return old


def _copy(source: Path, target: Path) -> None:
    if not source.exists():
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.is_dir() and not target.is_symlink():
        shutil.rmtree(target)
    target.unlink(missing_ok=True)
    if source.is_dir():
        shutil.copytree(source, target)
    else:
        shutil.copy(source, target)


def _set_key(file: Path, key: dict[str, str]) -> None:
    """Replace a stack file's key fields. YAML is edited as nodes, so that `1.10` doesn't become `1.1`."""
    content = file.read_bytes()
    file.unlink()  # It may be a link to a file outside the work tree.
    if file.suffix == ".json":
        rest = {name: value for name, value in json.loads(content).items() if name not in KEY_FIELDS}
        file.write_text(json.dumps(key | rest))
        return
    top = SafeRepresenter().represent_dict(key)
    for old in compose_yaml(content, file.name).documents:
        top.value += [pair for pair in old.value if key_of(pair[0]) not in KEY_FIELDS]
    file.write_text(yaml.serialize(top, allow_unicode=True), encoding="utf-8")
