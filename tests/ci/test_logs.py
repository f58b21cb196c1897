import json
import re

import pytest

from tests.ci.support import set_steps

NOISY = """
    def noisy(scope):
        @step(scope, "dev")
        def run(context):
            for number in range(20):
                context.log(f"{scope} {number}\\n::add-mask::one\\r::notice::two ##[warning]three")
                context.log("\\x1b[0Ksection_end:1:other\\r\\x1b[0K")
        return run

    first, second = noisy("first"), noisy("second")

    @step("last,", "dev", needs=[first, second])
    def fails(context):
        raise RuntimeError("100%\\n  ::set-output name=x::y\\n##[group]z")

    steps = [first, second, fails]
"""


@pytest.fixture
def noisy(estate):
    set_steps(estate, NOISY)
    return estate


def test_github_gets_groups_an_annotation_and_a_summary_and_obeys_no_program(noisy, tmp_path):
    summary = tmp_path / "summary"
    summary.write_text("Earlier text")

    run = noisy.inv(
        "deploy --stack dev --json", env={"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    )

    commands = [line for line in run.text.splitlines() if line.lstrip().startswith("::") or "##[" in line]
    assert {re.match(r"::(\w+)", line)[1] for line in commands} == {"group", "endgroup", "error"}
    assert commands[-1].startswith("::error title=last%2C/dev failed::") and "100%25%0A" in commands[-1]
    groups = re.findall(r"^::group::(.+?): .*\n((?:.*\n)*?)::endgroup::$", run.stderr, re.MULTILINE)
    assert {name for name, _ in groups} >= {"first/dev", "second/dev"}
    assert all(line.startswith(f"[{name}] ") for name, lines in groups for line in lines.splitlines())
    assert "##[group]z" in json.loads(run.stdout)["steps"][-1]["error"]
    assert summary.read_text().startswith("Earlier text\n<!-- pulumi-pipeline report -->")


def test_github_annotates_a_refusal_and_wrong_usage_and_outlives_a_lost_summary(noisy):
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(noisy.root / "no/such/file")}
    noisy.write("stray.txt", "")

    refused, wrong = noisy.cli("deploy dev", env=github), noisy.cli("deploy nosuch", env=github)

    assert refused.code == 3 and "::error title=Refused by checkout::" in refused.stdout
    assert "summary can't be written" in refused.stderr
    assert wrong.code == 2 and "::error title=pulumi-pipeline::No stack matches" in wrong.stdout


def test_gitlab_gets_collapsed_sections(noisy):
    run = noisy.inv("deploy --stack dev", env={"GITLAB_CI": "true"})

    markers = re.findall(r"\x1b\[0Ksection_(start|end):\d+:([\w.-]+)(\[collapsed=true\])?", run.stdout)
    opened = [name for kind, name, _ in markers if kind == "start"]
    assert len(set(opened)) == len(opened) >= 2
    assert markers == [
        each for name in opened for each in (("start", name, "[collapsed=true]"), ("end", name, ""))
    ]
    assert "::group::" not in run.stdout
