"""What a program gets as its config."""

import json

import pytest

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.workspace.discovery.estate import load_estate

PROJECT = """
config:
  size: 3
  zones: [a, 1]
  nested.key: x
  nested.count: "5"
  nested.code: "05"
  shape.filled: true
  given: {type: string, default: overridden}
  ratio-default: {default: 1.50}
  aws:tags: {value: {team: "r&d"}}
"""
SCALARS = """
yes No on off True FALSE ~ null 0 -0 +5 007 0644 089 0123456789 0x1F 0o17 0b11 1_000 1,000 12:30 1.10 2.0 1.
.5 -.5 1e3 1E+3 12e45678 1234e56 1e21 1e-7 0.00001 1.2.3 10.0.0.0/16 9007199254740993 12345678901234567890123
2024-01-15 2024-1-5 2012-10-17T10:00:00Z 2024-01-15T10:00:00.250+02:00 2024-13-45 2024-01-15T10:00 1Gi 50%
é日本 a<b>&c a#b
"""
CONFIG = r"""
# Comments, quotes, anchors and long text, as people and `pulumi config set` write them.
config:
  bare: yes  # with no namespace
  app:empty:
  app:blank: ""
  app:given: "007"
  app:quoted: '1.10'
  app:tagged: !!str 1.10
  app:spaced: 2024-01-15 10:00:00
  app:escaped: "a\tb\u2028\x7f \"c\" \U0001F600"
  app:json-text: '{"b": 1, "a": [1.0]}'
  app:literal: |
    one
      two
  app:folded: >-
    one
    two
  app:base: &base {z: 1.10, a: [null, "1", {}, []], text: "a\tb\u2028\x7f\\ \U0001F600"}
  app:shape:
    <<: *base
    z: 2
    ports: {80: http, 443: https}
    unset:
  app:dotted.key: kept whole
  aws:config:region: eu-west-1
"""
SHOW = """
import json, os
pulumi.export("config", json.loads(os.environ["PULUMI_CONFIG"]))
pulumi.export("secrets", sorted(json.loads(os.environ["PULUMI_CONFIG_SECRET_KEYS"])))
pulumi.export("read", pulumi.Config().get("base"))
"""


def test_a_program_gets_what_pulumi_would_hand_it(repo, cli):
    alone = "".join(f"  app:alone-{number}: {text}\n" for number, text in enumerate(SCALARS.split()))
    listed = "  app:listed:\n" + "".join(f"    - {text}\n" for text in SCALARS.split())
    repo.add_scope("app", SHOW, project=PROJECT)
    cli("app", "pulumi stack init dev")
    cli("app", "pulumi config set --secret word [secret] -s dev")
    cli("app", "pulumi config set --secret --path db.logins[0] [secret] -s dev")
    file = repo.root / "deploy/app/Pulumi.dev.yaml"
    written = file.read_text().replace("config:\n", CONFIG + alone + listed)
    file.write_bytes(written.replace("\n", "\r\n").encode("utf-8-sig"))  # As an editor on Windows saves it.

    ours = repo.record("app/dev").outputs
    cli("app", "pulumi up -s dev --yes --skip-preview")

    theirs = json.loads(cli("app", "pulumi stack output --json -s dev"))
    assert len(theirs["config"]) > len(SCALARS.split())
    assert ours["config"] == theirs["config"]
    assert ours == theirs


def test_a_stack_with_no_file_gets_the_project_s_config(repo):
    repo.write(".pulumi-pipeline.yaml", "{scopes_dir: deploy, stacks: {app: [dev]}}")
    repo.add_scope("app", project="config: {size: 3}", stacks=())

    assert repo.config("app/dev").texts() == {"app:size": "3"}


def test_secure_values_become_secret_placeholders_of_their_declared_type(repo):
    repo.add_scope(
        "app",
        project="config: {pin: {type: integer, secret: true}}",
        config="config: {pin: {secure: x}, key: {secure: x}, db: {logins: [{secure: x}]}, plain: 1}",
    )

    config = repo.config("app/dev")

    assert config.texts() == {
        "app:pin": "1",
        "app:key": "[secret]",
        "app:db": '{"logins":["[secret]"]}',
        "app:plain": "1",
    }
    assert config.secret_keys() == ["app:db", "app:key", "app:pin"]


def test_an_override_of_a_secret_stays_secret(repo):
    repo.add_scope("app", config="config: {'app:key': {secure: x}}")

    config = repo.config("app/dev", **{"key": "abc", "aws:tags": {"a": True}})

    assert config.texts() == {"app:key": "abc", "aws:tags": '{"a":true}'}
    assert config.secret_keys() == ["app:key"]


@pytest.mark.parametrize("key", ["stackConfigDir", "config"])
def test_stack_files_may_lie_elsewhere(repo, key):
    repo.add_scope("app", project=f"{key}: stacks", stacks=())
    repo.write("deploy/app/stacks/Pulumi.dev.yaml", "config: {size: 3}")

    assert repo.config("app/dev").texts() == {"app:size": "3"}


def test_uv_s_environment_needs_no_naming(repo):
    repo.add_scope("app", runtime="{name: python, options: {toolchain: uv}}")

    assert load_estate(repo.root).projects["app"].virtualenv == repo.root / "deploy/app/.venv"


@pytest.mark.parametrize(
    ("project", "config", "message"),
    [
        ("config: {size: {type: integer}}", "", "Pulumi.dev.yaml has no value for app:size"),
        ("", "config: [a]", "Pulumi.dev.yaml: config must be a mapping"),
        ("", "config: {'a:b:c': 1}", "Pulumi.dev.yaml: a:b:c is not a config key"),
    ],
)
def test_bad_config_names_its_file(repo, project, config, message):
    repo.add_scope("app", project=project, config=config)

    with pytest.raises(PipelineError, match=f"^deploy/app/{message}"):
        repo.config("app/dev")
