"""`exec`, on real Pulumi."""

import json
import shlex
import sys

import pytest
import yaml

from tests.engine.test_terminal import Terminal
from tests.support.estates import two_levels
from tests.support.service import both_backends


def python(code):
    return shlex.join([sys.executable, "-c", code])


@both_backends
def test_plain_pulumi_means_each_stack_and_the_users_selection_stays(prepared):
    estate = prepared(two_levels)
    estate.pulumi("network/mine", "stack", "init")
    selections = estate.snapshot(estate.base / "home/.pulumi/workspaces")

    run = estate.inv("exec --stack dev -- pulumi config set region 'eu west $HOME'")

    assert run.code == 0
    for scope in ("network", "apps"):
        content = yaml.safe_load((estate.root / f"deploy/{scope}/Pulumi.dev.yaml").read_text())
        assert content["config"] == {f"{scope}:region": "eu west $HOME"}
    assert estate.cli("network exec dev -- pulumi stack init other").code == 0
    assert selections
    assert estate.snapshot(estate.base / "home/.pulumi/workspaces") == selections


@pytest.mark.story
def test_it_goes_in_order_with_each_line_attributed_and_goes_on_past_a_failure(estate):
    estate.add_scope("network")
    estate.add_scope("apps", 'pulumi.StackReference("organization/network/dev")')
    estate.add_scope("zone")
    estate.configure(settings={"apps/*": {"env": {"WHO": "apps"}}}, needs={"zone/*": ["network/dev"]})
    show = python("import os; print(os.path.basename(os.getcwd()), os.environ.get('WHO'), end='')")

    run = estate.cli(f"exec --all --parallel 1 -- {show}")

    said = [line for line in run.stdout.splitlines() if line.endswith((" None", " apps"))]
    assert said == ["[network/dev] network None", "[apps/dev] apps apps", "[zone/dev] zone None"]
    assert list(estate.cli(f"zone exec dev --json -- {show}").steps) == ["zone/dev"]

    fail = python("import os, sys; sys.exit(3 if 'WHO' in os.environ else 0)")
    run = estate.cli(f"exec --all --parallel 1 --json -- {fail}")
    assert (run.code, run.statuses) == (1, {"network/dev": "ok", "apps/dev": "failed", "zone/dev": "ok"})
    assert "exited with status 3" in run.steps["apps/dev"]["error"]
    assert "Summary" in run.stderr

    run = estate.cli("network exec dev --json -- 'touch a; touch b'")
    assert "Couldn't start" in run.steps["network/dev"]["error"]
    assert estate.git("status", "--porcelain") == ""


def test_it_needs_a_selection_and_a_command_and_passes_the_gates(estate):
    estate.add_scope("network")
    estate.add_scope("apps")
    assert "Nothing is selected" in estate.inv("exec -- touch made").stderr
    assert "after `--`" in estate.cli("exec dev touch made").stderr
    assert estate.cli("exec --all --dry -- touch made").code == 0

    assert estate.clone("teammate").cli("hold --step apps/dev --why busy").code == 0
    assert estate.cli("apps exec dev --json -- touch made").refused_by == {"hold"}
    estate.configure(origin="example-org/other", owned_stacks=["apps/*"])
    assert estate.cli("network exec dev --json -- touch made").refused_by == {"origin", "ownership"}
    assert not list(estate.root.rglob("made"))


def test_one_step_at_a_terminal_is_interactive(estate):
    estate.add_scope("network")
    ask = python("import json, os; json.dump([input('Name? '), os.isatty(1)], open('answer', 'w'))")

    assert Terminal(estate, f"network.dev.exec -- {ask}").answer("Name?", "web").finish() == 0
    assert json.loads((estate.root / "deploy/network/answer").read_text()) == ["web", True]


def test_for_one_stack_stdout_is_the_commands_own(estate):
    estate.add_scope("network")
    estate.add_scope("apps")
    text = "https://user:word@example.com/a\r\n\x1b[1m no newline"
    show = python(f"import sys; sys.stdout.write({text!r}); print('aside', file=sys.stderr)")
    saved = estate.base / "saved"

    for front in ("inv network.dev.exec", "pulumi-pipeline exec --step network/dev"):
        line = f"{front} -- {show} > {saved}"
        run = estate.start("/bin/sh", f"-c {shlex.quote(line)}").finish()

        assert (run.code, saved.read_bytes()) == (0, text.encode())
        assert "[network/dev] aside" in run.stderr and "Exec done" in run.stderr
    assert estate.clone("teammate").cli("hold --step apps/dev --why busy").code == 0
    refused = estate.cli(f"apps exec dev -- {show}")
    assert (refused.code, refused.stdout) == (3, "")
