"""Stacks that the user may not see, and those that someone else is updating."""

from tests.support.estates import two_levels
from tests.support.service import service_only

pytestmark = service_only


def test_a_consumer_that_the_user_may_not_see_is_not_taken_for_absent(prepared):
    estate = prepared(two_levels)
    estate.service.hide("acme/apps/dev")
    estate.add_scope("unrelated", "")
    estate.set_program("network", 'export("cidr", "10.0")')
    estate.configure(protected_stacks=["network/*"])
    before = estate.service["acme/network/dev"]

    for line in ("deploy --step network/dev", "destroy --all --yes --allow destructive"):
        run = estate.cli(line)
        assert run.refused_by == {"output-in-use"}
        assert "Whether apps/dev needs network/dev can't be told" in run.reasons("output-in-use")
        assert "unrelated" not in run.reasons("output-in-use")

    # In the run it looks new, until it can't be created.
    run = estate.cli("deploy --step network/dev --step apps/dev")
    assert run.statuses == {"network/dev": "skipped", "apps/dev": "failed"}
    assert "you may not see it" in run.steps["apps/dev"]["error"]
    assert estate.service["acme/network/dev"] == before


def test_an_update_in_progress_is_named_at_the_plan(prepared):
    estate = prepared(two_levels)
    estate.service.start_update("acme/apps/dev", "second", seconds_ago=600)

    calls = len(estate.service.calls)
    run = estate.cli("deploy --all")

    error = run.steps["apps/dev"]["error"]
    assert "locked by second, whose update started 10 minutes ago" in error
    assert "pulumi cancel --cwd deploy/apps --stack acme/apps/dev" in error
    assert not any(call.endswith("/dev/update") for call in estate.service.calls[calls:])
