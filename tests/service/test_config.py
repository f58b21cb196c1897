"""Config that Pulumi Cloud keeps."""

import pytest

from tests.support.service import service_only
from tests.support.vault import SECRETS_PROVIDER

pytestmark = service_only
PROGRAM = 'for number in range(pulumi.Config().get_int("groups", 1)): Group(f"group-{number}")'


@pytest.mark.parametrize("has_file", [True, False])
def test_a_stack_gets_the_config_that_bare_pulumi_gives_it(estate, has_file):
    """That is the service's, except on releases that know nothing of it."""
    estate.add_scope("network", PROGRAM, stacks=["dev"] if has_file else [])
    estate.configure(stacks={"network": ["dev"]})
    estate.pulumi("network/dev", "stack", "init")
    estate.service.keep_config("acme/network/dev", {"network:groups": 3})
    estate.pulumi("network/dev", "up", "--yes", "--skip-preview")

    run = estate.cli("diff --all")

    assert (run.code, run.operations("network/dev")) == (0, {})


def test_a_preview_writes_no_key_into_the_work_tree(estate):
    estate.add_scope("network", "", stacks=["dev", "qa"])
    estate.configure(stacks={"network": ["qa"]})
    estate.up("network/dev", "network/qa", secrets=SECRETS_PROVIDER)
    estate.write("deploy/network/Pulumi.dev.yaml", f"secretsprovider: {SECRETS_PROVIDER}\n")
    (estate.root / "deploy/network/Pulumi.qa.yaml").unlink()
    before = estate.snapshot()

    assert estate.cli("diff --all").code == 0
    assert estate.snapshot() == before
