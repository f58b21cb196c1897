"""A pull request's life on real Pulumi, with each job a process of its own."""

import pytest

from tests.ci.hosts.github import GitHub
from tests.support.sandbox import PRELUDE

PROGRAM = """
import os
main = Thing("main", size={size})
export("size", {size})
export("word", pulumi.Output.secret("-".join(["kept", "quiet"])))
assert "PULUMI_PIPELINE_TOKEN" not in os.environ
"""


@pytest.fixture
def forge(estate):
    found = GitHub(estate)
    yield found
    found.stop()


@pytest.mark.story
def test_a_pull_request_gets_a_sandbox_is_applied_as_approved_and_is_cleared_away(estate, forge):
    estate.add_scope("app", PROGRAM.format(size=1), vault=True)
    estate.up("app/dev")
    pull = forge.open({"deploy/app/__main__.py": PRELUDE + PROGRAM.format(size=2)}, labels=["sandbox:dev"])

    assert forge.preview(pull).code == 0
    [comment] = forge.ours(pull)
    assert "| `app/dev` | `size` | `2` |" in comment and "kept-quiet" not in comment
    assert estate.cloud["app/dev/main"]["size"] == 1 and estate.cloud["app/dev-sbx-pr-1/main"]["size"] == 2

    forge.approve(pull)
    forge.merge(pull)
    assert forge.apply(pull).code == 0 and estate.cloud["app/dev/main"]["size"] == 2
    assert "for #1, approved by second" in estate.cli("history --limit 1").stdout
    history = estate.cli("history --limit 1 --json").report["runs"][0]
    assert (history["pull_requests"], history["approvers"]) == (["#1"], ["second"])

    assert forge.close(pull).code == 0 and estate.cloud.objects == {"app/dev/main"}
