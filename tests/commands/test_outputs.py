"""`outputs`, and the outputs that a deploy ends with."""

import pytest

from tests.support.estates import SECRET
from tests.support.service import both_backends

NETWORK = f"""
export("cidr", "10.0")
export("zones", ["a", 2])
export("login", pulumi.Output.secret("db://root:{SECRET}@host"))
"""


def with_outputs(estate):
    estate.add_scope("network", NETWORK, stacks=("dev", "prod"))
    estate.up("network/dev")


@both_backends
def test_outputs_as_a_table_with_secrets_only_when_asked(prepared):
    estate = prepared(with_outputs)

    table = estate.inv("outputs")
    assert table.stdout.splitlines() == [
        "network/dev",
        "  cidr   10.0",
        "  login  [secret]",
        '  zones  ["a", 2]',
        "network/prod: not deployed",
    ]
    assert SECRET in estate.cli("outputs dev --show-secrets").stdout


@pytest.mark.story
@both_backends
def test_outputs_as_json_and_bare(prepared):
    estate = prepared(with_outputs)

    row = estate.cli("outputs dev --json").steps["network/dev"]
    assert row["outputs"] == {"cidr": "10.0", "login": "[secret]", "zones": ["a", 2]}
    assert estate.inv("network.dev.outputs --name cidr").stdout == "10.0\n"

    masked = estate.cli("outputs dev --name login")
    assert (masked.code, masked.stdout) == (2, "")
    assert "--show-secrets" in masked.stderr
    assert estate.cli("outputs dev --name login --show-secrets").stdout == f"db://root:{SECRET}@host\n"
    assert "Did you mean cidr?" in estate.cli("outputs dev --name cdir").stderr


def test_a_deploy_ends_with_the_outputs_that_it_changed(estate):
    estate.add_scope("network", 'export("cidr", "10.0")\nexport("kept", 1)\nexport("old", 1)')
    estate.up("network/dev")
    estate.set_program("network", NETWORK.replace("10.0", "10.1") + 'export("kept", 1)')

    ending = estate.deploy().stdout.partition("Changed outputs\n")[2].partition("\n\n")[0]

    assert [line.strip() for line in ending.splitlines()] == [
        "network/dev",
        "~ cidr: 10.1",
        "+ login: [secret]",
        "- old",
        '+ zones: ["a", 2]',
    ]
