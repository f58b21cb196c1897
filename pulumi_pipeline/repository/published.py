"""What git is about to publish: the tracked files, the index's changes, and commits."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from pulumi_pipeline.repository.git import Git, GitError
from pulumi_pipeline.repository.published_objects import AS_STORED, ObjectReader

_SUBMODULE = "160000"
# Plumbing, with each choice spelled out, so that no setting hides a change.
_RAW_DIFF = ("--raw", "-z", "--no-abbrev", "--find-renames", "-l2000", "--ignore-submodules=none")
_COMMITS_AT_ONCE = 500


class Version(NamedTuple):
    path: str
    blob: str | None  # a submodule has none


class Change(NamedTuple):
    """A file as it is now, and as each parent had it."""

    now: Version
    before: tuple[Version, ...]


class Commit(NamedTuple):
    """A commit, or an annotated tag, which has only a message."""

    id: str
    message: bytes
    changes: list[Change]


def tracked_files(git: Git, folder: str = ".") -> list[Version]:
    versions = {}
    for entry in git.fields("--literal-pathspecs", "ls-files", "--stage", "-z", "--", folder):
        details, path = entry.split("\t", 1)
        mode, blob, _ = details.split()
        versions[path] = _version(path, mode, blob)
    return list(versions.values())


def staged_changes(git: Git, environment: Mapping[str, str]) -> list[Change]:
    """List what the next commit adds. During a merge, that leaves out what the other side brings."""
    head, merge_head = _head_and_merge_file(git)
    parents = [head]
    if os.path.exists(merge_head):
        with open(merge_head, encoding="ascii") as file:
            parents += file.read().split()
    else:
        # Git runs the pre-merge-commit hook before it writes that file, but names each side in a variable.
        parents += [name.removeprefix("GITHEAD_") for name in environment if name.startswith("GITHEAD_")]
    compare = (AS_STORED, "diff-index", "--cached", "--ita-invisible-in-index", *_RAW_DIFF)
    return _changed_from_every_parent(
        [next(_diffs(git.fields(*compare, parent, "--")), {}) for parent in parents]
    )


def range_revisions(git: Git, commit_range: str) -> list[str]:
    """Return the ids that `A..B` stands for. Those to leave out start with ^."""
    revisions: list[str] = []
    # Git reads `..HEAD` as no commits, and an unset variable in CI must not pass for a clean range.
    if commit_range.strip() and not commit_range.startswith(("-", "..", "^")):
        revisions = (git.ask(AS_STORED, "rev-parse", "--revs-only", commit_range, "--") or "").split()
    # A full id passes rev-parse whether or not the clone has it, and so does a file or a folder.
    as_commits = [f"{revision}^{{commit}}" for revision in revisions]
    if not revisions or git.ask(AS_STORED, "rev-list", "--max-count=0", *as_commits, "--") is None:
        raise GitError(
            f"{commit_range!r} is not a range of commits in this clone.",
            "Write it like origin/main..HEAD, and fetch both ends with their history.",
        )
    return revisions


def read_commits(git: Git, objects: ObjectReader, revisions: Sequence[str]) -> Iterator[Commit]:
    """Yield each commit of the revisions, oldest first, then each annotated tag that they name."""
    listed = git.run(AS_STORED, "rev-list", "--reverse", "--topo-order", "--parents", *revisions, "--")
    family = [line.split() for line in listed.splitlines()]
    for at in range(0, len(family), _COMMITS_AT_ONCE):
        batch = family[at : at + _COMMITS_AT_ONCE]
        diffs = _diffs_against_each_parent(git, batch)
        for commit, *parents in batch:
            header, message = _header_and_message(objects, commit)
            if not parents and b"\nparent " in header:
                raise GitError(
                    f"This clone's history stops at {commit[:12]}, so what that commit adds is unknown.",
                    "Run git fetch --unshallow. On GitHub Actions, check out with fetch-depth: 0.",
                )
            yield Commit(commit, message, _changed_from_every_parent([next(diffs) for _ in parents or [""]]))
    commits = {commit for commit, *_ in family}
    for tip in revisions:
        if tip[0] not in "^-" and tip not in commits:
            yield from _tags(objects, tip)


def _tags(objects: ObjectReader, object_id: str) -> Iterator[Commit]:
    """Yield the annotated tag with this id, and any tag that it points to, since a push sends those too."""
    header, message = _header_and_message(objects, object_id)
    while header.startswith(b"object "):
        yield Commit(object_id, message, [])
        object_id = header.split()[1].decode()
        header, message = _header_and_message(objects, object_id)


def _head_and_merge_file(git: Git) -> tuple[str, str]:
    answer = _lines(git, "rev-parse", "--git-path", "MERGE_HEAD", "--revs-only", "HEAD")
    # Before the first commit, everything is new.
    head = answer[1] if len(answer) > 1 else _lines(git, "hash-object", "-t", "tree", os.devnull)[0]
    return head, os.path.join(git.root, answer[0])


def _lines(git: Git, *arguments: str) -> list[str]:
    return git.run(*arguments).split("\n")


def _header_and_message(objects: ObjectReader, object_id: str) -> tuple[bytes, bytes]:
    header, _, message = b"".join(objects.blocks(object_id)).partition(b"\n\n")
    return header, message


def _diffs_against_each_parent(git: Git, family: list[list[str]]) -> Iterator[dict[str, Change]]:
    pairs = "".join(
        f"{commit} {parent}".strip() + "\n" for commit, *parents in family for parent in parents or [""]
    )
    compare = (AS_STORED, "diff-tree", "--stdin", "-r", "--root", "--always", *_RAW_DIFF)
    return _diffs(os.fsdecode(git.read(*compare, stdin=pairs.encode())).split("\0")[:-1])


def _diffs(raw: list[str]) -> Iterator[dict[str, Change]]:
    """Parse git's raw diff format into changes by path. A commit's id starts a new diff."""
    changes: dict[str, Change] | None = None
    fields = iter(raw)
    for field in fields:
        if not field.startswith(":"):
            if changes is not None:
                yield changes
            changes = {}
            continue
        changes = {} if changes is None else changes
        old_mode, mode, old_blob, blob, status = field[1:].split()
        old_path = next(fields)
        path = next(fields) if status[0] in "RC" else old_path
        if status == "U":
            raise GitError("The index has a merge conflict.", "Resolve it and git add the files.")
        if status != "D":
            before = () if status == "A" else (_version(old_path, old_mode, old_blob),)
            changes[path] = Change(_version(path, mode, blob), before)
    if changes is not None:
        yield changes


def _changed_from_every_parent(diffs: list[dict[str, Change]]) -> list[Change]:
    """List the files that differ from every parent. For a merge, that is what neither side had."""
    return [
        Change(change.now, tuple(version for diff in diffs for version in diff[path].before))
        for path, change in diffs[0].items()
        if all(path in diff for diff in diffs)
    ]


def _version(path: str, mode: str, blob: str) -> Version:
    return Version(path, None if mode == _SUBMODULE else blob)
