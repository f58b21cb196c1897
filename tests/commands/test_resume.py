"""The command that a failed deploy offers."""

from pathlib import Path

import pytest

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.options import Options
from pulumi_pipeline.commands.report_files import read_report
from pulumi_pipeline.commands.resume import resume_advice

FAILS_ONCE = """
@step("db", "first")
def first(ctx):
    if (ctx.root.parent / "broken").exists():
        raise RuntimeError
    note("first")

second = step("db", "second", needs=first)(lambda ctx: note("second"))

from invoke import Collection
ns = Collection(infra=namespace(steps=[first, second]))
"""


def test_it_takes_up_the_python_steps_that_were_left_even_under_a_prefix(repo):
    repo.define(FAILS_ONCE)
    (repo.base / "broken").touch()
    offered = repo.inv("infra.deploy --all").stdout.splitlines()[-1].partition(": pulumi-pipeline ")[2]
    (repo.base / "broken").unlink()

    assert (repo.cli(offered).code, repo.notes) == (0, ["first", "second"])


@pytest.mark.parametrize(
    ("given", "offered"),
    [
        ({"target": ["urn:x"]}, "run the same command again"),
        ({"approved": "my plan.json"}, "--approved 'my plan.json'"),
        ({"scopes_dir": "other"}, "--scopes-dir other"),
        ({"refresh": True, "allow": ["checkout"]}, "--allow checkout --refresh"),
    ],
)
def test_it_reaches_no_further_than_the_command_that_failed(given, offered):
    report = read_report(str(Path(__file__).parents[1] / "ci/report-schema-1.json"))

    [line] = resume_advice(Call("deploy", Path(), Options(**given), None), (), report)

    assert offered in line


def test_the_steps_that_never_began_are_summed_up(repo):
    repo.define(
        "first = step('a', 'first')(lambda ctx: 1 / 0)\n"
        "ns = namespace(steps=[first, *(step('b', f'n{n}', needs=first)(print) for n in range(30))])"
    )

    summary = repo.cli("deploy --all").stdout.partition("Summary\n")[2].partition("\n\n")[0].splitlines()

    assert len(summary) == 3
    assert summary[0].split()[:2] == ["failed", "a/first"]
    assert summary[1].startswith("  30 skipped: b/n0, ")


def test_nothing_is_offered_when_nothing_began(repo):
    repo.define("ns = namespace(steps=[step('a', 'b', actions=['diff', 'deploy'])(lambda ctx: 1 / 0)])")

    run = repo.cli("deploy --all")

    assert (run.code, run.stdout.endswith("Nothing was changed.\n")) == (1, True)


def test_a_destroy_that_stopped_halfway_is_continued_too(repo):
    repo.define(
        "first = step('db', 'first', actions='destroy')(lambda ctx: 1 / 0)\n"
        "second = step('db', 'second', actions='destroy', needs=first)(print)\n"
        "ns = namespace(steps=[first, second])"
    )

    run = repo.cli("destroy --all --yes")

    assert run.stdout.endswith("To continue: pulumi-pipeline destroy --step db/first\n")
