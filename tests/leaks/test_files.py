import os
import tracemalloc

import pytest

from pulumi_pipeline.leaks import matching
from pulumi_pipeline.leaks.scans import scan_files
from pulumi_pipeline.model.errors import PipelineError
from tests.leaks.samples import ACCOUNT, PASSWORD, TOKEN

CONFIG = ".pulumi-pipeline.yaml"


def places(report):
    return [(finding.path, finding.line, finding.rule) for finding in report.findings]


def test_tracked_files_are_read_from_disk_and_untracked_ones_are_not(clone):
    clone.stage("a b.txt", "clean\n")
    clone.write("a b.txt", f"one\n{TOKEN}\n")
    clone.stage("É.txt", TOKEN)
    clone.write("untracked.txt", TOKEN)

    assert places(scan_files(clone.root)) == [("a b.txt", 2, "github-token"), ("É.txt", 1, "github-token")]


def test_a_tracked_file_that_is_gone_from_disk_is_read_from_git(clone):
    clone.stage("a.txt", TOKEN)
    (clone.root / "a.txt").unlink()

    assert places(scan_files(clone.root)) == [("a.txt", 1, "github-token")]


def test_names_are_relative_to_the_working_directory(clone, monkeypatch):
    clone.write("sub/a.txt", TOKEN)
    clone.stage("sub/deep/b.txt", TOKEN)
    clone.stage("c.txt", TOKEN)
    monkeypatch.chdir("sub")

    assert [path for path, *_ in places(scan_files(clone.root, ["a.txt", "deep"]))] == [
        "sub/a.txt",
        "sub/deep/b.txt",
    ]


def test_outside_git_files_and_folders_must_be_named(tmp_path):
    (tmp_path / "a.txt").write_text(TOKEN)

    assert places(scan_files(tmp_path, [str(tmp_path)])) == [("a.txt", 1, "github-token")]
    with pytest.raises(PipelineError, match="name what to scan"):
        scan_files(tmp_path)


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_every_unicode_encoding_is_read(tmp_path, encoding, mark):
    file = tmp_path / "a.txt"
    texts = [f"one\r\nkey = {TOKEN}\r\n"]
    if mark or encoding == "utf-8":
        texts.append(f"{'上面的中文' * 50}\n账号{TOKEN}上")
    for text in texts:
        file.write_bytes(f"{mark}{text}".encode(encoding))

        assert places(scan_files(tmp_path, [str(file)])) == [("a.txt", 2, "github-token")]


@pytest.mark.parametrize(
    "content",
    [
        b"caf\xe9\n" + TOKEN.encode(),
        b"stray\0\n" + TOKEN.encode(),
        b"written as UTF-8\r\n" + f"{TOKEN}\r\n".encode("utf-16"),
    ],
    ids=["latin-1", "stray-nul", "utf-16-appended"],
)
def test_untidy_text_is_not_taken_for_binary(tmp_path, content):
    (tmp_path / "a.txt").write_bytes(content)

    assert places(scan_files(tmp_path, [str(tmp_path)])) == [("a.txt", 2, "github-token")]


def test_binary_files_are_counted_as_skipped(clone):
    clone.stage("a.png", bytes(range(256)) * 8 + TOKEN.encode())
    clone.stage("empty.txt", "")

    report = scan_files(clone.root)

    assert (report.findings, report.scanned, report.skipped_binary) == ((), 1, 1)


def test_a_link_is_read_as_where_it_points(clone):
    clone.write("private.txt", TOKEN)
    os.symlink("private.txt", "followed")
    os.symlink(f"/mnt/{ACCOUNT}/x", "dangling")
    clone.git("add", "followed", "dangling")

    assert places(scan_files(clone.root)) == [("dangling", 1, "aws-account-id")]
    clone.write(f".cache/{ACCOUNT}/x", "")
    os.mkdir("untracked")
    os.symlink(f"../.cache/{ACCOUNT}", "untracked/folder")
    assert places(scan_files(clone.root, ["untracked"])) == [("untracked/folder", 1, "aws-account-id")]


def test_a_state_folder_is_a_finding(clone):
    clone.stage("infra/.pulumi/meta.yaml", "version: 1\n")
    clone.stage("my.pulumi/notes.txt", "")

    assert places(scan_files(clone.root)) == [("infra/.pulumi/meta.yaml", 0, "pulumi-state")]


def test_a_folder_of_secrets_is_no_path_in_a_store(clone):
    path = "/".join(["projects", "shop", "secrets", "Makefile"])
    clone.stage(path, TOKEN)

    assert places(scan_files(clone.root)) == [(path, 1, "github-token")]


def test_a_submodule_is_read_when_it_is_named(clone):
    clone.write("lib/a.txt", TOKEN)
    clone.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")

    assert places(scan_files(clone.root)) == []
    assert places(scan_files(clone.root, ["lib"])) == [("lib/a.txt", 1, "github-token")]


def test_values_in_a_name_are_masked(clone):
    clone.stage(f"{TOKEN}.txt", "")
    clone.stage(f"{PASSWORD}.txt", f"mysql://app:{PASSWORD}@db")

    assert places(scan_files(clone.root)) == [
        ("********.txt", 0, "github-token"),
        ("********.txt", 1, "url-password"),
    ]


def test_a_file_that_cannot_be_read_is_an_error_with_its_name_masked(clone):
    os.mkfifo("pipe")

    with pytest.raises(PipelineError, match=r"^\*{8}\.txt can't be read: No such file"):
        scan_files(clone.root, [f"{TOKEN}.txt"])
    with pytest.raises(PipelineError, match="pipe can't be read: it is not a regular file"):
        scan_files(clone.root, ["pipe"])


def test_a_long_line_is_read_in_bounded_memory(tmp_path):
    (tmp_path / "a.txt").write_text(f"{'word ' * 4_000_000}{TOKEN}")
    tracemalloc.start()
    try:
        report = scan_files(tmp_path, [str(tmp_path)])
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert [(finding.line, finding.column) for finding in report.findings] == [(1, 20_000_001)]
    assert peak < 12_000_000


def test_a_flood_of_findings_is_cut_short_and_says_so(clone):
    clone.stage("a.txt", "".join(f"{TOKEN[:-4]}{number:04}\n" for number in range(1500)))

    report = scan_files(clone.root)

    assert (len(report.findings), report.truncated) == (1000, ("a.txt",))


def test_the_config_adds_disables_allows_and_excludes(clone):
    clone.stage(
        CONFIG,
        "leak_canary:\n"
        "  patterns: {bucket: acme-state, host: '\\.corp\\.example\\.net'}\n"
        "  disable: [github-token]\n"
        f"  allow: ['\\b{ACCOUNT}\\b']\n"
        "  exclude: ['fixtures/**']\n",
    )
    clone.stage("a.txt", f"{TOKEN}\narn:aws:iam::{ACCOUNT}:root\ndb.corp.example.net\ns3://acme-state\n")
    clone.stage("fixtures/b.txt", "acme-state")

    report = scan_files(clone.root)

    assert places(report) == [("a.txt", 3, "host"), ("a.txt", 4, "bucket")]
    assert report.excluded == 1


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("patterns: {host: '('}", "patterns.host is not a valid expression"),
        ("patterns: {host: '[[:digit:]]'}", "patterns.host is not a valid expression"),
        ("patterns: {aws-arn: x}", "has the name of a built-in rule"),
        ("allow: ['a|']", "allow.0 matches empty text"),
        ("disable: [cluster-dn]", "Did you mean cluster-dns"),
    ],
)
def test_a_bad_setting_is_an_error(clone, setting, complaint):
    clone.write(CONFIG, f"leak_canary:\n  {setting}\n")

    with pytest.raises(PipelineError, match=complaint):
        scan_files(clone.root)


def test_a_pattern_that_backtracks_for_ever_is_stopped(clone, monkeypatch):
    monkeypatch.setattr(matching, "PATTERN_SECONDS", 0.05)
    clone.write(CONFIG, "leak_canary:\n  patterns: {slow: '(a+)+b'}\n")
    clone.stage("a.txt", "a" * 100)

    with pytest.raises(PipelineError, match=r"a\.txt: leak_canary\.patterns\.slow .* took more than"):
        scan_files(clone.root)
