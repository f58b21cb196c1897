import json

import jsonschema
import pytest
import yaml

from pulumi_pipeline.demo.estate import SAMPLE
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.render.schemas import schemas
from pulumi_pipeline.workspace.config.file import load_config
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from tests.ci.support import SCHEMAS, STORED_REPORT, problems

EVERY_KEY = """
scopes_dir: deploy
exclude: ["templates/*"]
needs: {"apps/*": ["network/{stack}"]}
ignore_edges: {"notes/*": ["lms/*"]}
watch: {"*/*": ["lib/**"]}
parallel: 8
origin: example-org/infra
owned_stacks: [network/prod, "apps/*"]
protected_stacks: ["*/prod"]
sandbox_stacks: ["*/dev-*"]
settings: {"*/prod": {organization: acme, timeout: 1h30m, env: {AWS_PROFILE: prod}}}
replaceable_types: ["aws:ecs/taskDefinition:*"]
promotion: {prod: staging}
inputs: [{name: tenants, path: tenants.yaml, source: "file:tenants.json", max_age: 24h, stacks: ["apps/*"]}]
leak_canary: {patterns: {host: corp}, disable: [cluster-dns], allow: [example], exclude: ["docs/**"]}
"""


def test_the_committed_schemas_are_current():
    committed = {file.name: file.read_text() for file in SCHEMAS.iterdir()}

    assert committed == schemas(), "Run: python -m pulumi_pipeline.render.schemas docs/schemas"
    for text in committed.values():
        jsonschema.Draft202012Validator.check_schema(json.loads(text))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        pytest.param(EVERY_KEY, True, id="every key"),
        pytest.param((SAMPLE / CONFIG_FILE).read_text(), True, id="the demo's"),
        ("", True),
        ("protected_stacks: '*/prod'", True),
        ("needs: {'a/*': b/dev}\nwatch: {'*/*': lib}", True),
        ("exclude:\nneeds:\nleak_canary:", True),
        ("settings: {'*/*': {timeout: 0, env: {PORT: 80, DEBUG: true, EMPTY: }}}", True),
        ("parallel: '4'", True),
        ("settings: {'*/*': {retries: {attempts: 2, 'on': [not ready]}}}", True),
        ("settings: {'*/*': {retries: {attempts: 0}}}", False),
        ("protected: ['*/prod']", False),
        ("protected_stacks: []", False),
        ("protected_stacks:", False),
        ("protected_stacks: prod", False),
        ("needs: {apps: [network/dev]}", False),
        ("parallel: 0", False),
        ("settings: {'*/*': {timeout: 30}}", False),
        ("inputs: [{name: a}]", False),
    ],
)
def test_the_configs_schema_agrees_with_its_reader(tmp_path, text, valid):
    (tmp_path / CONFIG_FILE).write_text(text)
    try:
        was_read = bool(load_config(tmp_path))
    except PipelineError:
        was_read = False

    assert (was_read, not problems("config", yaml.safe_load(text))) == (valid, valid)


@pytest.mark.parametrize("wrong", [{"schema": 2}, {"action": "plan"}, {"steps": [{"id": "a/dev"}]}])
def test_the_reports_schema_rejects_what_is_no_report(wrong):
    assert problems("report", json.loads(STORED_REPORT.read_text()) | wrong)
