"""The `pulumi-pipeline` command: its grammar, selection errors, and how it loads `tasks.py`."""

import re
import sys

import pytest

from pulumi_pipeline.commands.boundary import guarded
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.render import schemas

STEPS = ["apps/web/dev", "apps/web/prod", "list/dev", "network/ci", "network/dev"]


@pytest.fixture
def laid_out(repo):
    repo.lay_out(*STEPS)
    return repo


@pytest.mark.parametrize(
    ("line", "steps"),
    [
        ("ls", STEPS),
        ("network ls", ["network/ci", "network/dev"]),
        ("apps/web/ list prod", ["apps/web/prod"]),
        ("list list", ["list/dev"]),
        ("list ci", ["network/ci"]),
        ("list prod --stack c*", ["apps/web/prod", "network/ci"]),
        ("list -e prod --downstream ci", ["apps/web/prod", "network/ci"]),
        ("list --step */prod", ["apps/web/prod"]),
        ("list --step apps/*/* dev", ["apps/web/dev"]),
        ("--scopes-dir deploy/apps list", ["web/dev", "web/prod"]),
        ("list --scopes-dir deploy/network", ["network/ci", "network/dev"]),
    ],
)
def test_the_grammar(laid_out, line, steps):
    assert list(laid_out.cli(f"{line} --json").steps) == steps


def test_the_root_is_found_from_a_subfolder_or_named(laid_out):
    assert list(laid_out.cli("list --json", cwd=laid_out.root / "deploy/apps").steps) == STEPS
    assert list(laid_out.cli(f"--root {laid_out.root} list --json", cwd=laid_out.base).steps) == STEPS


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "No command was given"),
        ("network deplyo dev", "Did you mean deploy?"),
        ("network up dev", "Did you mean deploy?"),
        ("preview --all", "Did you mean diff?"),
        ("deploy network/dev", "--step network/dev"),
        ("network/dev deploy --all", "--step network/dev"),
        ("deploy network", "--step 'network/*'"),
        ("apps deploy dev", "--step 'apps/*/*'"),
        ("netwrok deploy dev", "Did you mean network?"),
        ("network deploy dve", "Did you mean dev?"),
        ("network deploy prod", "No stack in network matches 'prod'"),
        ("deploy --step netwrok/dev", "Did you mean network/dev?"),
        ("deploy --step network", "Write 'network/*'"),
        ("deploy --step apps/*", "No step matches 'apps/*'"),
        ("deploy --step network/* prod", "No step matches both"),
        ("deploy --all dev", "--all was given together with a name"),
        ("deploy", "--all"),
        ("deploy ''", "--stack needs a value"),
        ("deploy --stack", "expected one argument"),
        ("deploy --al", "deploy doesn't take --al.\nDid you mean --all?"),
        ("deploy -s dev", "Did you mean --stack?"),
        ("diff dev --approved=plan.json", "--approved is a flag of deploy, ci."),
        ("--stack dev deploy", "Put --stack after the verb"),
        ("network deploy --step a/b", "Leave out the scope, or --step"),
        ("init here", "See `pulumi-pipeline init --help`"),
        ("network.deploy --stack dev", ": inv network.deploy --stack dev"),
        ("network dev deploy --yes", ": pulumi-pipeline network deploy dev --yes"),
        ("network init", "init takes no scope"),
        ("--root nowhere list", "not a folder"),
    ],
)
def test_wrong_usage_is_exit_2_with_a_message(laid_out, line, message):
    run = laid_out.cli(line)

    assert (run.code, run.stdout) == (2, "")
    assert message in run.stderr


@pytest.mark.parametrize(
    "line", ["--help", "help", "help deploy", "network --help", "network deploy --help", "ci -h"]
)
def test_help_fits_the_terminal_and_needs_no_estate(repo, line):
    repo.write(".pulumi-pipeline.yaml", "[")

    run = repo.cli(line, env={"COLUMNS": "80"})

    assert (run.code, run.stdout.startswith("usage: pulumi-pipeline")) == (0, True)
    assert max(map(len, run.stdout.splitlines())) <= 80


def test_an_error_at_a_terminal_wraps_between_words_but_not_in_a_line_to_copy(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setenv("TERM", "xterm")
    to_copy = "  key:" + " value" * 8

    def fail():
        raise PipelineError("seven words that pass the thirtieth column", to_copy)

    assert guarded(fail) == 2
    assert capsys.readouterr().err == f"error: seven words that pass\nthe thirtieth column\n{to_copy}\n"


def test_the_schemas_are_written_to_a_new_folder_and_a_file_in_the_way_is_named(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(sys, "argv", ["schemas", str(tmp_path / "ci")])
    schemas.main()
    assert {file.name for file in (tmp_path / "ci").iterdir()} == schemas.schemas().keys()

    sys.argv[1] += "/config.schema.json"
    with pytest.raises(SystemExit, match="2"):
        schemas.main()
    assert "Name another folder" in capsys.readouterr().err


def test_version(repo):
    assert re.fullmatch(r"pulumi-pipeline \d+\.\d+\S*\n", repo.cli("--version").stdout)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import pulumi_pipeline\nimport absent", "tasks.py:2 won't load: ModuleNotFoundError"),
        ("import pulumi_pipeline\nns = (", "won't load: SyntaxError"),
        ("import pulumi_pipeline\nraise SystemExit", "won't load: SystemExit"),
        ("from absent import ns", "won't load"),
        ("import pulumi_pipeline".encode("utf-16"), "save it as UTF-8"),
        ("from pulumi_pipeline import namespace\nnamespace(); namespace()", "more than once"),
    ],
)
def test_a_tasks_file_that_may_hold_steps_must_load(laid_out, source, message):
    laid_out.write("tasks.py", source)

    run = laid_out.cli("diff --all")

    assert run.code == 2
    assert message in run.stderr
    assert ("UTF-8" in run.stderr) == isinstance(source, bytes)


def test_a_tasks_file_that_has_nothing_to_do_with_us_is_not_run(laid_out):
    laid_out.write("tasks.py", "raise SystemExit('ran')")

    run = laid_out.cli("list")

    assert (run.code, run.stderr, "TASKS" in run.stdout) == (0, "", False)


def test_steps_are_found_in_a_tasks_package(repo):
    (repo.root / "tasks.py").unlink()
    repo.write("tasks/__init__.py", "from .infra import ns")
    repo.write(
        "tasks/infra.py", "from pulumi_pipeline import *\nns = namespace(steps=[step('a', 'b')(print)])"
    )

    assert repo.listed() == list(repo.inv("list --json").steps) == ["a/b"]


def test_list_imports_nothing_heavy(laid_out):
    run = laid_out.start("pulumi-pipeline", "list", env={"PYTHONPROFILEIMPORTTIME": "1"}).finish()

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & {"invoke", "git", "rich", "pulumi", "grpc", "psutil", "pathspec"}


def test_the_namespace_is_a_collection_even_if_invoke_is_imported_after_it(laid_out):
    with (laid_out.root / "tasks.py").open("a") as file:
        file.write("import invoke\nassert isinstance(ns, invoke.Collection) and ns['network.diff']\n")
        file.write("invoke.Collection(infra=ns)\n")

    assert list(laid_out.start("pulumi-pipeline", "list --json").finish().steps) == STEPS


def test_a_config_below_the_top_of_the_repository_is_not_passed_over(repo):
    repo.lay_out("network/dev")
    repo.git("mv", ".pulumi-pipeline.yaml", "tasks.py", "deploy")

    for run in (
        repo.cli("--root deploy --scopes-dir deploy list"),
        repo.inv("list", cwd=repo.root / "deploy"),
    ):
        assert (run.code, "its gates would be off" in run.stderr) == (2, True)
