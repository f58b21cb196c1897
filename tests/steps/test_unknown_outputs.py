"""An output that isn't known yet changes only what depends on it, a provider's resources included."""

import os

import pytest

from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.values import UNKNOWN, Secret
from pulumi_pipeline.steps.stack.unknowns import narrow, with_placeholders
from tests.ci.support import change
from tests.render.support import update
from tests.support.sandbox import PLUGINS

NETWORK = """
vpc = Item("vpc", name="vpc", size={size})
export("region", {region})
export("subnets", vpc.revision.apply(lambda revision: [f"subnet-{{revision}}"]))
"""
APPS = """
network = reads("network")
region = network.require_output("region")
managed = pulumi.ResourceOptions(provider=Provider("there", region=region))
web = Item("web", managed, name="web")
Item("record", name="record", points_to=web.uid)
Item("router", name="router", subnets=network.require_output("subnets"), near=region)
"""


def provider_from_an_output(estate):
    estate.add_scope("network", NETWORK.format(size=1, region='"north"'))
    estate.add_scope("apps", APPS)
    estate.up("network/dev", "apps/dev")


@pytest.fixture
def box(prepared):
    return prepared(provider_from_an_output)


def planned(box, program):
    box.set_program("network", program)
    changes = box.cli("diff --all").steps["apps/dev"]["resources"]
    return {each["name"]: (each["op"], each["possible"]) for each in changes}


def test_a_new_output_changes_nothing(box):
    assert planned(box, NETWORK.format(size=1, region='"north"') + 'export("cache", Item("cache").uid)') == {}


def test_a_list_changes_only_what_takes_it_and_no_known_output_beside_it(box):
    box.set_program("network", NETWORK.format(size=2, region='"north"'))

    [router] = box.cli("diff --all").steps["apps/dev"]["resources"]

    assert (router["name"], router["op"], router["possible"]) == ("router", "update", True)
    assert (router["properties"], router["values"]) == (["subnets"], {"subnets": "[unknown]"})


@pytest.mark.parametrize(
    ("region", "possible"), [('vpc.revision.apply(lambda _: "north")', True), ('"south"', False)]
)
def test_a_provider_is_replaced_as_surely_as_its_config_changes(box, region, possible):
    changes = planned(box, NETWORK.format(size=2 if possible else 1, region=region))

    assert changes["there"] == changes["web"] == ("replace", possible)


def test_a_made_up_value_has_the_old_ones_shape_and_none_of_its_parts():
    old = {"zones": ["a", "a"], "db": {"port": 5432, "tls": True}, "key": Secret(["k"]), "part": [1, 2]}
    patch = OutputPatch({**dict.fromkeys(old, UNKNOWN), "key": Secret(sealed=True), "part": [1, UNKNOWN]})

    made_up = with_placeholders(patch, old, for_new_stack=False).values

    assert len({*made_up["zones"], "a"}) == 3
    assert (made_up["db"], made_up["part"]) == ({"port": 5433, "tls": False}, [1, 3])
    assert len(made_up["key"].value) == 1
    assert made_up["key"] != old["key"]


def test_planned_outputs_arrive_where_pulumi_ignores_plugins_on_the_path(box):
    plugin = box.base / "home/.pulumi/plugins/resource-folder-v1.0.0"
    plugin.mkdir(parents=True)
    (plugin / "pulumi-resource-folder").symlink_to(PLUGINS / "pulumi-resource-folder")
    box.env |= {
        "PULUMI_IGNORE_AMBIENT_PLUGINS": "true",
        "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    }
    box.set_program("network", NETWORK.format(size=1, region='"south"'))

    kept_out = box.cli("diff --all").steps["apps/dev"]
    assert kept_out["status"] == "deferred"
    assert "PULUMI_IGNORE_AMBIENT_PLUGINS" in kept_out["reason"]

    # With no other plugin on PATH, letting the relay in lets in nothing else.
    folders = (each for each in os.get_exec_path(box.env) if each != str(PLUGINS))
    run = box.cli("diff --all", env={"PATH": os.pathsep.join(folders)})
    assert run.operations("apps/dev")["web"] == "replace"


def test_a_secret_that_is_read_as_nothing_is_no_certain_removal():
    old = {"login": "[secret]"}
    probed = change("update", before=old, values=old)

    [found] = narrow(Plan((update(old, {}),)), Plan((probed,)), Plan()).resources

    assert (found.possible, found.values) == (True, {"login": "[unknown]"})


BY_DETAILS = """
import asyncio
network = reads("network")
def detail(name):
    async def value():
        return (await network.get_output_details(name)).value
    return pulumi.Output.from_input(asyncio.ensure_future(value()))
Item("router", name="router", subnet=detail("subnet"), near=detail("region"))
Item("sized", name="sized", subnet=detail("subnet"), size={size})
export("subnet", detail("subnet"))
"""


@pytest.mark.parametrize("known", ["", 'export("region", "north")'])
def test_an_unknown_that_is_read_as_nothing_is_no_certain_removal(estate, known):
    network = 'export("subnet", Item("subnet", zone="{}").uid)\n' + known
    estate.add_scope("network", network.format("a"), vault=True)
    estate.add_scope("apps", BY_DETAILS.format(size=1), vault=True)
    estate.up("network/dev", "apps/dev")
    estate.write_program("apps", BY_DETAILS.format(size=2))
    estate.set_program("network", network.format("b"))

    apps = estate.cli("diff --all").steps["apps/dev"]

    assert {
        each["name"]: (each["possible"], each["properties"], each["values"]) for each in apps["resources"]
    } == {
        "router": (True, ["subnet"], {"subnet": "[unknown]"}),
        "sized": (False, ["size", "subnet"], {"size": 2, "subnet": "[unknown]"}),
    }
    assert (apps["outputs"]["removed"], apps["outputs"]["possible"]) == ([], ["subnet"])
    assert apps["because"] == [{"producer": "network/dev", "outputs": ["subnet"]}]
