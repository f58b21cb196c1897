"""The estate's plan, held against what the deploy then does, across three levels."""

import pytest

from tests.support.estates import APPS, DATA, LEVELS, NETWORK, SECRET, add_three_levels, three_levels


def plan_then_deploy(estate, flags=""):
    before = estate.snapshot()
    plan = estate.inv("diff --all --detail")
    assert plan.code == 0
    assert estate.snapshot() == before
    assert estate.cloud.mutations == []

    done = estate.inv(f"deploy --all {flags}")

    assert done.statuses == dict.fromkeys(LEVELS, "ok")
    for step in LEVELS:
        planned, happened = plan.steps[step], done.steps[step]
        shown = {(each["urn"], each["op"]) for each in planned["resources"]}
        certain = {(each["urn"], each["op"]) for each in planned["resources"] if not each["possible"]}
        assert certain <= {(each["urn"], each["op"]) for each in happened["resources"]} <= shown
        for kind in ("added", "changed", "removed"):
            names = set(planned["outputs"][kind])
            assert names - set(planned["outputs"]["possible"]) <= set(happened["outputs"][kind]) <= names
    return plan, done


def change(plan, step, name):
    return next(each for each in plan.steps[step]["resources"] if each["name"] == name)


def test_a_first_deploy(estate):
    add_three_levels(estate)

    plan, done = plan_then_deploy(estate)

    assert plan.operations("apps/dev") == dict.fromkeys(["link", "allow", "client"], "create")
    assert list(done.steps) == LEVELS
    assert [call.split()[1].split("/")[0] for call in estate.cloud.mutations] == [
        "network",
        *["data"] * 2,
        *["apps"] * 3,
    ]
    assert estate.cloud["apps/dev/allow"]["range"] == "10.0.0.0/16"
    assert "git add deploy/apps/Pulumi.dev.yaml" in done.stdout

    estate.cloud.forget_calls()
    assert estate.inv("destroy --all --yes").code == 0
    assert [call.split()[1].split("/")[0] for call in estate.cloud.mutations] == [
        *["apps"] * 3,
        *["data"] * 2,
        "network",
    ]
    assert estate.cloud.objects == set()
    assert estate.inv("list --pending --json").steps == {}


@pytest.mark.story
def test_a_changed_value(prepared):
    estate = prepared(three_levels)
    estate.set_program("network", NETWORK.replace("10.0.0.0", "10.9.0.0"))

    plan, _ = plan_then_deploy(estate)

    assert plan.operations("data/dev") == {"rule": "update"}
    assert change(plan, "apps/dev", "allow")["values"] == {"range": "10.9.0.0/16"}
    assert "apps/dev: 1 update, because data/dev changes `range`" in plan.stdout
    assert 'range: "10.0.0.0/16" => "10.9.0.0/16"' in plan.stdout


def test_a_replaced_resource(prepared):
    estate = prepared(three_levels)
    estate.set_program("network", NETWORK.replace('zone="a"', 'zone="b"'))

    plan, done = plan_then_deploy(estate)

    assert not change(plan, "network/dev", "vpc")["possible"]
    assert change(plan, "data/dev", "db")["possible"]
    # The SDK makes every output of the reference unknown, but these follow from known ones.
    assert plan.operations("data/dev") == done.operations("data/dev") == {"db": "replace"}
    assert plan.operations("apps/dev") == done.operations("apps/dev") == {"link": "update"}
    assert "data/dev: 1 possible replace, because network/dev changes `vpc_id`" in plan.stdout


def test_resources_made_in_the_apply_of_a_known_output_beside_an_unknown_one(estate):
    estate.add_scope("network", 'export("ids", Thing("vpc").uid.apply(list))\nexport("zones", ["x", "y"])')
    program = """
        network = reads("network")
        network.require_output("zones").apply(lambda zones: [*map(Group, zones)])
        network.require_output("ids").apply(lambda ids: [Group(f"route-{at}") for at, _ in enumerate(ids)])
    """
    estate.add_scope("apps", program)

    assert estate.inv("diff --all").operations("apps/dev") == {"x": "create", "y": "create"}


def test_an_output_and_its_consumers_added_in_one_commit(prepared):
    estate = prepared(three_levels)
    estate.write_program("network", NETWORK + 'export("domain", "example.com")')
    estate.write_program(
        "data", DATA + 'export("host", network.require_output("domain").apply("db.{}".format))'
    )
    estate.set_program("apps", APPS + 'Thing("record", host=data.require_output("host"))')

    plan, _ = plan_then_deploy(estate)

    assert plan.steps["network/dev"]["outputs"]["added"] == ["domain"]
    assert change(plan, "apps/dev", "record")["values"]["host"] == "db.example.com"
    assert estate.cloud["apps/dev/record"]["host"] == "db.example.com"


def test_a_removed_output(prepared):
    estate = prepared(three_levels)
    estate.write_program("network", NETWORK.replace('export("cidr", "10.0.0.0/16")', ""))
    estate.set_program("data", DATA.replace('require_output("cidr")', 'get_output("cidr").apply(str)'))

    plan, done = plan_then_deploy(estate)

    assert plan.steps["network/dev"]["outputs"]["removed"] == ["cidr"]
    assert change(plan, "apps/dev", "allow")["values"] == {"range": "None"}
    # The run moves each consumer, so it leaves none behind.
    assert "output-in-use" in plan.gates_that("passed") & done.gates_that("passed")


def test_a_rotated_secret(prepared):
    estate = prepared(three_levels)
    rotated = SECRET.replace("planted", "rotated")
    estate.set_program("network", NETWORK.replace(SECRET, rotated))

    plan, done = plan_then_deploy(estate)

    assert plan.steps["network/dev"]["outputs"]["changed"] == ["admin"]
    assert plan.operations("apps/dev") == {"client": "update"}
    assert not change(plan, "apps/dev", "client")["possible"]
    assert estate.cloud["apps/dev/client"]["login"] == rotated
    stored = b"".join(estate.snapshot(estate.cache, estate.backend).values()).decode(errors="replace")
    everything = plan.text + done.text + str(plan.report) + str(done.report) + stored
    assert SECRET not in everything
    assert rotated not in everything
