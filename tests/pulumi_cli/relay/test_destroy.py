"""A destroy deletes only what its plan had, and runs the program where Pulumi needs that."""

import os
import shutil

import pytest

from pulumi_pipeline.model.errors import StepFailed, StepStopped
from pulumi_pipeline.pulumi_cli.operations import expired_credentials
from tests.pulumi_cli.relay.test_bound import DB, deployed
from tests.pulumi_cli.relay.test_current_pulumi import release

# A teammate's deploy ends just as our destroy starts.
RACING = """#!/bin/sh
if [ "$1" = destroy ] && mkdir "$CLOUD/raced" 2>/dev/null; then
    (cd ../../../teammate/deploy/data && PATH="{path}" "{real}" up --stack dev --yes --skip-preview >&2)
fi
exec "{real}" "$@"
"""
HOOKED = """
import os
def farewell(args):
    with open(os.environ["CLOUD"] + "/calls", "a") as calls:
        calls.write("hook\\n")

hooks = pulumi.ResourceHookBinding(before_delete=[pulumi.ResourceHook("farewell", farewell)])
export("db", Item("db", pulumi.ResourceOptions(hooks=hooks)).uid)
"""


def test_what_a_teammate_adds_at_the_last_moment_is_gated_before_any_delete(prepared):
    estate = prepared(deployed)
    estate.configure(protected_stacks=["*/dev"], replaceable_types=["folder:*"])
    estate.clone("teammate").write_program("data", DB + '\nThing("precious")')
    racing = RACING.format(real=shutil.which("pulumi"), path=estate.env["PATH"])
    estate.write("../bin/pulumi", racing).chmod(0o755)

    run = estate.cli(
        "destroy --all --yes", env={"PATH": f"{estate.base / 'bin'}{os.pathsep}{estate.env['PATH']}"}
    )

    assert (run.refused_by, estate.cloud.mutations) == ({"destructive"}, ["create data/dev/precious"])
    assert "precious" in run.reasons("destructive")


def test_a_destroy_needs_no_working_program_and_counts_as_whole(prepared):
    estate = prepared(deployed)
    estate.set_program("data", "raise SystemExit(1)")

    assert (estate.cli("destroy --all --yes").code, estate.cloud.objects) == (0, set())
    assert estate.cli("status --json").steps["data/dev"]["result"] == "destroyed"


def test_a_producer_with_a_delete_hook_is_destroyed_after_its_consumer(estate):
    """Releases before 3.182 have no hooks, so there it is an ordinary destroy."""
    has_hooks = release() >= (3, 182)
    estate.add_scope("data", HOOKED if has_hooks else 'export("db", Item("db").uid)', vault=True)
    estate.add_scope("apps", 'Item("web", uses=reads("data").get_output("db"))', vault=True)
    estate.up("data/dev", "apps/dev")
    estate.cloud.forget_calls()

    assert estate.cli("destroy --all --yes").code == 0
    assert estate.cloud.mutations == ["delete apps/dev/web", *["hook"] * has_hooks, "delete data/dev/db"]


@pytest.mark.parametrize(
    ("error", "verb", "release", "helps"),
    [
        (StepFailed("api error ExpiredToken: The security token is expired"), "destroy", (3, 182), True),
        (StepFailed("the server has asked for the client to provide credentials"), "refresh", (3, 260), True),
        (StepFailed("api error ExpiredToken"), "destroy", (3, 125), False),
        (StepFailed("api error ExpiredToken"), "refresh", (3, 200), False),
        (StepFailed("DependencyViolation: the subnet is in use"), "destroy", (3, 260), False),
        (StepStopped("Interrupted while it got credentials."), "destroy", (3, 260), False),
        (None, "refresh", (3, 260), False),
    ],
)
def test_the_program_is_run_for_refused_credentials(monkeypatch, error, verb, release, helps):
    monkeypatch.setattr(expired_credentials, "is_at_least", lambda stack, needed: release >= needed)

    assert expired_credentials.program_may_help(None, verb, error) == helps
