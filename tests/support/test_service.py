"""The stand-in for Pulumi Cloud, under bare Pulumi."""

import json

from tests.support.estates import SECRET
from tests.support.service import service_only

pytestmark = service_only
STEP, NAME = "network/dev", "acme/network/dev"


def with_a_secret(estate):
    estate.add_scope("network", f'export("key", pulumi.Output.secret("{SECRET}"))')
    estate.up(STEP)


def test_a_copied_estate_has_the_stacks_with_their_secrets_history_and_tags(prepared):
    estate = prepared(with_a_secret)
    service = estate.service
    assert not any(SECRET.encode() in content for content in estate.snapshot(estate.backend).values())
    assert estate.pulumi(STEP, "stack", "output", "key", "--show-secrets").stdout.strip() == SECRET

    estate.pulumi(STEP, "stack", "tag", "set", "team", "blue")
    done = estate.clone("second").pulumi(STEP, "up", "--yes", "--skip-preview", "--message=Again")
    assert f"console.example/{NAME}/updates/2" in done.stdout
    history = json.loads(estate.pulumi(STEP, "stack", "history", "--json", "--page-size=1").stdout)
    assert [(each["version"], each["message"], each["result"]) for each in history] == [
        (2, "Again", "succeeded")
    ]
    assert service[NAME]["tags"]["team"] == "blue"

    state = estate.base / "state.json"
    estate.pulumi(STEP, "stack", "export", f"--file={state}")
    estate.pulumi(STEP, "stack", "import", f"--file={state}")
    assert "still has resources" in estate.pulumi(STEP, "stack", "rm", "--yes", check=False).stderr
    estate.pulumi(STEP, "stack", "rm", "--yes", "--force")
    assert service.stacks == []


def test_what_it_refuses(prepared):
    estate = prepared(with_a_secret)
    service = estate.service

    def refusal(*arguments):
        return estate.pulumi(STEP, *arguments, check=False).stderr

    service.start_update(NAME, "second")
    assert "Another update is currently in progress" in refusal("up", "--yes", "--skip-preview")
    estate.pulumi(STEP, "cancel", "--yes")
    assert estate.locks == []

    service.throttle(1, "POST */preview")
    assert "rate-limit exceeded" in refusal("preview")

    service.hide(NAME)
    assert "no stack named" in refusal("stack", "export")
    assert "already exists" in refusal("stack", "init")


def test_an_environment_gives_config(estate):
    estate.add_scope("network", 'export("size", pulumi.Config().require("size"))')
    estate.write("deploy/network/Pulumi.dev.yaml", "environment: [shared/sizes]\n")
    estate.service.set_environment("acme/shared/sizes", {"network:size": {"fn::secret": "large"}})
    estate.up(STEP)
    assert estate.pulumi(STEP, "stack", "output", "size", "--show-secrets").stdout.strip() == "large"
