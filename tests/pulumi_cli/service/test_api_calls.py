"""What a run asks of Pulumi Cloud for each stack, beside bare Pulumi. The service limits requests."""

from tests.support.estates import two_levels
from tests.support.service import service_only

pytestmark = service_only
# How many of these an operation sends depends on its timing.
_BATCHED = ("/events/batch", "/checkpoint")


def test_no_more_than_are_needed(prepared):
    estate = prepared(two_levels)
    estate.configure(settings={"*/*": {"organization": "acme"}})
    service, steps = estate.service, ("network/dev", "apps/dev")

    def calls_of(run):
        service.calls.clear()
        run()
        return sum(not call.endswith(_BATCHED) for call in service.calls)

    def bare(*arguments):
        return calls_of(lambda: [estate.pulumi(step, *arguments) for step in steps])

    previews, ups, settled = (
        bare("preview"),
        bare("up", "--yes", "--skip-preview"),
        bare("preview", "--refresh"),
    )
    states, histories = bare("stack", "export"), bare("stack", "history")

    assert calls_of(lambda: estate.cli("diff --all")) == previews
    # The history is read for the plan, and again to see that it still stands.
    assert calls_of(estate.deploy) == previews + states + 2 * histories
    for scope in ("network", "apps"):
        estate.write(f"deploy/{scope}/notes.txt", "An edit that changes no resource.")
    estate.push()
    # An `up` is bound to its plan by the state, which is read once more under the lock.
    assert calls_of(estate.deploy) == previews + ups + settled + 2 * (states + histories)
