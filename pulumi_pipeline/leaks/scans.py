"""The canary's scans: files, the index, a range of commits, and a push."""

import errno
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from pulumi_pipeline.leaks.findings import LeakReport
from pulumi_pipeline.leaks.parallel import map_batches
from pulumi_pipeline.leaks.policy import load_policy
from pulumi_pipeline.leaks.scanner import Scanner, Source
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.repository import published
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.repository.published import Change, Version
from pulumi_pipeline.repository.published_objects import BLOCK, ObjectReader
from pulumi_pipeline.repository.push import pushed_revisions


def scan_files(root: Path, names: Sequence[str] = ()) -> LeakReport:
    """Scan the named files and folders as they are on disk, or else every tracked file."""
    scanner = Scanner(load_policy(root))
    if not names:
        _scan_tracked(scanner, root, ".")
    top = os.path.realpath(root)
    for location in dict.fromkeys(map(_locate, names)):
        inside = os.path.commonpath([top, location]) == top
        path = os.path.relpath(location, top) if inside else location
        if not os.path.isdir(location) or os.path.islink(location):
            scanner.scan_file(Source(path, partial(_read_file, location)))
        elif not (inside and _is_repository(root) and _scan_tracked(scanner, root, path)):
            for file in _walk(location, scanner):
                path = os.path.relpath(file, top) if inside else file
                scanner.scan_file(Source(path, partial(_read_file, file)))
    return scanner.report()


def scan_staged(root: Path) -> LeakReport:
    git, scanner = _open(root), Scanner(load_policy(root))
    with closing(ObjectReader(git)) as new, closing(ObjectReader(git)) as old:
        _scan_changes(scanner, published.staged_changes(git, os.environ), new, old)
    return scanner.report()


def scan_for_pre_commit(root: Path, names: Sequence[str], environment: Mapping[str, str]) -> LeakReport:
    """Scan what pre-commit was asked about: the index, a range or whole files.

    It gives a hook only names, so which of those it was is worked out here.
    """
    # Git sets this for a commit's hooks.
    if "GIT_INDEX_FILE" in environment or not names:
        return scan_staged(root)
    if "PRE_COMMIT_FROM_REF" in environment:
        return scan_range(root, "{PRE_COMMIT_FROM_REF}..{PRE_COMMIT_TO_REF}".format_map(environment))
    if _is_plain_run():
        return scan_staged(root)
    scanner = Scanner(load_policy(root))
    for report in map_batches(partial(_scan_named, root), names):
        scanner.add(report)
    return scanner.report()


def _scan_named(root: Path, names: Sequence[str]) -> LeakReport:
    """Scan these files. Unlike a FILE argument, a link to a folder isn't followed."""
    scanner = Scanner(load_policy(root))
    for name in names:
        scanner.scan_file(Source(name, partial(_read_file, name)))
    return scanner.report()


def _is_plain_run() -> bool:
    """Say whether this is `pre-commit run` with no choice of files, which tries out the next commit."""
    import psutil

    for process in psutil.Process().parents():
        try:
            words = process.cmdline()
        except psutil.Error:
            return False
        if any(os.path.basename(word) in ("pre-commit", "pre_commit", "prek") for word in words[:4]):
            # It takes `-va` and abbreviations too.
            return not any(re.match(r"-[a-z]*a|--a|--fi|--dir|--last", word) for word in words[1:])
    return False


def scan_range(root: Path, commit_range: str) -> LeakReport:
    git = _open(root)
    return _scan_commits(git, published.range_revisions(git, commit_range))


def scan_push(root: Path, environment: Mapping[str, str]) -> LeakReport:
    git = _open(root)
    return _scan_commits(git, pushed_revisions(git, environment))


def _scan_commits(git: Git, revisions: list[str]) -> LeakReport:
    scanner = Scanner(load_policy(git.root))
    with closing(ObjectReader(git)) as new, closing(ObjectReader(git)) as old:
        for commit in published.read_commits(git, new, revisions):
            scanner.scan_message(commit.message, commit.id)
            _scan_changes(scanner, commit.changes, new, old, commit.id)
    return scanner.report()


def _scan_changes(
    scanner: Scanner, changes: list[Change], new: ObjectReader, old: ObjectReader, commit: str | None = None
) -> None:
    """Scan what each change adds.

    It takes two readers, since an old version is read while the new is open.
    """
    for change in changes:
        scanner.scan_file(_stored(change.now, new), [_stored(each, old) for each in change.before], commit)


def _stored(version: Version, objects: ObjectReader) -> Source:
    return Source(version.path, partial(objects.file_blocks, version.blob) if version.blob else None)


def _scan_tracked(scanner: Scanner, root: Path, folder: str) -> bool:
    """Scan the folder's tracked files, and say whether it has any. A submodule that is named has none."""
    files = [file for file in published.tracked_files(_open(root), folder) if file != (folder, None)]
    for report in map_batches(partial(_scan_batch, root), files):
        scanner.add(report)
    return bool(files)


def _scan_batch(root: Path, files: Sequence[Version]) -> LeakReport:
    scanner = Scanner(load_policy(root))
    with closing(ObjectReader(Git(root))) as objects:
        for path, blob in files:
            read = partial(_read_tracked, f"{root}/{path}", blob, objects) if blob else None
            scanner.scan_file(Source(path, read))
    return scanner.report()


def _read_tracked(location: str, blob: str, objects: ObjectReader) -> Iterator[bytes]:
    try:
        yield from _read_file(location)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        # Deleted but not staged, or outside a sparse checkout: git still has it.
        yield from objects.blocks(blob)


def _read_file(location: str) -> Iterator[bytes]:
    status = os.lstat(location)
    mode = status.st_mode
    if stat.S_ISLNK(mode):
        # Git publishes where a link points, not what is there.
        yield os.fsencode(os.readlink(location))
    elif stat.S_ISREG(mode) or stat.S_ISDIR(mode):
        # Asking for a whole block allocates one, which for most files costs more than reading them.
        size = min(BLOCK, status.st_size + 4096)
        with open(location, "rb", buffering=0) as file:
            yield from iter(partial(file.read, size), b"")
    else:
        raise OSError(errno.EINVAL, "it is not a regular file")


def _locate(name: str) -> str:
    """Return a name's absolute path, following linked folders but not a linked file."""
    if os.path.isdir(name):
        return os.path.realpath(name)
    if not name:
        raise PipelineError(
            "A FILE argument is empty.", "Name a file, or give none to scan all tracked files."
        )
    folder, file = os.path.split(name)
    return os.path.join(os.path.realpath(folder), file)


def _walk(top: str, scanner: Scanner) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise PipelineError(
            f"{scanner.mask(error.filename)} can't be listed: {error.strerror}.", "Check its permissions."
        )

    for folder, folders, files in os.walk(top, onerror=refuse):
        folders[:] = sorted(name for name in folders if name != ".git")
        # A link to a folder isn't followed, but where it points is published.
        links = [name for name in folders if os.path.islink(os.path.join(folder, name))]
        yield from (os.path.join(folder, name) for name in sorted(files + links))


def _is_repository(root: Path) -> bool:
    return (root / ".git").exists()


def _open(root: Path) -> Git:
    if not _is_repository(root):
        raise PipelineError(
            f"{root} is not the top of a git repository.",
            "Run this in one, or name what to scan: pulumi-pipeline leak-canary FILE...",
        )
    return Git(root)
