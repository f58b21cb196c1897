"""The scratch copy is planned as the real stack will be: with a refresh, and under other parents."""

import yaml

from tests.moves.support import ENTRY, items

UNDER_ITS_PROVIDER = (
    'Item("zone", pulumi.ResourceOptions(parent=Provider("east", region="east")), name="zone")\n'
)
UNDER = 'record = Item("record", pulumi.ResourceOptions(parent={parent}), name="record")\n'
CHILD = 'Item("alias", pulumi.ResourceOptions(parent=record), name="alias")\n'


def test_the_suggested_entry_moves_a_resource_to_the_parent_that_the_target_gives_it(estate):
    estate.add_scope("network", UNDER_ITS_PROVIDER + UNDER.format(parent=None) + CHILD)
    estate.add_scope("apps", "")
    estate.up("network/dev", "apps/dev")
    estate.cloud.forget_calls()
    estate.write_program("network", "")
    estate.set_program("apps", UNDER_ITS_PROVIDER + UNDER.format(parent='Group("site")') + CHILD)
    (hint,) = (note for note in estate.cli("diff dev").report["notes"] if "moved:" in note)
    estate.configure(**yaml.safe_load(hint[hint.index("moved:") :]))

    run = estate.cli("deploy dev")

    assert (run.code, estate.cloud.mutations) == (0, [])
    assert (set(items(estate, "apps/dev")), items(estate, "network/dev")) == ({"zone", "record", "alias"}, {})


def test_a_source_that_reads_another_stack_is_refreshed(estate):
    reader = 'Item("vpc", size=reads("base").require_output("size"))\n'
    estate.add_scope("base", 'export("size", 1)')
    estate.add_scope("network", reader + 'Item("zone")')
    estate.add_scope("apps", "")
    estate.up("base/dev", "network/dev", "apps/dev")
    estate.cloud.forget_calls()
    estate.write_program("network", reader)
    estate.write_program("apps", 'Item("zone")')
    estate.configure(moved=[ENTRY])

    run = estate.cli("deploy --step network/dev --step apps/dev --refresh")

    assert (run.code, estate.cloud.mutations, set(items(estate, "apps/dev"))) == (0, [], {"zone"})


def test_nothing_is_deleted_from_under_a_resource_that_the_move_parts_from_it(estate):
    chain = 'vpc = Item("vpc")\nzone = Item("zone", uses=vpc.uid)\nItem("record", uses=zone.uid)'
    estate.add_scope("network", chain)
    estate.add_scope("apps", "")
    estate.up("network/dev", "apps/dev")
    estate.cloud.forget_calls()
    estate.write_program("network", 'Item("record")')
    estate.write_program("apps", 'Item("zone", zone="b")')
    estate.configure(moved=[ENTRY])

    run = estate.cli("deploy dev")

    assert (run.refused_by, estate.cloud.mutations) == ({"move"}, [])
    assert "network/dev would delete vpc, which zone uses" in run.reasons("move")
    assert "though network/dev still uses it in record" in run.reasons("move")
