"""Two repositories share a backend, and the second is deployed only with bare Pulumi."""

import pytest

from tests.support.estates import SECRET
from tests.support.sandbox import Sandbox
from tests.support.service import both_backends, service_only

NETWORK = f"""
export("vpc", Item("vpc", zone="a").uid)
export("cidr", "10.0.0.0/16")
export("spare", "nobody reads this")
export("password", pulumi.Output.secret("{SECRET}"))
"""
SHOP = """
network = reads("network")
Item("web", mentions=[network.require_output("vpc")], label=network.require_output("cidr"))
Item("worker", mentions=[network.require_output("vpc")])
"""


def second_repository(estate):
    """Return the other team's repository, which has the same backend and cloud, and no pipeline."""
    return Sandbox(estate.base, "theirs")


def two_repositories(estate):
    estate.add_scope("network", NETWORK, vault=not estate.service)
    estate.up("network/dev")
    theirs = second_repository(estate)
    theirs.write("deploy/shop/Pulumi.yaml", "name: shop\nruntime: python\n")
    theirs.write_program("shop", SHOP)
    theirs.git("init", "-q", "-b", "main")
    theirs.git("remote", "add", "origin", "https://github.com/acme/shop.git")
    theirs.git("config", "user.name", "second")
    theirs.git("config", "user.email", "second@example.com")
    theirs.commit()
    theirs.create_stack("shop/dev")
    theirs.pulumi("shop/dev", "up", "--yes", "--skip-preview")


def shop_of(estate):
    return f"{'acme' if estate.service else 'organization'}/shop/dev"


@pytest.mark.story
@both_backends
def test_the_deletes_wait_until_the_other_team_has_deployed(prepared):
    estate = prepared(two_repositories)
    estate.set_program("network", NETWORK.replace('zone="a"', 'zone="b"'))
    shop, comment = shop_of(estate), estate.base / "comment.md"

    first = estate.cli(f"deploy --all --report {comment}")
    status = estate.cli("status")
    second_repository(estate).pulumi("shop/dev", "up", "--yes", "--skip-preview")
    finished = estate.cli("deploy --pending")

    assert (first.code, first.statuses) == (0, {"network/dev": "deferred"})
    assert first.steps["network/dev"]["deletes_after"] == [shop]
    named = f"{shop} (in github.com/acme/shop, last deployed from second's commit) uses vpc, in "
    assert named in first.reasons("output-in-use")
    assert all(f"`mentions` of {name}" in first.reasons("output-in-use") for name in ("web", "worker"))
    assert "github.com/acme/shop" in comment.read_text()
    assert f"wait for {shop}" in status.stdout
    assert (finished.code, finished.statuses) == (0, {"network/dev": "ok"})
    assert [each.split()[0] for each in estate.cloud.mutations] == ["create", "update", "update", "delete"]
    assert estate.cloud.deletes_in_use == []


@both_backends
def test_uses_names_each_use_in_the_other_repository(prepared):
    estate = prepared(two_repositories)
    shop, vpc = shop_of(estate), next(each["uid"] for each in estate.cloud.contents if "zone" in each)

    outputs, by_id = estate.inv("network.uses --stack dev --json"), estate.cli(f"uses --id {vpc}")

    rows = {each["name"]: each for each in outputs.steps["network/dev"]["outputs"]}
    assert {
        name: {(use["stack"], use["resource"], use["property"]) for use in row["uses"]}
        for name, row in rows.items()
    } == {
        "cidr": {(shop, "web", "label")},
        "password": set(),
        "spare": set(),
        "vpc": {(shop, "web", "mentions"), (shop, "worker", "mentions")},
    }
    assert [name for name, row in rows.items() if row["seems_unused"]] == ["spare"]
    assert "is vpc (folder:index:Item) of network/dev" in by_id.stdout
    assert "`mentions` of worker (folder:index:Item), through `vpc` of network/dev" in by_id.stdout
    assert (outputs.code, by_id.code, SECRET in outputs.text + by_id.text) == (0, 0, False)


@service_only
def test_the_service_names_a_reader_that_we_may_not_see_and_states_are_read_if_it_has_no_answer(prepared):
    estate = prepared(two_repositories)
    service, shop = estate.service, shop_of(estate)

    service.hide(shop)
    hidden = estate.cli("destroy --all --yes")
    service.hide(shop, hidden=False)
    service.throttle(100, "GET */downstreamreferences", status=404)
    listed = estate.cli("destroy --all --yes")

    assert hidden.refused_by == listed.refused_by == {"output-in-use"}
    assert f"Whether {shop} needs network/dev can't be told" in hidden.reasons("output-in-use")
    assert f"{shop} (in github.com/acme/shop" in listed.reasons("output-in-use")


def test_a_plain_copy_of_a_secret_is_neither_matched_nor_printed(estate):
    leaks = f'export("token", pulumi.Output.secret("{SECRET}"))\nItem("web", mentions=["{SECRET}"])'
    estate.add_scope("network", leaks, vault=True)
    estate.up("network/dev")

    found = estate.cli(f"uses --id {SECRET} --json")

    assert (found.code, found.report["object"]["uses"], SECRET in found.text) == (0, [], False)
