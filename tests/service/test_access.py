"""Stacks that the user may not see, and those that someone else is updating."""

from tests.support.estates import two_levels
from tests.support.service import service_only

pytestmark = service_only


def test_a_consumer_that_the_user_may_not_see_is_not_taken_for_absent(prepared):
    estate = prepared(two_levels)
    estate.service.hide("acme/apps/dev")
    estate.add_scope("unrelated", "")
    estate.set_program("network", 'export("spare", "x")')
    estate.configure(protected_stacks=["network/*"])
    before = estate.service["acme/network/dev"]

    for line in ("deploy --step network/dev", "destroy --all --yes --allow destructive"):
        run = estate.cli(line)
        assert run.refused_by == {"output-in-use"}
        assert "Whether apps/dev needs network/dev can't be told" in run.reasons("output-in-use")
        assert "unrelated" not in run.reasons("output-in-use")

    assert estate.service["acme/network/dev"] == before
