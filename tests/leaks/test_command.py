import json
import os
import subprocess
import sys
from pathlib import Path

from tests.leaks.samples import ACCOUNT, TOKEN


def leak_canary(*arguments, **environment):
    command = [Path(sys.executable).with_name("pulumi-pipeline"), "leak-canary", *arguments]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_a_finding_gives_path_line_and_rule_and_no_value_in_any_locale(clone):
    clone.stage("É.txt", f"\n令牌{TOKEN}令牌")
    clone.stage(f"\x1b[2J{ACCOUNT}.txt", "")

    run = leak_canary(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")

    assert run.returncode == 1
    assert ".txt:2: github-token: a GitHub token: ghp_********\n" in run.stdout
    assert TOKEN[4:12] not in run.stdout + run.stderr
    assert "\x1b" not in run.stdout


def test_a_repeated_value_is_one_finding_with_a_count_and_buries_no_other(clone):
    url = f"https://shop-{ACCOUNT}.d.codeartifact.eu-west-1.amazonaws.com/npm\n"
    clone.stage("a/yarn.lock", url * 1200 + TOKEN)
    clone.stage("b/yarn.lock", url * 2)

    text, report = leak_canary().stdout, json.loads(leak_canary("--json").stdout)

    assert text.splitlines()[:7] == [
        "a/yarn.lock:1: aws-account-id: an AWS account id: ********",
        "  It occurs 1,202 times. Also in:",
        "    a/yarn.lock:2, 3, 4, 5, 6, ...",
        "    b/yarn.lock:1, 2",
        "a/yarn.lock:1201: github-token: a GitHub token: ghp_********",
        "",
        "leak-canary: 2 findings in 2 files.",
    ]
    account, token = report["findings"]
    assert (account["count"], token["count"], token["repeats"], report["truncated"]) == (1202, 1, [], [])
    assert account["repeats"][-1] == {"path": "b/yarn.lock", "line": 2, "column": 14, "commit": None}
    assert "value_id" not in token


def test_json_is_alone_on_stdout(clone):
    commit = clone.commit("a.txt", TOKEN)

    run = leak_canary("--range", "HEAD", "--json")

    report = json.loads(run.stdout)
    assert (run.returncode, report["schema"], report["ok"]) == (1, 1, False)
    assert [(each["path"], each["line"], each["rule"], each["commit"]) for each in report["findings"]] == [
        ("a.txt", 1, "github-token", commit)
    ]
    assert TOKEN not in run.stdout + run.stderr


def test_a_clean_commit_passes_without_loading_a_heavy_library(clone):
    clone.stage("a.txt", "clean")

    run = leak_canary("--staged", PYTHONPROFILEIMPORTTIME="1")

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert (run.returncode, run.stdout) == (0, "leak-canary: no findings in 1 file.\n")
    assert "pulumi_pipeline.leaks.scans" in imported
    assert not imported & {"psutil", "rich", "invoke", "yaml", "pathspec", "pulumi"}


def test_two_choices_of_what_to_scan_are_wrong_usage(clone):
    run = leak_canary("--staged", "a.txt")

    assert run.returncode == 2
    assert "FILE and --staged" in run.stderr
