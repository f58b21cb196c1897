"""The debug log of `--verbose`."""

import json
import re

import pytest

from pulumi_pipeline.commands.registry import VERBS
from pulumi_pipeline.commands.verbose import showing_debug_log
from pulumi_pipeline.model.redaction import remember_secret
from pulumi_pipeline.system.debug_log import ignoring

UNKNOWN = "-".join(["never", "told", "to", "us"])


def log_of(run):
    return "\n".join(re.findall(r"^debug +[\d.]+s (.*)", run.stderr, re.MULTILINE))


@pytest.fixture
def two_steps(repo):
    repo.write("deploy/.keep", "")
    repo.define(
        f"""
        @step("db", "dev")
        def first(context):
            context.run(["false", "{UNKNOWN}"])

        ns = namespace(steps=[first, step("web", "dev", needs=["db/dev"])(print)])
        """
    )
    return repo


@pytest.mark.parametrize("verb", VERBS.values(), ids=list(VERBS))
def test_every_verb_takes_it(verb):
    assert "--verbose" in [option.flag for option in verb.options_at("estate")]


@pytest.mark.parametrize("front", ["cli", "inv"])
def test_it_shows_commands_with_their_time_and_why_a_step_is_skipped(two_steps, front):
    run = getattr(two_steps, front)("deploy --all --keep-going --json --verbose")

    log = log_of(run)
    pid = re.search(r"pid (\d+) starts in \S+: git ls-remote ", log)[1]
    assert re.search(rf"pid {pid} \(git\) ends with status 0 after \d+\.\d\ds", log)
    assert "web/dev: planned -> blocked; It waits for db/dev, which failed." in log
    assert ": false (arguments not shown)" in log
    assert json.loads(run.stdout)["ok"] is False


def test_a_handler_of_the_users_gets_no_record_with_or_without_it(two_steps):
    with (two_steps.root / "tasks.py").open("a") as file:
        file.write("import logging\nlogging.basicConfig(level=logging.DEBUG, force=True)\n")

    quiet = two_steps.start("inv", "status").finish()
    verbose = two_steps.start("inv", "status --verbose").finish()

    assert "starts in" not in quiet.stderr
    assert "starts in" in log_of(verbose)
    assert "DEBUG:pulumi_pipeline" not in verbose.stderr


def test_an_ignored_error_is_logged_masked_and_as_text(capsys, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    remember_secret(secret := "-".join(["in", "the", "debug\nlog", "only"]))

    with showing_debug_log(), ignoring(OSError, doing="trying"):
        raise OSError(f"{secret} at https://me:{UNKNOWN}@example.com\n::error::\x1b[2J ##[group]")
    with ignoring(OSError, doing="trying again"):
        raise OSError("The log is off now.")

    assert re.sub(r"(?m)^debug +[\d.]+s ", "> ", capsys.readouterr().err).splitlines() == [
        "> Ignored an error while trying: OSError: [secret] at https://[secret]@example.com",
        r"> ::error::\x1b[2J ## [group]",
    ]


def test_another_kind_of_error_is_not_ignored():
    with pytest.raises(KeyError), ignoring(OSError, doing="trying"):
        raise KeyError


def test_pulumis_commands_are_logged_and_a_secret_in_its_error_is_masked(estate):
    estate.add_scope("app", 'raise ValueError(pulumi.Config().require("token"))', vault=True)
    estate.create_stack("app/dev")
    estate.pulumi("app/dev", "config", "set", "--secret", "token", UNKNOWN)

    run = estate.cli("diff --all --verbose --json")

    log = log_of(run)
    pid = re.search(r"pid (\d+) starts in \S+/deploy/app: pulumi preview --stack=", log)[1]
    assert re.search(rf"pid {pid} \(pulumi\) ends with status [1-9]", log)
    assert "app/dev: queued -> failed" in log
    assert "ValueError: [secret]" in log
    assert UNKNOWN not in run.text
