"""Stacks that only the backend has: taken when named, and always counted as consumers."""

import shlex
import subprocess

import pytest

from tests.support.service import both_backends

NETWORK = 'export("vpc", Item("vpc", name="vpc").uid)\nexport("cidr", "{cidr}")\n'
APPS = """
network = reads("network")
web = Item("web", name="web", uses=network.require_output("vpc"), allow=network.require_output("cidr"))
export("web", web.uid)
"""
DNS = 'Item("record", name="record", uses=reads("apps").require_output("web"))'


def chain(estate):
    """network <- apps <- dns, all deployed. apps has no stack file, and the config doesn't name it."""
    estate.add_scope("network", NETWORK.format(cidr="10.0"))
    estate.add_scope("apps", APPS)
    estate.add_scope("dns", DNS)
    estate.up("network/dev", "apps/dev", "dns/dev")
    estate.git("rm", "-q", "deploy/apps/Pulumi.dev.yaml")
    estate.push()


@pytest.fixture
def box(prepared):
    return prepared(chain)


def test_a_stack_is_taken_by_name_and_otherwise_said_to_be_passed_over(box):
    named = box.inv("apps.diff --stack dev")
    assert (named.code, named.statuses, named.operations("apps/dev")) == (0, {"apps/dev": "ok"}, {})
    assert box.git("status", "--porcelain") == ""

    missing = box.inv("apps.diff --stack prod")
    assert missing.code == 2
    assert "No stack of it matches 'prod'" in " ".join(missing.stderr.split())

    offline = box.cli("list --all --json", env={"PULUMI_BACKEND_URL": "file:///no/such/folder"})
    assert list(offline.steps) == ["dns/dev", "network/dev"]
    assert any("apps has no stack file" in warning for warning in offline.report["warnings"])


def test_list_says_when_a_run_may_take_more(box):
    from_source = box.cli("list --step network/dev --downstream --json")
    assert list(from_source.steps) == ["network/dev"]
    assert any("--deployed" in warning for warning in from_source.report["warnings"])

    from_state = box.cli("list --step network/dev --downstream --deployed --json")
    assert list(from_state.steps) == ["network/dev", "apps/dev", "dns/dev"]
    assert from_state.report["warnings"] == []
    assert list(box.cli("list --step dns/dev --upstream --deployed --json").steps) == list(from_state.steps)


@both_backends
def test_it_counts_as_a_consumer(box):
    box.set_program("network", 'export("vpc", Item("vpc", name="vpc").uid)')
    dropped = box.cli("deploy --step network/dev")
    assert dropped.refused_by == {"output-in-use"}
    assert dropped.reasons("output-in-use").startswith("apps/dev ")
    assert "still uses `cidr`, in `allow` of web" in dropped.reasons("output-in-use")

    left_behind = box.cli("destroy --all --yes")
    assert list(left_behind.steps) == ["dns/dev", "network/dev"]
    assert "apps/dev is deployed and needs network/dev" in left_behind.reasons("output-in-use")


def test_pending_and_upstream_find_it_as_a_producer_unless_it_is_excluded(box):
    box.write("deploy/apps/Pulumi.prod.yaml", "config: {}\n")
    box.set_program("apps", APPS + 'export("more", 1)')

    assert list(box.cli("list --step dns/dev --upstream --deployed --json").steps) == [
        "network/dev",
        "apps/dev",
        "dns/dev",
    ]
    assert list(box.cli("list --stack dev --pending --json").steps) == ["apps/dev"]

    box.pulumi("apps/dev", "up", "--yes", "--skip-preview")
    box.configure(exclude=["apps/*"])
    pending = box.cli("list --pending --upstream --json")
    assert {name: step["why"] for name, step in pending.steps.items()} == {"dns/dev": ["behind apps/dev"]}
    assert any("--upstream can't take apps/dev" in each for each in pending.report["warnings"])
    assert "apps/dev  (state, outside)" in box.cli("graph --deployed").stdout


def test_downstream_carries_a_change_to_it_and_destroys_it(box):
    box.set_program("network", NETWORK.format(cidr="10.1"))
    carried = box.deploy("--step network/dev --downstream")
    assert carried.statuses == {"network/dev": "ok", "apps/dev": "ok", "dns/dev": "skipped"}
    assert box.cloud["apps/dev/web"]["allow"] == "10.1"
    assert not (box.root / "deploy/apps/Pulumi.dev.yaml").exists()

    destroyed = box.cli("destroy --all --downstream --yes")
    assert list(destroyed.steps) == ["dns/dev", "apps/dev", "network/dev"]
    assert (destroyed.code, box.cloud.objects, box.cloud.deletes_in_use) == (0, set(), [])


def test_one_that_was_deployed_with_config_is_not_deployed_without_it(estate):
    program = 'for at in range(pulumi.Config().get_int("nodes") or 0):\n    Item(f"node-{at}")'
    estate.add_scope("apps", program, config={"team": "web"})
    estate.write("deploy/apps/Pulumi.dev.yaml", "config: {apps:nodes: 2}")
    estate.up("apps/dev")
    estate.git("rm", "-q", "deploy/apps/Pulumi.dev.yaml")
    estate.push()

    run = estate.inv("apps.deploy --stack dev --allow inputs")

    assert run.refused_by == {"inputs"}
    assert "with config: apps:nodes. " in run.reasons("inputs")
    line = shlex.split(run.reasons("inputs").rpartition("run: ")[2])
    subprocess.run(line, cwd=estate.root, env=estate.env, check=True)
    assert estate.inv("apps.diff --stack dev --expect-no-changes").code == 0

    # A destroy of a part records no config, and leaves the rest in need of it.
    (estate.root / "deploy/apps/Pulumi.dev.yaml").unlink()
    assert estate.inv("apps.destroy --stack dev --target node-1 --yes").code == 0
    run = estate.inv("apps.deploy --stack dev")
    assert (run.refused_by, estate.cloud.objects) == ({"inputs"}, {"apps/dev/node-0"})
    line = shlex.split(run.reasons("inputs").rpartition("run: ")[2])
    assert b"apps:nodes" in subprocess.check_output(line, cwd=estate.root, env=estate.env)


def test_promotion_asks_for_a_first_stack_that_has_no_file(estate):
    estate.add_scope("apps", "", stacks=["staging", "prod"], vault=True)
    estate.create_stack("apps/staging")
    estate.git("rm", "-qf", "deploy/apps/Pulumi.staging.yaml")
    estate.configure(promotion={"prod": "staging"})

    run = estate.cli("deploy --step apps/prod")

    assert run.refused_by == {"promotion"}
    assert "apps/staging has never successfully applied" in run.reasons("promotion")


def test_one_is_not_taken_for_a_copied_project_of_the_same_name(estate):
    estate.add_scope("apps", "")
    estate.add_scope("copy", "", stacks=[], name="apps")
    estate.create_stack("apps/dev")
    estate.git("rm", "-qf", "deploy/apps/Pulumi.dev.yaml")
    estate.push()

    guessed = estate.cli("destroy --step copy/dev --remove --yes")
    assert guessed.code == 2
    assert "copy/dev has no stack file, and could as well be apps/dev" in " ".join(guessed.stderr.split())

    estate.configure(stacks={"apps": ["dev"]})
    assert estate.cli("destroy --step copy/dev --remove --yes").code == 2
    (note,) = estate.cli("destroy --step apps/dev --remove --yes").steps["apps/dev"]["notes"]
    assert note.startswith("Removed from the backend. Take it out of `stacks` in the config, or")
