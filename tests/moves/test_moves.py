import shutil
import signal
from pathlib import Path

import pytest

from tests.moves.support import (
    ENTRY,
    MOVED,
    VPC,
    WEB,
    ZONE,
    apps_under_a_passphrase,
    items,
    move_the_code,
    zone_in_network,
)
from tests.support.estates import SECRET
from tests.support.service import both_backends, service_only


def changes(run, step):
    return sorted((each["name"], each["op"]) for each in run.steps[step]["resources"])


def holders_of_the_zone(estate):
    return [step for step in ("network/dev", "apps/dev") if "zone" in items(estate, step)]


def give_network_config_from_esc(estate):
    """Its program fails wherever it is planned without that."""
    estate.service.set_environment("acme/shared", {"network:colour": "red"})
    file = estate.root / "deploy/network/Pulumi.dev.yaml"
    file.write_text(f"{file.read_text()}environment: [shared]\n")
    estate.set_program("network", VPC + 'export("colour", pulumi.Config().require("colour"))')


@both_backends
@pytest.mark.story
def test_a_reviewed_move_touches_no_object_and_is_made_once(prepared, on_service):
    estate = prepared(zone_in_network if on_service else apps_under_a_passphrase)
    zone, before = items(estate, "network/dev"), estate.cloud.contents
    move_the_code(estate, protected_stacks=["*/*"])
    if on_service:
        give_network_config_from_esc(estate)
    stored = estate.snapshot()

    review = estate.cli("diff dev")

    assert (review.code, review.gates_that("warned")) == (0, set())
    assert review.operations("network/dev") == review.operations("apps/dev") == MOVED
    assert estate.snapshot() == stored

    run = estate.cli(f"deploy --approved {review.process.args[-1]}")

    assert (run.code, estate.cloud.mutations, estate.cloud.contents) == (0, [], before)
    assert run.operations("network/dev") == run.operations("apps/dev") == MOVED
    assert set(items(estate, "network/dev")) == {"vpc"}
    assert items(estate, "apps/dev")["zone"] == zone["zone"]
    assert SECRET in estate.pulumi("apps/dev", "stack", "export", "--show-secrets").stdout
    written = estate.snapshot(estate.backend, estate.cache, estate.base / "home/.local").values()
    assert not any(SECRET.encode() in content for content in (*written, run.text.encode()))
    (saved,) = (estate.base / "home").rglob("network+dev.json")
    assert zone["zone"] in saved.read_text()
    assert (saved.parent / "apps+dev.json").exists()

    assert estate.cli("diff dev --expect-no-changes").code == 0


@both_backends
def test_a_new_stack_takes_a_resource_and_changes_it(prepared, on_service):
    estate = prepared(zone_in_network)
    # Either stack may come to its turn first.
    zone = 'reads("dns").require_output("zone")' if on_service else '""'
    estate.write_program("network", f'{VPC}export("zone", {zone})')
    estate.add_scope("dns", ZONE.format(size=2) + 'export("zone", zone.uid)', vault=not on_service)
    order = {} if on_service else {"dns/*": ["network/{stack}"]}
    estate.configure(moved=[ENTRY | {"to": "dns/{stack}"}], needs=order)

    run = estate.cli("deploy --step network/dev --step dns/dev")

    assert (run.code, run.steps["dns/dev"]["new_stack_in"] is not None) == (0, True)
    assert changes(run, "dns/dev") == [("record", "move"), ("zone", "move"), ("zone", "update")]
    assert [call.split()[0] for call in estate.cloud.mutations] == ["update"]
    assert set(items(estate, "dns/dev")) == {"zone", "record"}


def test_a_stack_with_no_file_in_another_backend_takes_a_resource_and_replaces_it(prepared):
    estate = prepared(zone_in_network)
    (other := estate.base / "other").mkdir()
    env = {"PULUMI_BACKEND_URL": other.as_uri(), "PULUMI_CONFIG_PASSPHRASE": other.name}
    estate.write_program("network", 'export("zone", "")')
    estate.add_scope("core", 'Item("vpc", zone="b")\n' + ZONE.format(size=1), stacks=[])
    entry = ENTRY | {"to": "core/{stack}", "resources": [*ENTRY["resources"], "folder:index:Item::vpc"]}
    estate.configure(moved=[entry], stacks={"core": ["dev"]}, settings={"core/*": {"env": env}})

    run = estate.cli("deploy --step network/dev --step core/dev")

    assert (run.code, run.steps["core/dev"]["changes"]) == (0, {"move": 3, "replace": 1})
    assert [call.split()[0] for call in estate.cloud.mutations] == ["create", "delete"]
    assert not any(SECRET.encode() in content for content in estate.snapshot(other).values())
    assert estate.git("status", "--porcelain") == ""


def test_a_move_that_would_lose_or_double_a_resource_is_refused(prepared):
    estate = prepared(zone_in_network)
    # The entry is there, and neither program has changed.
    estate.configure(moved=[ENTRY])
    stored = estate.snapshot()

    run = estate.cli("deploy --step network/dev")

    assert (run.code, run.refused_by) == (3, {"move"})
    assert "zone moves to apps/dev, but the program of network/dev still has it" in run.reasons("move")
    assert "pulumi-pipeline deploy --step apps/dev --step network/dev" in run.reasons("move")
    assert estate.cli("destroy --step network/dev --yes --allow output-in-use").code == 2
    assert estate.snapshot() == stored

    estate.write_program("network", 'export("zone", "")')
    estate.configure(moved=[ENTRY | {"resources": ["folder:index:Item::vpc"]}])
    run = estate.cli("deploy --step apps/dev")
    assert "vpc comes from network/dev, but the program of apps/dev doesn't have it" in run.reasons("move")

    estate.configure(moved=[ENTRY | {"resources": ["folder:index:Item::zome"]}])
    run = estate.cli("deploy dev")
    assert (run.code, "Did you mean folder:index:Item::zone?" in run.stderr) == (2, True)
    assert estate.cloud.mutations == []


@service_only
def test_a_source_is_not_destroyed_for_a_slip_in_its_entry(estate):
    estate.add_scope("network", VPC)
    estate.add_scope("apps", VPC)
    estate.up("network/dev")
    estate.configure(moved=[ENTRY | {"resources": ["folder:index:Item::vpc", "folder:index:Item::zome"]}])

    run = estate.cli("destroy --step network/dev --yes")

    assert (run.code, len(estate.cloud.objects)) == (2, 1)


@service_only
def test_a_source_that_is_first_planned_at_its_turn_deletes_nothing_that_moves(estate):
    reading = 'export("size", reads("base").require_output("size"))'
    estate.add_scope("base", 'export("size", 1)')
    estate.add_scope("network", VPC + reading)
    estate.add_scope("apps", VPC)
    estate.up("base/dev", "network/dev")
    estate.write_program("base", 'export("size", 1 if pulumi.runtime.is_dry_run() else 2)')
    estate.write_program("network", reading)
    estate.configure(moved=[ENTRY | {"resources": ["folder:index:Item::vpc"]}])

    run = estate.cli("deploy --step base/dev --downstream --allow settled")

    assert len(estate.cloud.objects) == 1
    assert "--step network/dev --step apps/dev" in run.steps["network/dev"]["error"]


def test_the_suggested_entry_and_alias_are_the_right_ones(prepared):
    estate = prepared(zone_in_network)
    estate.write_program("network", VPC.replace('"vpc"', '"main"') + 'export("zone", "")')
    estate.write_program("apps", ZONE.format(size=1) + WEB.format(zone="zone.uid"))
    estate.push()
    estate.pulumi("network/dev", "state", "unprotect", "--all", "--yes")

    move, rename, *_ = estate.cli("diff dev").report["notes"]

    estate.write(".pulumi-pipeline.yaml", f"scopes_dir: deploy\n{move[move.index('moved:') :]}\n")
    estate.write_program("network", f'Item("main", pulumi.ResourceOptions({rename.rpartition(": ")[2]}))')
    run = estate.cli("diff dev")
    assert run.operations("network/dev") == MOVED
    assert {op for _, op in changes(run, "apps/dev")} <= {"move", "update"}
    assert "deletes" not in str(run.report["notes"])


@service_only
def test_a_write_that_fails_is_reported_and_loses_nothing(prepared):
    estate = prepared(zone_in_network)
    move_the_code(estate)
    estate.service.throttle(1, "POST /api/stacks/acme/network/dev/import", status=403)

    run = estate.cli("deploy dev --parallel 1")

    assert (run.code, "Nothing was changed" in run.text) == (1, False)
    assert "No resource is lost" in run.text
    # As after a kill between the two writes, which the next test finishes.
    assert (holders_of_the_zone(estate), estate.cloud.mutations) == (["network/dev", "apps/dev"], [])


# Signals a deploy before or after one of its writes of a real state.
KILLER = """#!/bin/sh
case "$*" in "stack import"*) case "$PULUMI_BACKEND_URL" in *scratch*) ;; *)
  echo >> {count}; [ $(wc -l < {count}) = {number} ] && stop=yes;; esac;; esac
[ "$stop {when}" = "yes before" ] && {{ kill -{signal} $PPID; [ {signal} = KILL ] && exit 1; }}
{pulumi} "$@"; status=$?
[ "$stop {when}" = "yes after" ] && kill -{signal} $PPID
exit $status
"""


@pytest.mark.parametrize(
    ("on_service", "stop", "when", "number", "holders"),
    [
        (False, "KILL", "before", 1, ["network/dev"]),
        (False, "KILL", "after", 1, ["network/dev", "apps/dev"]),
        (True, "KILL", "after", 1, ["network/dev", "apps/dev"]),
        (False, "KILL", "after", 2, ["apps/dev"]),
        (False, "TERM", "before", 1, ["apps/dev"]),
        (True, "TERM", "before", 1, ["apps/dev"]),
    ],
)
def test_a_stopped_move_loses_nothing_and_another_machine_finishes_it(prepared, stop, when, number, holders):
    estate = prepared(zone_in_network)
    move_the_code(estate)
    real = Path(shutil.which("pulumi"))
    shim = estate.base / "shim/pulumi"
    shim.parent.mkdir()
    script = KILLER.format(count=shim.with_name("count"), number=number, when=when, signal=stop, pulumi=real)
    shim.write_text(script)
    shim.chmod(0o755)

    env = {"PATH": f"{shim.parent}:{estate.env['PATH']}"}
    stopped = estate.start("pulumi-pipeline", "deploy dev", env).finish()

    assert stopped.code == (-signal.SIGKILL if stop == "KILL" else 130)
    assert holders_of_the_zone(estate) == holders

    shutil.rmtree(estate.cache)
    run = estate.clone("job").cli("deploy --pending")

    assert (run.code, len(run.steps), estate.cloud.mutations) == (0, 2, [])
    assert set(items(estate, "network/dev")) == {"vpc"}
    assert set(items(estate, "apps/dev")) == {"web", "key", "zone", "record"}
