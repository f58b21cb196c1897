"""A step's "because" names only the outputs that make it change."""

import pytest

from pulumi_pipeline.model.causes import causes
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.values import UNKNOWN, Secret
from pulumi_pipeline.render.phrases import because
from tests.ci.support import change, step
from tests.render.support import update

NETWORK = Plan(
    old_outputs={"vpc": "vpc-0a1b2c", "port": 80, "zone": "north", "key": Secret("old-key")},
    outputs={"vpc": UNKNOWN, "port": 81, "zone": "south", "key": Secret("new-key"), "domain": "shop.example"},
)
DNS = Plan(old_outputs={"ttl": 60}, outputs={"ttl": 300})
OWN = update({"size": 1, "at": "noon"}, {"size": 2, "at": "12:01"})


@pytest.mark.parametrize(
    ("planned", "said"),
    [
        (OWN, ""),
        (update({"size": 1, "at": "noon"}, {"size": 2, "at": "12:02"}), ""),
        (update({"port": 80}, {"port": 81}, "web"), "because net/dev changes `port`"),
        (update({"arn": "a:vpc-0a1b2c/x"}, {"arn": "[unknown]"}, "web"), "because net/dev changes `vpc`"),
        (change("create", "web", values={"host": "db.shop.example"}), "because net/dev changes `domain`"),
        (update({"size": 1}, {"size": 2, "ttl": 300}), "because dns/dev changes `ttl`"),
        (change("update", "web", values={"login": "[secret]"}), "because net/dev changes `key`"),
        (update({"sum": "f00"}, {"sum": "ba5"}, "web"), "because an output of dns/dev or net/dev changes"),
    ],
)
def test_an_output_is_traced_by_its_values(planned, said):
    found = causes(Plan((planned,)), Plan((OWN,)), {"net/dev": NETWORK, "dns/dev": DNS})

    assert because(step("app/dev", planned, because=found)) == said


def test_the_only_output_that_changes_is_the_cause_of_what_cannot_be_traced():
    [cause] = causes(Plan((update({"sum": "f00"}, {"sum": "ba5"}),)), Plan(), {"dns/dev": DNS})

    assert (cause.producer, cause.outputs) == ("dns/dev", ("ttl",))


def test_a_consumers_own_edit_has_no_cause_and_its_new_name_is_marked_as_generated(estate):
    apps = 'Item("web", zone=reads("network").require_output("zone"))\n'
    estate.add_scope("network", 'export("zone", "a")\nexport("unread", "first")', vault=True)
    estate.add_scope("apps", apps, vault=True)
    estate.up("network/dev", "apps/dev")
    estate.write_program("apps", apps + 'Item("fixed", name="fixed-1a2b3c4", of=Item("worker").name)')
    estate.set_program("network", 'export("zone", "a")\nexport("unread", "second")')

    run = estate.cli("diff --all")

    assert run.operations("apps/dev") == {"worker": "create", "fixed": "create"}
    assert run.steps["apps/dev"]["because"] == []
    [name] = next(each for each in run.steps["apps/dev"]["resources"] if each["name"] == "worker")[
        "autonamed"
    ].values()
    assert f'name: "{name}"  (generated)' in run.stdout and f'of: "{name}"  (generated)' in run.stdout
    assert 'name: "fixed-1a2b3c4"\n' in run.stdout
