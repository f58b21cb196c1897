"""The index, ranges and pushes: only what is being added is judged."""

import pytest

from pulumi_pipeline.leaks.scans import scan_push, scan_range, scan_staged
from pulumi_pipeline.model.errors import PipelineError
from tests.leaks.samples import ACCOUNT, KEY_HEADER, KEY_LINE, OTHER_TOKEN, TOKEN


def places(report):
    return [(finding.path, finding.line) for finding in report.findings]


def commits(report):
    return [finding.commit for finding in report.findings]


def push(clone, remote="origin", **told):
    environment = {f"PRE_COMMIT_{name.upper()}": value for name, value in told.items()}
    return scan_push(clone.root, {"PRE_COMMIT_REMOTE_NAME": remote, **environment})


def start_a_merge(clone):
    """Leaves main in the middle of merging a branch that has an old finding in a file that both changed."""
    lines = "1\n2\n3\n4\n5\n"
    clone.commit("both.txt", lines)
    clone.git("switch", "-qc", "side")
    clone.commit("both.txt", f"{lines}{TOKEN}\n")
    clone.git("switch", "-q", "main")
    clone.commit("both.txt", f"0\n{lines}")
    clone.git("merge", "--no-commit", "side")


def test_a_token_staged_then_removed_from_the_working_copy_is_found(clone):
    clone.stage("a.txt", TOKEN)
    clone.write("a.txt", "clean")

    assert places(scan_staged(clone.root)) == [("a.txt", 1)]


def test_nothing_staged_is_clean(clone):
    assert scan_staged(clone.root).findings == ()
    clone.commit("a.txt", "clean")
    clone.write("a.txt", TOKEN)
    assert scan_staged(clone.root).findings == ()


def test_old_findings_may_be_moved_renamed_and_deleted(clone):
    text = f"{TOKEN}\n" + "filler\n" * 20
    clone.commit(f"{ACCOUNT}/a.txt", text)
    clone.commit("gone.txt", OTHER_TOKEN)
    clone.git("rm", "-q", "gone.txt")
    clone.git("mv", f"{ACCOUNT}/a.txt", f"{ACCOUNT}/b.txt")
    clone.stage(f"{ACCOUNT}/b.txt", f"new\n  {text}".replace("\nfiller", "\r\nfiller", 1))

    assert scan_staged(clone.root).findings == ()


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        (f"{TOKEN}\n", f"{TOKEN}\n{OTHER_TOKEN}\n", 2),
        (f"{TOKEN}\n", f"{TOKEN}\n{TOKEN}\n", 2),
        (f"{TOKEN} # leak-canary: allow\n", f"{TOKEN}\n", 1),
        (f"{KEY_HEADER}\n{KEY_LINE}\n", f"{KEY_HEADER}\n{KEY_LINE[::-1]}\n", 1),
    ],
    ids=["another", "a-copy", "comment-removed", "key-replaced"],
)
def test_a_new_finding_beside_an_old_one_is_found(clone, before, after, line):
    clone.commit("a.txt", before)
    clone.stage("a.txt", after)

    assert places(scan_staged(clone.root)) == [("a.txt", line)]


def test_a_file_moved_out_of_an_excluded_folder_is_new(clone):
    clone.write(".pulumi-pipeline.yaml", "leak_canary: {exclude: [fixtures]}")
    clone.commit("fixtures/a.txt", TOKEN)
    clone.git("mv", "fixtures/a.txt", "a.txt")

    assert places(scan_staged(clone.root)) == [("a.txt", 1)]


def test_attributes_and_diff_settings_hide_nothing(clone):
    clone.commit(".gitattributes", "a.txt -diff\nb.txt binary\nc.txt diff=blank\n")
    for setting in (
        "diff.blank.textconv=true",
        "diff.external=true",
        "diff.noprefix=true",
        "color.ui=always",
    ):
        clone.git("config", *setting.split("="))
    for name in ("a.txt", "b.txt", "c.txt"):
        clone.stage(name, TOKEN)
    clone.stage("d\né.txt", TOKEN.encode("utf-16-be"))
    expected = [("a.txt", 1), ("b.txt", 1), ("c.txt", 1), ("d\né.txt", 1)]

    assert places(scan_staged(clone.root)) == expected
    clone.git("commit", "-qm", "Add four files")
    assert places(scan_range(clone.root, "HEAD~..HEAD")) == expected


def test_files_after_a_large_binary_and_a_submodule_are_still_read(clone):
    clone.stage("a.bin", bytes(range(256)) * 12_000)
    clone.stage("b.bin", bytes(range(256)) * 5_000)
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},c")
    clone.stage("d.txt", TOKEN)

    report = scan_staged(clone.root)

    assert (places(report), report.skipped_binary) == ([("d.txt", 1)], 2)


def test_a_large_file_is_read_through_its_pointer_where_the_clone_has_it(clone):
    digest = "ab" * 32
    clone.stage("a.json", f"version https://git-lfs.github.com/spec/v1\noid sha256:{digest}\nsize 41\n")
    assert scan_staged(clone.root).findings == ()

    clone.write(f".git/lfs/objects/ab/ab/{digest}", f"\n{TOKEN}")
    assert places(scan_staged(clone.root)) == [("a.json", 2)]


def test_a_merge_is_judged_on_what_neither_side_had(clone):
    start_a_merge(clone)
    assert scan_staged(clone.root).findings == ()

    clone.stage("both.txt", f"{OTHER_TOKEN}\n" + (clone.root / "both.txt").read_text())
    assert places(scan_staged(clone.root)) == [("both.txt", 1)]

    clone.git("commit", "-qm", "Merge")
    report = scan_range(clone.root, "side..main")
    assert (places(report), commits(report)) == ([("both.txt", 1)], [clone.git("rev-parse", "HEAD")])


def test_a_token_added_and_then_removed_is_found_at_push(clone):
    base = clone.commit("a.txt", "clean")
    clone.git("commit", "--allow-empty", "-qm", "Change nothing")
    added = clone.commit("a.txt", TOKEN)
    tip = clone.commit("a.txt", "clean")

    assert commits(push(clone, from_ref=base, to_ref=tip)) == [added]


def test_messages_names_and_tags_are_read(clone):
    base = clone.commit("a.txt", "clean")
    clone.commit(f"{ACCOUNT}.txt", "", message=f"Subject\n\nUse {TOKEN}")
    clone.git("tag", "-am", f"For {ACCOUNT}", "v1-rc")
    clone.git("tag", "-am", f"Release\n{TOKEN}", "v1", "v1-rc")

    report = push(clone, from_ref=base, to_ref=clone.git("rev-parse", "v1"))

    assert [(finding.where, finding.line) for finding in report.findings] == [
        ("message", 3),
        ("name", 0),
        ("message", 2),
        ("message", 1),
    ]


def test_a_first_push_reads_the_pushed_branch_from_its_root(clone):
    root = clone.commit("a.txt", TOKEN)
    clone.git("switch", "-q", "--orphan", "other")
    clone.commit("b.txt", OTHER_TOKEN)

    assert commits(push(clone, local_branch="refs/heads/main")) == [root]


def test_a_force_push_reads_only_the_new_side(clone):
    clone.commit("a.txt", TOKEN)
    replaced = clone.commit("b.txt", TOKEN)
    clone.git("reset", "-q", "--hard", "HEAD~")
    tip = clone.commit("c.txt", OTHER_TOKEN)

    assert commits(push(clone, from_ref=replaced, to_ref=tip)) == [tip]


def test_what_one_remote_has_is_old_to_it_and_new_to_another(clone):
    clone.add_remote()
    start_a_merge(clone)
    clone.git("push", "-q", "origin", "main", "side")
    clone.git("commit", "-qm", "Merge")
    told = {"from_ref": clone.git("rev-parse", "HEAD~"), "to_ref": clone.git("rev-parse", "HEAD")}

    assert commits(push(clone, **told)) == []
    assert commits(scan_push(clone.root, {})) == []
    assert commits(push(clone, remote="public", **told)) == [clone.git("rev-parse", "side")]


def test_a_replaced_commit_is_read_as_it_will_be_sent(clone):
    base = clone.commit("a.txt", "clean")
    leaky = clone.commit("a.txt", TOKEN)
    clone.git("replace", leaky, clone.git("commit-tree", "-p", base, "-m", "Clean", f"{base}^{{tree}}"))

    assert commits(scan_range(clone.root, f"{base}..main")) == [leaky]


def test_a_range_that_names_no_commits_is_an_error(clone):
    clone.commit("a.txt", "clean")

    for text in ("", "..HEAD", "nowhere..HEAD", "--all", "a.txt", "HEAD:a.txt", "^HEAD", f"{'0' * 40}..HEAD"):
        with pytest.raises(PipelineError, match="not a range of commits"):
            scan_range(clone.root, text)


def test_a_range_that_a_shallow_clone_cuts_off_is_an_error(clone, tmp_path):
    clone.commit("a.txt", TOKEN)
    clone.commit("a.txt", "clean")
    clone.git("clone", "-q", "--depth=1", clone.root.as_uri(), str(tmp_path / "shallow"))

    with pytest.raises(PipelineError, match="git fetch --unshallow"):
        scan_range(tmp_path / "shallow", "HEAD")


def test_a_missing_object_is_an_error(clone):
    clone.stage("a.txt", "lost")
    blob = clone.git("rev-parse", ":a.txt")
    (clone.root / ".git/objects" / blob[:2] / blob[2:]).unlink()

    with pytest.raises(PipelineError, match=r"a\.txt: Couldn't read the object"):
        scan_staged(clone.root)


def test_an_unresolved_conflict_is_an_error(clone):
    clone.commit("a.txt", "base")
    clone.git("switch", "-qc", "side")
    clone.commit("a.txt", "theirs")
    clone.git("switch", "-q", "main")
    clone.commit("a.txt", "ours")
    clone.attempt("merge", "side")

    with pytest.raises(PipelineError, match="merge conflict"):
        scan_staged(clone.root)
