"""Config files. test_real_deploy.py holds the ordinary cases against Pulumi itself."""

import pytest

from pulumi_pipeline.estate.estate import load_estate
from pulumi_pipeline.model.errors import PipelineError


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
