"""A self-managed backend from before stacks were kept by project. There a reference is a bare name."""

NETWORK, APPS = "network/network-dev", "apps/apps-dev"


def test_edges_orphans_and_duplicates_are_found(estate):
    # Newer releases of Pulumi refuse the layout without the second.
    estate.env |= {
        "PULUMI_SELF_MANAGED_STATE_LEGACY_LAYOUT": "true",
        "PULUMI_DIY_BACKEND_IGNORE_DEPRECATION_ERROR": "true",
    }
    estate.add_scope("network", 'export("cidr", "10.0")', stacks=["network-dev", "network-old"])
    reader = 'export("range", pulumi.StackReference("network-dev").require_output("cidr"))'
    estate.add_scope("apps", reader, stacks=["apps-dev"])
    estate.up(NETWORK, "network/network-old", APPS)
    assert (estate.backend / ".pulumi/stacks/apps-dev.json").exists()

    (estate.root / "deploy/network/Pulumi.network-old.yaml").unlink()
    estate.set_program("network", 'export("cidr", "10.1")')
    run = estate.deploy(f"--step {NETWORK} --downstream")
    assert list(run.steps) == [NETWORK, APPS]
    assert run.steps[APPS]["outputs"]["values"] == {"range": "10.1"}

    checks = estate.cli("doctor --json").report["checks"]
    assert [each["steps"] for check in checks for each in check["findings"]] == [["network/network-old"]]

    estate.add_scope("other", "", stacks=["apps-dev"])
    run = estate.cli("deploy --all")
    assert run.code == 2
    assert APPS in run.text
