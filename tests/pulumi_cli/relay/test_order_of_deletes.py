"""No delete reaches a provider earlier than the plan had it, and an `up` within its plan isn't stopped."""

import json

from tests.pulumi_cli.relay.test_bound import counting, deployed, runs


def test_a_replace_that_turns_delete_first_is_stopped_before_any_delete(estate):
    """The database's input stays the same, so only a delete-first replace of the network takes it along."""
    program = 'net = Item("net", name={name}, zone="{zone}")\nThing("db", zone=net.region)'
    estate.add_scope("data", program.format(name='"net"', zone="a"), vault=True)
    estate.up("data/dev")
    estate.configure(protected_stacks=["*/dev"], replaceable_types=["folder:*"])
    estate.set_program("data", program.format(name='Item("new").uid.apply(lambda uid: "net")', zone="b"))
    estate.cloud.forget_calls()

    run = estate.cli("deploy --all")

    assert (run.refused_by, estate.cloud.mutations) == ({"destructive"}, ["create data/dev/new"])


def test_a_chain_of_replaces_on_unknown_values_takes_one_up(estate):
    program = """
vpc = Item("vpc", zone="{0}")
subnet = Item("subnet", name=vpc.uid.apply(lambda uid: "in-" + uid), uses=vpc.uid)
Item("host", zone=subnet.uid, size=subnet.uid.apply(lambda uid: 1))
"""
    estate.add_scope("data", program.format("a"), vault=True)
    estate.up("data/dev")
    estate.set_program("data", counting(program.format("b")))

    run = estate.deploy("--all --yes")

    assert run.operations("data/dev") == dict.fromkeys(("vpc", "subnet", "host"), "replace")
    assert runs(estate) == ["preview", "up", "preview"]


def test_a_former_dependent_that_registers_late_is_not_deleted_with_a_replace(estate):
    before = 'net = Item("net", name="net", zone="a")\nItem("db", zone=net.name)\nItem("clock")'
    after = """
import asyncio
is_up = not pulumi.runtime.is_dry_run()
async def late(value, is_late):
    await asyncio.sleep(2 * is_late)
    return value

Item("clock")
Item("net", name="net", zone=late("b", not is_up))
Item("db", zone=late("net", is_up))
"""
    estate.add_scope("data", before, vault=True)
    estate.up("data/dev")
    estate.set_program("data", after)
    estate.cloud.forget_calls()

    assert estate.deploy("--all --yes").operations("data/dev") == {"net": "replace"}
    assert estate.cloud.mutations == ["delete data/dev/net", "create data/dev/net"]


def test_a_resource_planned_as_deleted_is_not_replaced_first_instead(estate):
    before = 'net = Item("net", name="net", zone="a")\nItem("db", zone=net.name)'
    after = """
def declare(uid):
    Item("db", zone=Item("net", name="net", zone="b").name)

Item("new").uid.apply(declare)
"""
    estate.add_scope("data", before, vault=True)
    estate.up("data/dev")
    estate.set_program("data", after)

    run = estate.deploy("--all --yes")

    assert any("about to replace net" in note for note in run.steps["data/dev"]["notes"])


def test_a_replace_whose_create_failed_can_be_dropped_or_finished(estate):
    program = 'Item("one", name="one", zone="{0}")\nItem("two", name="two", zone="{0}")'
    estate.add_scope("data", program.format("a"), vault=True)
    estate.up("data/dev")
    estate.set_program("data", program.format("b"))
    estate.cloud.fail("create *")
    estate.cloud.slow("create *", 1)
    assert estate.cli("deploy --all --yes").code == 1
    estate.cloud.mend()
    estate.set_program("data", 'Item("two", name="two", zone="b")')

    estate.deploy("--all --yes")

    assert estate.cloud.objects == {"data/dev/two"}


def test_a_stored_import_id_that_is_out_of_date_is_named_and_cleared(prepared):
    estate = prepared(deployed)
    estate.pulumi("data/dev", "refresh", "--yes", "--skip-preview")
    state = json.loads(estate.pulumi("data/dev", "stack", "export").stdout)
    for each in state["deployment"]["resources"]:
        each.update({"importID": "an-old-id"} if each["urn"].endswith("::db") else {})
    (file := estate.base / "state.json").write_text(json.dumps(state))
    estate.pulumi("data/dev", "stack", "import", f"--file={file}")

    assert "an-old-id" in estate.cli("doctor").text
    assert estate.deploy().operations("data/dev") == {}
    assert "an-old-id" not in estate.pulumi("data/dev", "stack", "export").stdout


NESTED = """
import os, subprocess
from pulumi import dynamic

class Command(dynamic.ResourceProvider):
    def create(self, props):
        for line in ("stack init dev", "up --yes --skip-preview"):
            subprocess.run(["pulumi", *line.split()], cwd=props["folder"], check=True, capture_output=True)
        return dynamic.CreateResult("done", {})

Item("db", zone="a")
Item("logs")
class Run(dynamic.Resource):
    pass

Run(Command(), "command", {"folder": os.environ["CLOUD"] + "/../inner"})
"""


def test_a_pulumi_that_a_provider_starts_is_left_alone(prepared):
    estate = prepared(deployed)
    estate.write("../inner/Pulumi.yaml", "name: inner\nruntime: python\n")
    estate.write("../inner/__main__.py", 'from folder_sdk import Item\nItem("db", zone="a")')
    estate.set_program("data", NESTED)

    estate.deploy()

    assert estate.cloud.calls.count("create inner/dev/db") == 1
