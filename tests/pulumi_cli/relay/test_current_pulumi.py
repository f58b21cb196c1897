"""Stories that only newer releases of Pulumi can tell whole. Each also says what an older one does."""

from pulumi_pipeline.pulumi_cli.cli import find_pulumi, version_of
from tests.pulumi_cli.relay.test_bound import DB, counting, deployed, runs

EXPIRED = "api error ExpiredToken: The security token included in the request is expired"
IMPORTED = """
pulumi.runtime.register_resource_transform(lambda args: None)
Item("found", pulumi.ResourceOptions(import_="found"), name="found", size={size})
"""


def release():
    return tuple(map(int, version_of(find_pulumi()).split(".")))


def test_an_import_deploys_in_a_program_with_a_transform(prepared):
    """Only from 3.174 may an import's inputs differ from the object's."""
    estate, size = prepared(deployed), 2 if release() >= (3, 174) else 1
    estate.cloud.add("found", size=1)
    estate.set_program("data", DB + IMPORTED.format(size=size))

    run = estate.deploy()

    assert (run.operations("data/dev"), run.steps["data/dev"]["notes"]) == ({"found": "import"}, [])
    assert [each["size"] for each in estate.cloud.contents if each["name"] == "found"] == [size]


def test_a_destroy_runs_the_program_once_stored_credentials_are_refused(prepared):
    estate = prepared(deployed)
    estate.set_program("data", counting(DB))
    estate.cloud.fail("delete data/dev/db", EXPIRED, times=1)

    run = estate.cli("destroy --all --yes")

    if release() >= (3, 182):
        assert (run.code, runs(estate), estate.cloud.objects) == (0, ["up"], set())
        assert run.operations("data/dev") == {"db": "delete", "logs": "delete"}
        assert "no change in db" not in run.text
    else:
        assert (run.code, EXPIRED in run.steps["data/dev"]["error"]) == (1, True)
