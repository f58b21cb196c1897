"""Programs under mocks, each in its own process."""

import os
import signal
import sys

import pytest

from pulumi_pipeline.goldens import Secret
from pulumi_pipeline.model.errors import PipelineError


def by_name(recording):
    return {resource.name: resource for resource in recording.resources}


def test_programs_share_nothing_and_a_reference_reads_the_other_program(repo, monkeypatch):
    monkeypatch.setenv("PULUMI_CONFIG_APP_SIZE", "from the shell")
    repo.add_scope("network", project="main: src/run.py", config="config: {'shared:key': 1}")
    repo.write(
        "deploy/network/src/run.py",
        """
        import os, sys, pulumi
        sys.path.insert(0, os.getcwd())
        import server
        os.environ["LEAKED"] = "1"
        pulumi.export("module", server.NAME)
        pulumi.export("key", pulumi.Output.secret("abc"))
        pulumi.export("dsn", "db://" + pulumi.Config().require("word"))
        """,
    )
    repo.write("deploy/network/src/server.py", "NAME = 'network'")
    repo.write("deploy/app/server.py", "NAME = 'app'")
    repo.add_scope(
        "app",
        """
        import os, server
        network = pulumi.StackReference("net", "organization/network/dev")
        pulumi.export("modules", [server.NAME, network.require_output("module")])
        pulumi.export("key", network.require_output("key"))
        pulumi.export("dsn", network.require_output("dsn"))
        leaks = [os.getenv("LEAKED"), pulumi.Config("shared").get("key"), pulumi.Config().get("size")]
        pulumi.export("leaks", any(leaks))
        pulumi.export("place", [os.getcwd(), pulumi.get_organization(), os.environ["TEAM"]])
        """,
    )
    repo.write(".pulumi-pipeline.yaml", "{scopes_dir: deploy, settings: {'app/*': {env: {TEAM: web}}}}")

    assert repo.record("app/dev", config={"network:word": Secret("open sesame")}).outputs == {
        "dsn": "db://[secret]",
        "modules": ["app", "network"],
        "key": "[secret]",
        "leaks": False,
        "place": ["[root]/deploy/app", "organization", "web"],
    }
    assert "LEAKED" not in os.environ
    assert list(repo.root.rglob("__pycache__")) == []


def test_secrets_are_masked_at_any_depth_and_where_they_were_copied(repo):
    repo.add_scope(
        "app",
        """
        import json, urllib.parse
        word = pulumi.Config().require("word")
        other = pulumi.StackReference("acme/other/prod")
        made = Thing("x:y:Key", "key", {"material": None}, additional_secret_outputs=["material"])
        Thing("x:y:Db", "db", {
            "deep": {"list": [{"inner": Output.secret(7)}, "plain"]},
            "derived": made.material.apply(str.upper),
            "referenced": other.get_output("login").apply(lambda login: login["word"]),
            "copied": "dsn=" + word,
            "escaped": [json.dumps(word), urllib.parse.quote_plus(word), pulumi.Config().require("pin")],
        })
        """,
        config="config: {word: {secure: x}}",
    )

    recording = repo.record(
        "app/dev",
        config={"word": 'open "sésame"', "pin": Secret(7654321)},
        stack_outputs={"acme/*": {"login": {"word": Secret("abc")}}},
        resources={"x:y:Key": {"material": "xyz"}},
    )

    assert by_name(recording)["db"].inputs == {
        "deep": {"list": [{"inner": "[secret]"}, "plain"]},
        "derived": "[secret]",
        "referenced": "[secret]",
        "copied": "dsn=[secret]",
        "escaped": ['"[secret]"', "[secret]", "[secret]"],
    }


def test_options_providers_reads_and_functions_as_answers(repo):
    repo.add_scope(
        "app",
        """
        def tag(args):
            return pulumi.ResourceTransformResult({**args.props, "team": "web"}, args.opts)

        paris = pulumi.ProviderResource("aws", "paris", {"region": "eu-west-3"})
        group = ComponentResource("x:y:Group", "group", None,
            ResourceOptions(providers=[paris], retain_on_delete=True, transforms=[tag]))
        queue = Thing("aws:sqs/queue:Queue", "queue", {"arn": None}, parent=group, import_="jobs")
        found = Thing("aws:ec2/vpc:Vpc", "found", {"arn": None}, id="vpc-7")
        Thing("x:y:Job", "job", replacement_trigger={"run": 2})
        size = pulumi.runtime.invoke("x:y:getSize", {"of": "db"}).value["size"]
        found.arn.apply(lambda arn: Thing("x:y:Db", "late", {"vpc": arn, "size": size, "queue": queue}))
        ComponentResource("awsx:ec2:Vpc", "packaged", None, ResourceOptions(providers=[paris]), remote=True)
        pulumi.export("queue", queue.arn)
        """,
        config="config: {'aws:region': us-west-2}",
    )
    asked = []

    recording = repo.record(
        "app/dev", lookups={"x:y:*": lambda request: asked.append(request) or {"size": 3}}
    )

    found = by_name(recording)
    assert [(each.step, each.token, each.inputs) for each in asked] == [
        ("app/dev", "x:y:getSize", {"of": "db"})
    ]
    assert {name: each.kind for name, each in found.items() if each.kind != "managed"} == {
        "paris": "provider",
        "group": "component",
        "found": "read",
        "packaged": "remote",
    }
    queue = found["queue"]
    assert (queue.provider, queue.import_id, queue.retain_on_delete) == (found["paris"].urn, "jobs", True)
    assert found["job"].replacement_trigger == {"run": 2}
    assert found["packaged"].providers == (found["paris"].urn,)
    assert queue.inputs == {"team": "web"}
    assert recording.outputs == {"queue": "arn:aws:sqs:eu-west-3:[account]:jobs"}
    vpc = "arn:aws:ec2:us-west-2:[account]:vpc/vpc-7"
    assert found["late"].inputs == {"vpc": vpc, "size": 3, "queue": queue.urn}


def test_each_thing_without_an_answer_names_itself_even_when_the_program_goes_on(repo):
    repo.add_scope("legacy", runtime="cobol")
    repo.add_scope(
        "app",
        """
        import contextlib
        for name in ("acme/elsewhere/prod", "organization/legacy/dev", "dev"):
            pulumi.StackReference(name)
        Thing("x:y:Db", "twin"), Thing("x:y:Db", "twin")
        pulumi.StackReference("dev")
        Thing("x:y:Db", "renamed", aliases=["old"])
        def complain(args): raise ValueError(args.props)
        Thing("x:y:Db", "db", {"word": Output.secret("open sesame")}, transforms=[complain])
        pulumi.runtime.exists_resource(None, "x:y:Vault", "v-1", {}, ResourceOptions())
        with contextlib.suppress(Exception):
            pulumi.runtime.invoke("aws:ssm/getParameter:getParameter", {"name": "a"})
        """,
    )

    with pytest.raises(PipelineError) as failure:
        repo.record("app/dev")

    for part in (
        "Nothing answers the lookup aws:ssm/getParameter:getParameter (arguments: name).",
        'Answers(stack_outputs={"acme/elsewhere/prod": {...}})',
        "legacy/dev has the runtime cobol, and pulumi-language-cobol is not on PATH",
        "The stacks read each other: app/dev -> app/dev.",
        "x:y:Db::twin is registered twice",
        "StackReference::dev is registered twice",
        "has 'old' in place of a URN",
        "A transform failed",
        "Nothing answers the lookup x:y:Vault (arguments: id).",
    ):
        assert part in str(failure.value)
    assert "sesame" not in str(failure.value)


def test_a_crash_shows_the_program_s_line_and_no_secret_or_path_of_this_machine(repo):
    repo.add_scope("app", 'import ipaddress; ipaddress.ip_address(pulumi.Config().require("word"))')

    with pytest.raises(
        PipelineError, match=r'(?s)File "deploy/app/__main__\.py", line \d.*ValueError'
    ) as failure:
        repo.record("app/dev", config={"word": Secret("open sesame")})

    assert "sesame" not in str(failure.value)
    assert 'File "ipaddress.py"' in str(failure.value)


def test_lookups_in_transforms_and_a_process_left_behind_hold_nothing_up(repo, monkeypatch):
    monkeypatch.setattr("pulumi_pipeline.goldens.program.launcher.TIME_LIMIT", 60)
    repo.add_scope(
        "app",
        """
        import subprocess

        def place(args):
            region = pulumi.runtime.invoke("aws:index/getRegion:getRegion", {}).value["name"]
            return pulumi.ResourceTransformResult({"region": region}, args.opts)

        for number in range(33):
            Thing("x:y:Db", f"db-{number}", transforms=[place])
        pulumi.export("left", subprocess.Popen(["sleep", "90"]).pid)
        """,
    )

    recording = repo.record("app/dev")

    os.kill(recording.outputs["left"], signal.SIGKILL)
    assert [each.inputs for each in recording.resources] == [{"region": "us-east-1"}] * 33


@pytest.mark.parametrize(
    ("python", "message"),
    [
        ("#!/bin/sh\nexit 0", "exited with status 0 before it was done"),
        ("no program", "could not be started"),
    ],
)
def test_a_program_that_never_ran_is_not_pinned_as_empty(repo, python, message):
    repo.add_scope("app", runtime="{name: python, options: {virtualenv: venv}}")
    repo.write("deploy/app/venv/bin/python", python).chmod(0o755)

    with pytest.raises(PipelineError, match=message):
        repo.record("app/dev")


def test_a_logged_error_fails_the_run_in_the_project_s_own_interpreter(repo):
    runtime = "{name: python, options: {virtualenv: venv}}"
    repo.add_scope("app", "import os; pulumi.log.error(os.environ['VIA'])", runtime=runtime)
    repo.write("deploy/app/venv/bin/python", f'#!/bin/sh\nVIA=its-venv exec "{sys.executable}" "$@"').chmod(
        0o755
    )

    with pytest.raises(PipelineError, match=r"did not run under mocks\.\nits-venv"):
        repo.record("app/dev")


def test_a_missing_program_is_named(repo):
    repo.add_scope("app", project="main: gone")

    with pytest.raises(PipelineError, match="deploy/app/gone is no file"):
        repo.record("app/dev")
