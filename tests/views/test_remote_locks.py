"""The real CLI, against the stand-in for Pulumi Cloud."""

from tests.support.service import service_only


def locks(run):
    return next(check for check in run.report["checks"] if check["name"] == "locks")


@service_only
def test_an_update_in_progress_on_pulumi_cloud_is_a_lock_with_a_holder(estate):
    estate.add_scope("network", stacks=["dev", "prod"])
    estate.configure(settings={"*/*": {"organization": "acme"}})
    for step in ("network/dev", "network/prod"):
        estate.pulumi(step, "stack", "init")
    estate.service.start_update("acme/network/prod", "second", seconds_ago=3 * 3600 + 60)
    estate.service.calls.clear()

    run = estate.cli("doctor --json")

    (finding,) = locks(run)["findings"]
    assert finding["message"] == "network/prod is locked by second, whose update started 3 hours ago."
    assert finding["command"] == "pulumi cancel --cwd deploy/network --stack acme/network/prod"
    assert {call.split()[0] for call in estate.service.calls} == {"GET"}
