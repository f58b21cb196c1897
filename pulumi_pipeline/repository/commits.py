"""Questions about commits, and the files in them."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from pulumi_pipeline.repository.git import Git

# Undoes the settings that would hide or rename a changed path.
_EVERY_PATH = ("--no-renames", "--no-ext-diff", "--no-relative", "--ignore-submodules=none")
# GitPython parses no commit or tree of a SHA-256 repository, so there git is asked.
_SHA1_LENGTH = 40


def resolve(git: Git, name: str) -> str | None:
    """Return the id of the commit that a name stands for, or None if this clone has no such commit."""
    return git.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")


def current_branch(git: Git) -> str | None:
    """Return the branch that is checked out, or None if HEAD is detached."""
    ref = git.ask("symbolic-ref", "--quiet", "HEAD")
    return ref and ref.removeprefix("refs/heads/")


def upstream_of(git: Git, branch: str) -> tuple[str | None, str | None]:
    """Return the remote that a branch tracks, and the full name of the branch there."""
    from pulumi_pipeline.repository.gitpython import opened

    with opened(git, ".git/config") as repo:
        # GitPython leaves a quote in a branch's name escaped, as the file has it.
        config, section = repo.config_reader("repository"), 'branch "{}"'.format(branch.replace('"', r"\""))
        remote, tracked = (config.get(section, key, fallback=None) for key in ("remote", "merge"))
    return remote, tracked and tracked.replace(r"\"", '"')


def is_shallow(git: Git) -> bool:
    return git.ask("rev-parse", "--is-shallow-repository") == "true"


def is_ancestor(git: Git, older: str, newer: str) -> bool:
    """Say whether `older` is in the history of `newer`. In a shallow clone, False may be wrong."""
    return git.ask("merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None


def merge_base(git: Git, one: str, other: str) -> str | None:
    return git.ask("merge-base", "--end-of-options", one, other)


def subject(git: Git, commit: str) -> str:
    """Return the first line of a commit's message, or "" if this clone lacks the commit."""
    from pulumi_pipeline.repository.gitpython import opened

    found = resolve(git, commit)
    if found is None:
        return ""
    if len(found) != _SHA1_LENGTH:
        return git.run("log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%s", found, "--")
    with opened(git, f"the commit {found}") as repo:
        return str(repo.commit(found).summary)


def paths_between(git: Git, old: str, new: str | None = None) -> list[str]:
    """List the paths that differ between two commits, or a commit and the work tree.

    A rename gives both its paths.
    """
    return git.fields("diff", "-z", "--name-only", *_EVERY_PATH, old, *([new] if new else []), "--")


def commits_touching(git: Git, span: str, paths: Iterable[str], most: int) -> list[str]:
    """List the newest commits of a span, such as `A..B`, that change one of the paths."""
    return git.run("--literal-pathspecs", "rev-list", f"-{most}", span, "--", *paths).split()


def history_had(git: Git, span: str, path: str, blob: str | None) -> bool:
    """Say whether a commit of the span set this path to this content, or, for None, deleted it."""
    walk = ("--full-history", "--diff-merges=separate", "--root", "--no-follow")
    show = ("--format=", "--raw", "--no-abbrev", "--no-show-signature", "--no-color", *_EVERY_PATH)
    log = git.run("--literal-pathspecs", "log", *walk, *show, span, "--", path)
    became = {line.split()[3] for line in log.split("\n") if line.startswith(":")}
    return blob in became if blob else any(not each.strip("0") for each in became)


def lines_ever_added(git: Git, path: str) -> str:
    """Return every line that a commit in HEAD's history added to a file, under any of its names."""
    show = ("--format=", "--patch", "--unified=0", "--no-color", "--no-ext-diff", "--no-show-signature")
    log = git.run("--literal-pathspecs", "log", "--follow", "--root", *show, "HEAD", "--", path)
    return "\n".join(line[1:] for line in log.split("\n") if line.startswith("+"))


def blobs_at(git: Git, commit: str) -> dict[str, str]:
    """Return the id of each file in a commit, by its path. A submodule has the id of its commit."""
    from git.objects.fun import traverse_tree_recursive

    from pulumi_pipeline.repository.gitpython import opened

    tree = git.run("rev-parse", "--verify", "--end-of-options", f"{commit}^{{tree}}")
    if len(tree) != _SHA1_LENGTH:
        entries = (entry.split("\t", 1) for entry in git.fields("ls-tree", "-r", "-z", tree))
        return {path: about.split()[2] for about, path in entries}
    with opened(git, f"the files of {commit}") as repo:
        files = traverse_tree_recursive(repo.odb, bytes.fromhex(tree), "")
    return {path: blob.hex() for blob, _, path in files}


def content_at(git: Git, commit: str, path: str) -> bytes:
    """Return a file's content in a commit. Raise `GitError` if the commit has no such file."""
    return read_object(git, f"{commit}:{path}", "blob")


def read_object(git: Git, name: str, kind: str) -> bytes:
    """Return the content of the blob or commit so named. Raise `GitError` if there is none of that kind."""
    from pulumi_pipeline.repository.gitpython import opened

    with opened(git, name) as repo:
        _, found, _, content = repo.git.get_object_data(name)
        # GitPython gives the kind as bytes, whatever its annotation says.
        if os.fsdecode(found) != kind:
            raise ValueError(f"it is no {kind}")
        return content


class Uncommitted(NamedTuple):
    path: str
    untracked: bool


def uncommitted(git: Git, within: Iterable[str] = ()) -> list[Uncommitted]:
    """List the changed and untracked files, below the given paths if any. No setting can hide one."""
    flags = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=none")
    within = tuple(within)
    entries = git.fields("--literal-pathspecs", "status", *flags, "--", *within)
    found = [Uncommitted(entry[3:], entry[:2] == "??") for entry in entries]
    return list(dict.fromkeys([*found, *(Uncommitted(path, False) for path in _hidden_edits(git, within))]))


def _hidden_edits(git: Git, within: Iterable[str]) -> list[str]:
    """List the edited files that `git status` is told to pass over, by assume-unchanged or skip-worktree."""
    edited, indexed = [], {}
    for entry in git.fields("--literal-pathspecs", "ls-files", "-v", "--stage", "-z", "--", *within):
        # The tag is S for skip-worktree, and in lower case for assume-unchanged.
        if entry[0] in "Ssh" and entry.startswith("100", 2):
            about, path = entry.split("\t", 1)
            if (git.root / path).is_file():
                indexed[path] = about.split()[2]
            elif entry[0] == "h":  # A sparse checkout leaves out the others on purpose.
                edited.append(path)
    return edited + [path for path, blob in _hashed(git, list(indexed)).items() if blob != indexed[path]]


def _hashed(git: Git, paths: list[str]) -> dict[str, str]:
    """Return the id that each of these files would have if it were committed."""
    blobs: dict[str, str] = {}
    for start in range(0, len(paths), 200):
        batch = paths[start : start + 200]
        blobs.update(zip(batch, git.run("hash-object", "--", *batch).split(), strict=True))
    return blobs


def blobs_in_work_tree(git: Git) -> dict[str, str]:
    """Return the id that each file would have if all were committed, to compare with `blobs_at`."""
    entries = (entry.split("\t", 1) for entry in git.fields("ls-files", "--stage", "-z"))
    blobs = {path: about.split()[1] for about, path in entries}
    to_hash = []
    for path, _ in uncommitted(git):
        file = git.root / path
        blobs.pop(path, None)
        if file.is_symlink():
            blobs[path] = git.run("hash-object", "--stdin", stdin=os.fsencode(os.readlink(file)))
        elif file.is_dir():
            blobs[path] = "a submodule with changes"
        elif file.is_file():
            to_hash.append(path)
    return blobs | _hashed(git, to_hash)
