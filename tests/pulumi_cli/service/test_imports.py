"""Pulumi Cloud records `pulumi import` as an update, with the commit that was checked out."""

from tests.support.service import service_only

pytestmark = service_only


def test_an_import_is_no_proof_that_staging_has_applied_the_program(estate):
    estate.configure(promotion={"prod": "staging"})
    estate.add_scope("network", "", stacks=["prod", "staging"])
    estate.up("network/staging")
    estate.set_program("network", 'Item("untried")')
    estate.cloud.add("by-hand")
    imported = "folder:index:Item", "found", "by-hand"
    estate.pulumi("network/staging", "import", *imported, "--yes", "--skip-preview")

    assert estate.cli("deploy --step network/prod").refused_by == {"promotion"}
