"""The `verify` command, and the config that names it."""

import json
import shlex

import pytest

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.values import Secret
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.rollout.command import why_it_fails
from pulumi_pipeline.system.process import Clock
from pulumi_pipeline.workspace.config.declared import all_before
from pulumi_pipeline.workspace.config.file import load_config


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setenv("PULUMI_BACKEND_URL", f"file://{tmp_path}")
    monkeypatch.setenv("PULUMI_HOME", str(tmp_path / "home"))
    project = Project("app", "app", tmp_path / "Pulumi.yaml", "nodejs", tmp_path)
    stack = Stack("app/dev", "dev", project, env={"REGION": "north"})

    def run(command, patience=0, limit=0):
        place = StepEnvironment(Clock(limit), tmp_path / "log", tmp_path / "scratch", print, print)
        with place.clock.ticking():
            return why_it_fails(
                command, stack, tmp_path, {"url": "here", "key": Secret("k")}, place, patience
            )

    return run


def sh(script):
    return shlex.join(["sh", "-c", script])


def test_it_gets_the_stack_its_variables_and_its_outputs_without_secrets(check, tmp_path):
    assert check(sh('cp "$PULUMI_PIPELINE_OUTPUTS" outputs; echo "$PULUMI_STACK $REGION" > names')) is None

    assert json.loads((tmp_path / "outputs").read_text()) == {"url": "here"}
    assert (tmp_path / "names").read_text().endswith("dev north\n")
    assert not list((tmp_path / "scratch").iterdir())


def test_it_is_tried_until_the_service_is_up(check):
    assert check(sh("test -e up || { touch up; exit 1; }"), patience=600) is None


def test_a_failure_shows_the_end_of_its_output(check):
    first, *printed = check(sh("seq 100; exit 7")).splitlines()

    assert first.endswith("exited with status 7.")
    assert printed == [f"| {number}" for number in range(81, 101)]


def test_a_command_that_cannot_be_started_is_no_pass_and_is_not_tried_again(check):
    assert check("./absent", patience=600).startswith("`./absent` couldn't be run")


def test_the_steps_clock_ends_a_command_that_hangs(check):
    assert "Timed out" in check("sleep 600", patience=600, limit=0.5)


def config_of(folder, text):
    (folder / ".pulumi-pipeline.yaml").write_text(text)
    return load_config(folder)


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({"verify": "sh 'smoke"}, "no closing quotation"),
        ({"verify": "true && false"}, "no shell"),
        ({"verify": "''"}, "names no program"),
        ({"verify": " "}, "is empty"),
        ({"bake": "30"}, "not a duration"),
    ],
)
def test_a_bad_setting_is_an_error_with_its_line(tmp_path, settings, problem):
    with pytest.raises(PipelineError, match=f"yaml:1: .*{problem}"):
        config_of(tmp_path, json.dumps({"settings": {"*/*": settings}}))


def test_later_settings_win_and_an_operator_may_be_quoted(tmp_path):
    settings = {"*/*": {"verify": "sh -c 'a && b' \"|\"", "bake": "1h"}, "*/dev": {"bake": "0"}}

    merged = config_of(tmp_path, json.dumps({"settings": settings})).settings_for("app/dev")

    assert (merged.verify, merged.bake) == (settings["*/*"]["verify"], "0")


def test_promotion_takes_lists_and_chains(tmp_path):
    config = config_of(tmp_path, "promotion: {eu: staging, us: [eu, canary], 'x*': 'xx*'}")

    assert all_before(config, "app/us") == {"app/eu", "app/canary", "app/staging"}
    assert all_before(config, "app/staging") == set()
    assert "app/xxxa" in all_before(config, "app/xa")
