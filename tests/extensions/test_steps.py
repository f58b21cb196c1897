"""Python steps through the real engine and real git. None of these starts Pulumi."""

import threading
from pathlib import Path

import pytest

from pulumi_pipeline.system import process

CHAIN = """
@step("db", "version")
def version(ctx):
    note("version")
    return 3

@step("db", "migrate", version, actions=["diff", "deploy"])
def migrate(ctx, number):
    note(ctx.step.stack, ctx.action, number)
    ctx.report_change("schema")

ns = namespace(steps=[migrate, version])
"""
FALLBACK = "\nversion.fallback(lambda: 2)\n"


def one_step(body, **keywords):
    return f'@step("db", "job", **{keywords})\ndef job(ctx):\n    {body}\nns = namespace(steps=[job])\n'


def log_of(run, step="db/job"):
    return Path(run.steps[step]["log"]).read_text()


@pytest.mark.parametrize(("front", "line"), [("inv", "db.migrate.deploy"), ("cli", "db deploy migrate")])
def test_a_value_makes_the_edge_and_brings_its_producer(repo, front, line):
    repo.define(CHAIN)

    run = getattr(repo, front)(f"{line} --json")

    assert run.code == 0
    assert repo.notes == ["version", "migrate diff 3", "migrate deploy 3"]
    assert run.steps["db/migrate"]["needs"] == ["db/version"]
    assert run.operations("db/migrate") == {"schema": "update"}


def test_a_diff_runs_no_deploy_and_defers_what_takes_its_value(repo):
    repo.define(CHAIN)

    run = repo.cli("diff --all --json")

    assert (run.code, repo.notes) == (0, [])
    assert run.statuses == {"db/version": "skipped", "db/migrate": "deferred"}


def test_a_fallback_serves_only_when_the_producer_does_not_run(repo):
    repo.define(CHAIN + FALLBACK)

    assert repo.inv("db.migrate.deploy -e").code == 0
    assert repo.notes == ["migrate diff 2", "migrate deploy 2"]
    assert repo.inv("db.migrate.deploy").code == 0
    assert repo.notes[-1] == "migrate deploy 3"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("db deploy migrate -e", "is not in this run"),
        ("destroy --all --yes", "comes after it in a destroy"),
        ("refresh --all", "has no refresh action"),
    ],
)
def test_a_value_that_cannot_be_had_stops_the_run_before_it_starts(repo, line, cause):
    repo.define(CHAIN.replace('"diff", "deploy"', '"deploy", "destroy", "refresh"'))

    run = repo.cli(line)

    assert (run.code, repo.notes) == (2, [])
    assert f"db/migrate takes the value of db/version, which {cause} and has no fallback" in run.stderr


def test_needs_and_before_give_the_order_and_destroy_reverses_it(repo):
    repo.define("""
        def make(name, **edges):
            return step("x", name, actions=["deploy", "destroy"], **edges)(lambda ctx: note(name))
        a = make("a", needs="x/[bc]")
        ns = namespace(steps=[a, make("b"), make("c", before=["x/b", a])])
    """)

    assert repo.cli("deploy --all").code == repo.cli("destroy --all --yes").code == 0
    assert "".join(repo.notes) == "cbaabc"


def test_a_step_that_raises_names_the_line_and_stops_its_consumers(repo):
    repo.define(CHAIN.replace("return 3", "ctx.report_change('half')\n    return {}['absent']"))
    line = (repo.root / "tasks.py").read_text().splitlines().index("    return {}['absent']") + 1

    run = repo.cli("deploy --all --json")

    assert (run.code, run.statuses) == (1, {"db/version": "failed", "db/migrate": "skipped"})
    assert run.steps["db/version"]["error"] == f"KeyError (tasks.py:{line}): 'absent'"
    assert run.operations("db/version") == {"half": "update"}
    assert "Traceback" in log_of(run, "db/version")
    assert "Traceback" not in run.text


@pytest.mark.parametrize(
    ("source", "error"),
    [
        (one_step("raise SystemExit(0)"), "SystemExit"),
        (one_step("note('ran')").replace("def job", "async def job"), "ran nothing"),
        (one_step("yield note('ran')"), "ran nothing"),
        (one_step("ctx.report_change('x', 'remove')"), "not an operation"),
        (one_step("ctx.stack('db/none')"), "There is no stack db/none"),
        (one_step("ctx.run('no-such-program')"), "Couldn't start no-such-program"),
        (one_step("ctx.run('echo a > file')"), "no shell runs it"),
        (one_step("ctx.run('echo $HOME')"), "no shell runs it"),
        (one_step("ctx.run('true\\nfalse')"), "has a line break"),
        (one_step("ctx.run([])"), "empty"),
    ],
)
def test_what_did_not_run_does_not_pass(repo, source, error):
    repo.define(source)

    run = repo.cli("deploy --all --json")

    assert run.code == 1
    assert error in run.steps["db/job"]["error"]


def test_all_that_a_step_prints_stays_off_the_json(repo):
    repo.define("""
        import os, sys
        print("while loading")

        @step("db", "job")
        def job(ctx):
            print("[/bold] in", sys.stdout.encoding)
            print("no newline", end="", file=sys.stderr)
            os.system("echo from a child")
            ctx.run("sh -c 'echo from run | cat'")

        ns = namespace(steps=[job], before_run=lambda action, steps: print("from the hook"))
    """)

    run = repo.start("pulumi-pipeline", "deploy --all --json").finish()

    assert run.statuses == {"db/job": "ok"}
    for line in ("[/bold] in utf-8", "no newline", "from run"):
        assert f"[db/job] {line}" in run.stderr.splitlines()
        assert line in log_of(run).splitlines()
    assert {"while loading", "from a child", "from the hook"} <= set(run.stderr.splitlines())


@pytest.mark.parametrize(
    "body",
    ["while not ctx.stopping: __import__('time').sleep(0.01)", "ctx.run(['sh', '-c', 'sleep 60; true'])"],
)
def test_the_clock_stops_a_step(repo, body):
    repo.define(one_step(body))

    run = repo.cli("deploy --all --step-timeout 1s --json")

    assert run.code == 1
    assert run.steps["db/job"]["error"].startswith("Timed out after 1s")
    assert "left running" not in run.steps["db/job"]["error"]


def test_a_function_that_ignores_the_clock_is_left_behind(repo, monkeypatch):
    monkeypatch.setattr(process, "GRACE_SECONDS", -1)
    monkeypatch.setattr(process, "released", threading.Event(), raising=False)
    repo.define(one_step("from pulumi_pipeline.system import process; process.released.wait()"))

    run = repo.cli("deploy --all --step-timeout 1s --json")
    process.released.set()

    assert "Its function didn't return" in run.steps["db/job"]["error"]


def test_the_gates_judge_a_python_step(repo):
    repo.define(
        one_step("ctx.report_change('table', 'delete'); note(ctx.action)", actions=["diff", "deploy"])
    )
    assert repo.cli("diff --all --expect-no-changes --json").refused_by == {"no-changes"}
    repo.configure(protected_stacks=["db/*"])
    repo.write("stray", "")

    run = repo.cli("deploy --all --json")

    assert (run.code, run.refused_by) == (3, {"checkout", "destructive"})
    assert "deploy" not in repo.notes


def test_before_run_sees_the_steps_in_order_and_can_stop_the_run(repo):
    hook = "before_run=lambda action, steps: note(action, *steps) or 1 / (action == 'diff'), steps="
    repo.define(CHAIN.replace("steps=", hook))

    assert repo.inv("--dry deploy --all").code == 0
    run = repo.inv("deploy --all")

    assert run.code == 2
    assert "before_run" in run.stderr
    assert repo.notes == ["diff db/version db/migrate", "deploy db/version db/migrate"]


def test_a_change_to_the_file_that_defines_a_step_selects_it(repo):
    repo.write("jobs.py", "from pulumi_pipeline import *\njob = command_step('db', 'job', 'true')\n")
    repo.define("from jobs import job\nns = namespace(steps=[job, command_step('db', 'other', 'true')])")
    with (repo.root / "jobs.py").open("a") as file:
        file.write("# edited\n")

    assert repo.listed("--changed") == ["db/job"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("steps=[print]", "which is not a step"),
        ("steps=[make('a'), make('a')]", "Two steps are called db/a"),
        ("steps=[make('dev')]", "Two steps are called db/dev"),
        ("steps=[make('')]", "can't be a step's id"),
        ("steps=[make('a', actions='apply')]", "Choose from diff, deploy"),
        ("steps=[make('a', needs='db/dve')]", "Did you mean db/dev?"),
        ("steps=[make('a', before='db')]", "is not a step pattern"),
        ("steps=[make('a', needs=5)]", "is not a step pattern"),
        ("steps=[make('a', 'db/dev')]", "not a step's value"),
        ("steps=[make('a', stack_outputs('db/qa'))]", "db/qa, which is no stack"),
        ("steps=[make('a', make('b'))]", "not among the steps"),
        ("on_outputs=write_outputs('out/{scope}.yaml')", "gives several stacks one file"),
        ("on_outputs=write_outputs('out/{project}-{stack}.yaml')", "{project}, which stands for nothing"),
        ("on_outputs=write_outputs(Path('out/{stack}.txt'))", "names no format"),
        ("on_outputs=write_outputs('deploy/{scope}/Pulumi.{stack}.yaml')", "write deploy/db/Pulumi.dev.yaml"),
        ("on_outputs='out/{stack}.yaml'", "which is not a function"),
    ],
)
def test_a_slip_in_the_definitions_is_named(repo, arguments, message):
    repo.lay_out("db/dev", "db/prod")
    repo.define(f"make = lambda *a, **k: step('db', *a, **k)(print)\nns = namespace({arguments})")

    run = repo.cli("list")

    assert run.code == 2
    assert message in run.stderr


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("steps=[first], on_outputs=write_outputs", "takes (path), and is called with (step, outputs)"),
        ("steps=[first], on_destroy=lambda: None", "on_destroy hook takes (), and is called with (step)"),
        ("steps=[first, step('b', 'c', first)(lambda ctx: None)]", "is called with (context, a/first)"),
        ("steps=[first.fallback(lambda ctx: 1) and first]", "The fallback of a/first takes (ctx)"),
        ("steps=[first], before_run=lambda action, steps: (yield)", "calling it ran nothing"),
    ],
)
def test_a_function_with_the_wrong_parameters_is_found_before_anything_runs(repo, given, message):
    repo.define(f"first = step('a', 'first')(lambda ctx: note('ran'))\nns = namespace({given})")

    run = repo.cli("deploy --all")

    assert (run.code, repo.notes) == (2, [])
    assert message in run.stderr


def test_one_step_does_for_a_list_and_one_left_out_gets_a_warning(repo):
    repo.define("one, two = step('a', 'one')(print), step('a', 'two')(print)\nns = namespace(steps=one)")

    run = repo.cli("list --json")

    assert list(run.steps) == ["a/one"]
    assert run.stderr.count("never runs") == run.stderr.count("a/two") == 1
