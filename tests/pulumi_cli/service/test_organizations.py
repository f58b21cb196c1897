"""Which organization a stack is in."""

import yaml

from tests.support.estates import two_levels
from tests.support.service import service_only

pytestmark = service_only


def test_a_stack_is_deployed_where_it_already_exists(prepared):
    estate = prepared(two_levels)
    service = estate.service
    service.log_in(None)
    estate.set_program("network", 'export("cidr", "10.1")\nexport("spare", "x")')
    estate.add_scope("new", "")

    run = estate.deploy("--all --report ../done.md")

    assert service.stacks == ["acme/apps/dev", "acme/network/dev", "first/new/dev"]
    assert run.steps["apps/dev"]["outputs"]["values"] == {"range": "10.1"}
    assert "In the organization acme, but for new/dev in first." in run.stdout
    assert "new/dev is not in the organization first at " in run.reasons("new-stack")
    page = "http://console.example/acme/network/dev/updates/2"
    assert (run.steps["network/dev"]["url"], page in run.stdout) == (page, True)
    assert f"[`network/dev`]({page})" in (estate.base / "done.md").read_text()


def test_a_name_that_two_organizations_have(prepared):
    estate = prepared(two_levels)
    service = estate.service

    def previewed_in():
        service.calls.clear()
        run = estate.cli("diff --step network/dev")
        return run, {call.split("/")[3] for call in service.calls if call.endswith("/preview")}

    service.log_in(None)
    estate.pulumi("network/dev", "stack", "init")
    run, organizations = previewed_in()
    assert (run.code, organizations) == (1, set())
    assert "could be acme/network/dev or first/network/dev" in run.steps["network/dev"]["error"]

    service.log_in("acme")
    review, organizations = previewed_in()
    assert organizations == {"acme"}
    assert "/acme/network/dev/previews/" in review.steps["network/dev"]["url"]

    estate.configure(settings={"*/*": {"organization": "first"}})
    assert previewed_in()[1] == {"first"}
    assert "GET /api/user/stacks" not in service.calls
    elsewhere = estate.cli(f"deploy --approved {review.process.args[-1]}")
    assert "organization first, where the review was of acme" in elsewhere.reasons("approved")


def test_a_reference_to_another_organizations_stack_is_no_edge(prepared):
    estate = prepared(two_levels)
    estate.pulumi("network/dev", "stack", "init", "--no-select", check=False)
    estate.service.log_in("globex")
    estate.up("network/dev", "apps/dev")
    estate.service.log_in("acme")
    estate.configure(settings={"apps/*": {"organization": "globex"}})

    assert estate.cli("diff --all").steps["apps/dev"]["needs"] == []


def test_init_writes_the_organizations_down(prepared):
    estate = prepared(two_levels)
    estate.add_scope("billing", "")
    estate.add_scope("new", "")
    estate.service.log_in("globex")
    estate.pulumi("billing/dev", "stack", "init")
    estate.service.log_in(None)
    config = estate.root / ".pulumi-pipeline.yaml"
    config.unlink()

    assert estate.cli("init").code == 0

    assert list(yaml.safe_load(config.read_text())["settings"].items()) == [
        ("*/*", {"organization": "acme"}),
        ("billing/dev", {"organization": "globex"}),
    ]


def test_a_reference_needs_all_three_parts(prepared):
    estate = prepared(two_levels)
    estate.add_scope("network", 'pulumi.StackReference("acme/dev")', stacks=["dev", "qa"])

    run = estate.cli("diff --step network/*")

    assert run.statuses == {"network/dev": "failed", "network/qa": "failed"}
    assert all("<organization>/<project>/<stack>" in step["error"] for step in run.steps.values())
