"""What really happened, to hold the mocks against."""

import json


def state_of(cli, scope):
    """By URN, the stack's resources that a golden lists."""
    resources = json.loads(cli(scope, "pulumi stack export -s dev"))["deployment"]["resources"]
    listed = (each for each in resources if each["type"] != "pulumi:pulumi:Stack")
    return {each["urn"]: each for each in listed if "::default" not in each["urn"]}


def connections(listener):
    count = 0
    while True:
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return count
        count += 1
