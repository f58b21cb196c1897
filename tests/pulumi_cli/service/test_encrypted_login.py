"""Newer releases can encrypt `credentials.json`, after which only Pulumi can say where it is logged in."""

import json

from tests.support.service import both_backends


@both_backends
def test_the_login_is_the_one_that_pulumi_names(estate):
    estate.add_scope("network", 'export("cidr", "10.0")')
    estate.up("network/dev")
    file = estate.base / "home/.pulumi/credentials.json"
    file.parent.mkdir(exist_ok=True)
    stored = json.loads(file.read_text()) if file.exists() else {}
    # Encryption needs the system's key store. Pulumi finds this key in any case, and we don't.
    stored |= {"$pulumiSecureStore": None, "CURRENT": estate.env.pop("PULUMI_BACKEND_URL")}
    file.write_text(json.dumps({key: value for key, value in stored.items() if key != "current"}))

    run = estate.cli("destroy --all --yes --remove")

    assert (run.code, run.steps["network/dev"]["outputs"]["removed"]) == (0, ["cidr"])
