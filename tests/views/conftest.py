import pytest

NETWORK = """
Thing("vpc", size=1)
Thing("subnet")
Thing("gateway", size=1)
export("vpc", "one")
"""


def network_and_app(estate):
    """The network is applied by us and the app by bare Pulumi. No prod stack is applied."""
    estate.add_scope("network", NETWORK, stacks=["dev", "prod"])
    estate.add_scope("app", 'export("in", reads("network").get_output("vpc"))')
    estate.deploy("--step network/dev")
    estate.up("app/dev")


@pytest.fixture
def deployed(prepared):
    return prepared(network_and_app)


@pytest.fixture
def state_file(deployed):
    return lambda project: deployed.backend / f".pulumi/stacks/{project}/dev.json"
