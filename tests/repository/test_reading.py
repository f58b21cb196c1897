"""Reads through GitPython give git's own answers, in any thread, and leave no process running."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from pulumi_pipeline.repository import commits, position
from pulumi_pipeline.repository.git import Git, GitError
from pulumi_pipeline.repository.published_objects import BLOCK, ObjectReader

NAMES = ["a b/é.txt", "a b/deep/new\nline", os.fsdecode(b"latin-\xe9"), "back\\slash", "C:drive"]


def make(root, *flags):
    subprocess.run(["git", "init", "-q", "-b", "main", *flags, root], check=True)
    git = Git(root)
    for name in NAMES:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(os.fsencode(name))
    (root / "large").write_bytes(bytes(3 * BLOCK))
    (root / "link").symlink_to("large")
    git.run("add", "-A")
    git.run("update-index", "--add", "--cacheinfo", f"160000,{git.run('hash-object', 'large')},submodule")
    git.run("-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-qm", "Café\n\nA body")
    return git


@pytest.fixture
def git(tmp_path, monkeypatch, request):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    before = set(psutil.Process().children())
    yield make(tmp_path / "$HOME repo", f"--object-format={getattr(request, 'param', 'sha1')}")
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize("git", ["sha1", "sha256"], indirect=True)
def test_commits_trees_and_blobs_are_read_as_git_has_them(git):
    blobs = commits.blobs_at(git, "HEAD")

    assert blobs == {
        path: git.run("rev-parse", f"HEAD:{path}") for path in [*NAMES, "large", "link", "submodule"]
    }
    assert commits.subject(git, "HEAD") == "Café"
    with closing(ObjectReader(git)) as objects:
        for name in NAMES:
            assert next(objects.blocks(blobs["large"])) == bytes(BLOCK)
            assert b"".join(objects.blocks(blobs[name])) == os.fsencode(name)


def test_many_threads_read_at_once(git):
    def read(_):
        return commits.blobs_at(git, "HEAD"), commits.subject(git, "HEAD")

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(read, range(24))) == [read(0)] * 24


def test_what_is_missing_is_an_error_of_ours(git):
    tree = git.run("rev-parse", "HEAD:a b")
    (git.root / ".git/objects" / tree[:2] / tree[2:]).unlink()

    assert commits.subject(git, "1" * 40) == ""
    with pytest.raises(GitError, match="Couldn't read the files of HEAD"):
        commits.blobs_at(git, "HEAD")


@pytest.mark.parametrize("branch", ["main", "1.10", "Team/Fix.it", "é", "a#b;c", 'quo"te', "a]b"])
def test_a_branchs_upstream_is_read_in_a_linked_work_tree_too(git, branch, tmp_path):
    git.run("worktree", "add", "-q", "--detach", str(tmp_path / "linked"))
    assert commits.upstream_of(git, branch) == (None, None)

    git.run("config", f"branch.{branch}.remote", "team/2")
    git.run("config", f"branch.{branch}.merge", f"refs/heads/{branch}")

    for each in (git, Git(tmp_path / "linked")):
        assert commits.upstream_of(each, branch) == ("team/2", f"refs/heads/{branch}")


@pytest.mark.parametrize(
    "added",
    [
        b"[core]\nbare = false\nsparseCheckout\n",
        b'[alias]\nboth = "!git status; \\\n git log %s"\n',
        b'[branch "main"]\nREMOTE = "up" ; a remark\n',
        b'[branch "main"]\r\nremote = up\r\n',
        b"[include]\npath = more\n",
    ],
)
def test_a_config_that_was_edited_by_hand_is_read_as_git_reads_it(git, added):
    git.run("config", "branch.main.remote", "origin")
    (git.root / ".git/more").write_text('[branch "main"]\nremote = included\n')
    with (git.root / ".git/config").open("ab") as file:
        file.write(added)

    assert commits.upstream_of(git, "main") == (git.run("config", "branch.main.remote"), None)


def test_a_config_that_is_not_utf_8_is_named_and_never_passes_for_up_to_date(git):
    with (git.root / ".git/config").open("ab") as file:
        file.write(b"[user]\nname = Ren\xe9\n")

    assert position.read_position(git).unverifiable.startswith("Couldn't read .git/config: 'utf-8' codec")
