"""A pull request's life on real Pulumi, with each job a process of its own."""

import pytest

from tests.ci.run.support import on_github, on_gitlab, plan_id_in, reviewed
from tests.support.sandbox import PRELUDE

PROGRAM = """
import os
main = Thing("main", size={size})
export("size", {size})
export("word", pulumi.Output.secret("-".join(["kept", "quiet"])))
assert "PULUMI_PIPELINE_TOKEN" not in os.environ
"""


@pytest.fixture
def forge(host_type, estate):
    found = host_type(estate)
    yield found
    found.stop()


@on_github
@pytest.mark.story
def test_a_pull_request_gets_a_sandbox_is_applied_as_approved_and_is_cleared_away(estate, forge):
    estate.add_scope("app", PROGRAM.format(size=1), vault=True)
    estate.up("app/dev")
    pull = forge.open({"deploy/app/__main__.py": PRELUDE + PROGRAM.format(size=2)}, labels=["sandbox:dev"])

    assert forge.preview(pull).code == 0
    [comment] = forge.ours(pull)
    assert "| `app/dev` | `size` | `2` |" in comment and "kept-quiet" not in comment
    assert estate.cloud["app/dev/main"]["size"] == 1 and estate.cloud["app/dev-sbx-pr-1/main"]["size"] == 2

    forge.approve(pull)
    forge.merge(pull)
    assert forge.apply(pull).code == 0 and estate.cloud["app/dev/main"]["size"] == 2
    assert "for #1, approved by second" in estate.cli("history --limit 1").stdout
    history = estate.cli("history --limit 1 --json").report["runs"][0]
    assert (history["pull_requests"], history["approvers"]) == (["#1"], ["second"])

    assert forge.close(pull).code == 0 and estate.cloud.objects == {"app/dev/main"}


@on_github
def test_the_schedule_checks_a_stack_that_has_baked_and_then_applies_the_next_wave(estate, forge):
    estate.add_scope("app", 'Thing("main", size=1)', stacks=("staging", "prod"), vault=True)
    estate.up("app/staging", "app/prod")
    estate.cloud.forget_calls()
    estate.configure(promotion={"prod": "staging"}, settings={"*/staging": {"verify": "true", "bake": "1ms"}})
    pull = reviewed(forge, {"deploy/app/__main__.py": PRELUDE + 'Thing("main", size=2)'})
    forge.merge(pull)

    assert forge.apply(pull).code == 0 and "The schedule continues" in forge.ours(pull)[-1]
    assert estate.cloud.mutations == ["update app/staging/main"]

    assert forge.on_main("schedule").code == 0
    assert estate.cloud.mutations == ["update app/staging/main", "update app/prod/main"]


NETWORK = 'from names import *\nexport("vpc", Thing("vpc", zone=ZONE).uid)\nfor name in MORE: Thing(name)'


@on_gitlab
def test_two_merges_are_applied_together_and_the_schedule_ends_their_cutover_and_finds_drift(estate, forge):
    estate.write("deploy/network/names.py", 'ZONE = "a"\n\n\n\nMORE = []\n')
    estate.add_scope("network", NETWORK, vault=True)
    estate.add_scope("app", 'Thing("server", vpc=reads("network").require_output("vpc"))', vault=True)
    estate.up("network/dev", "app/dev")
    old = estate.cloud["app/dev/server"]["vpc"]
    one = reviewed(forge, {"deploy/network/names.py": 'ZONE = "b"\n\n\n\nMORE = []\n'})
    two = reviewed(forge, {"deploy/network/names.py": 'ZONE = "a"\n\n\n\nMORE = ["extra"]\n'})
    forge.merge(one), forge.merge(two)
    assert estate.cli("hold --step app/dev --why 'A launch.'").code == 0

    assert forge.apply(two).code == 3
    assert "Its deletes wait" in forge.ours(one)[-1] and len(estate.cloud.contents) == 4
    assert estate.cli("release --step app/dev").code == 0
    assert forge.on_main("schedule").code == 0

    assert [each["key"] for each in estate.cloud.contents] == [
        "app/dev/server",
        "network/dev/extra",
        "network/dev/vpc",
    ]
    assert estate.cloud["app/dev/server"]["vpc"] != old
    assert estate.cloud["network/dev/vpc"]["zone"] == "b" and not estate.cloud.deletes_in_use
    assert "Deploy done" in forge.ours(one)[-1] and not forge.issues

    estate.cloud.edit("network/dev/vpc", zone="by-hand")
    assert forge.on_main("schedule").code == 3
    [issue] = forge.issues
    assert issue.title == "Drift in `network/dev`" and "by-hand" in issue.body
    estate.cloud.edit("network/dev/vpc", zone="b")
    assert forge.on_main("schedule").code == 0 and not issue.is_open


@on_gitlab
def test_a_removal_that_nobody_reviewed_stops_until_its_plan_is_given(estate, forge):
    estate.add_scope("kept", stacks=[])
    estate.add_scope("legacy", 'export("a", 1)', vault=True)
    estate.up("legacy/dev")
    before, state = estate.git("rev-parse", "main"), estate.backend / ".pulumi/stacks/legacy/dev.json"
    estate.git("rm", "-rq", "deploy/legacy")
    estate.configure(removed=["legacy/dev"])

    stopped = forge.on_main("push", before=before)

    assert stopped.code == 3 and state.exists()
    assert forge.on_main("manual", plan=plan_id_in(stopped.report["notes"][-1])).code == 0
    assert not state.exists()


@on_github
def test_the_schedule_checks_a_stack_after_its_bake_and_then_promotes_it(estate, forge):
    def configure(bake):
        check = {"verify": f"sh -c 'echo passed >> {checks}'", "bake": bake}
        estate.configure(promotion={"prod": "dev"}, settings={"*/dev": check})

    def sizes():
        return [each["outputs"]["size"] for each in estate.cli("outputs --json").report["steps"]]

    checks = estate.base / "checks"
    estate.add_scope("app", 'export("size", 1)', stacks=["dev", "prod"], vault=True)
    estate.up("app/dev", "app/prod")
    configure("1h")
    pull = reviewed(forge, {"deploy/app/__main__.py": PRELUDE + 'export("size", 2)\n'})
    forge.merge(pull)

    assert forge.apply(pull).code == 0 and "The schedule continues" in forge.ours(pull)[-1]
    assert forge.on_main("schedule").code == 0
    assert sizes() == [2, 1] and checks.read_text().split() == ["passed"]

    configure("1ms")
    assert forge.on_main("schedule").code == 0
    assert sizes() == [2, 2] and checks.read_text().split() == ["passed", "passed"]
    assert "deferred" not in forge.ours(pull)[-1] and "approved by `second`" in forge.ours(pull)[-1]
