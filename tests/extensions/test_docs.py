"""Runs the examples of docs/python.md, on real Pulumi where they name stacks, and has mypy read them."""

import hashlib
import re
import subprocess
import sys
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import yaml

import pulumi_pipeline
from pulumi_pipeline import Plan, Resource, StepContext, StepId

CHECKOUT = Path(__file__).parents[2]
DOC = (CHECKOUT / "docs/python.md").read_text()
MIGRATION, KINDS, GATES, HOOKS = re.findall(r"^```python\n(.*?)^```$", DOC, re.DOTALL | re.MULTILINE)

BAD = """
from pulumi_pipeline import StepContext, file_step, namespace, stack_outputs, step

@step("a", "number")
def number(ctx: StepContext) -> int: return 1

@step("a", "text", number)  # wrong
def text(ctx: StepContext, value: str) -> None: ...

@step("a", "two", number, stack_outputs("a/dev"))  # wrong
def two(ctx: StepContext, value: int) -> None: ...

@number.fallback  # wrong
def other() -> str: return ""

def render(value: str) -> str: return value

file_step("a", "file", "f", render, number)  # wrong
step("a", "b", actions="apply")  # wrong
namespace(on_outputs=render)  # wrong
"""


def test_the_migration_runs_between_two_stacks(estate):
    estate.add_scope(
        "database", 'Group("db"); export("host", "db.internal"); export("port", 5432)', vault=True
    )
    estate.add_scope("web", 'Group("web")', vault=True)
    estate.write("scripts/migrate.sh", 'echo "migrating $1"')
    estate.set_tasks(MIGRATION)
    assert f"$ inv list\n{estate.inv('list').stdout}```" in DOC

    run = estate.inv("web.dev.deploy")

    assert run.statuses == {"database/dev": "ok", "database/migrate": "ok", "web/dev": "ok"}
    assert sorted(run.steps, key=lambda step: run.steps[step]["started"]) == list(run.steps)
    assert "[database/migrate] migrating db.internal" in run.stdout
    outputs = (estate.root / "outputs/database/dev.yaml").read_text()
    assert outputs == "host: db.internal\nport: 5432\n"
    assert yaml.safe_load((estate.root / "outputs/web/dev.yaml").read_text()) == {}

    # The output files are still uncommitted, and `checkout` lets the next runs pass.
    assert "migrating db.internal" in estate.cli("database deploy migrate -e").stdout
    assert estate.inv("database.schema.deploy -e").code == 0
    assert (estate.root / "generated/schema.toml").read_text() == "schema = 41\n"


def test_the_ready_made_steps_run(repo):
    repo.write("scripts/smoke.sh", 'echo "smoke on $TARGET"')
    repo.set_tasks(KINDS)

    assert "flushed" not in repo.inv("web.diff --all").text
    run = repo.inv("web.smoke.deploy --yes --json")

    assert list(run.steps) == ["web/ready", "web/cache", "web/smoke"]
    assert run.operations("web/cache") == {"cache-east": "replace", "cache-west": "replace"}
    assert "[web/smoke] smoke on dev" in run.stderr


def test_the_hooks_run(estate):
    estate.add_scope("network", 'Group("vpc"); export("vpc", "v")', stacks=["dev", "prod"], vault=True)
    estate.write("empty.txt", "")
    digest = hashlib.sha256().hexdigest()
    estate.configure(inputs=[{"name": "empty", "path": "empty.txt", "source": f"pinned:sha256:{digest}"}])
    estate.set_tasks(HOOKS)

    deployed = estate.deploy("dev")
    refused = estate.cli("destroy --all --yes")

    assert "inputs" in deployed.gates_that("passed")
    assert "[network/dev] network exports ['vpc']" in deployed.stdout
    assert (refused.code, "production is never destroyed" in refused.stderr) == (2, True)
    assert "[network/dev] network/dev is gone" in estate.cli("destroy dev --yes").stdout


def test_the_gates_refuse_what_they_say():
    example = {}
    exec(GATES.rpartition("ns = ")[0], example)
    bucket = "aws:s3/bucket:Bucket"
    plan = Plan(
        StepId("web/prod"),
        [
            Resource("same", bucket, "logs"),
            Resource("create", bucket, "site", {"acl": "public-read", "tags": {"owner": "web"}}),
            Resource("delete", bucket, "old"),
        ],
    )

    def frozen(day):
        example["datetime"] = SimpleNamespace(now=lambda zone: date(2026, 1, day))
        return bool(example["freeze"](plan))

    assert example["required_tags"](plan) == ["logs has no owner tag."]
    assert example["no_public_bucket"](plan) == ["site may be public."]
    assert [day for day in range(1, 8) if frozen(day)] == [2, 3, 4]


def test_mypy_passes_the_examples_and_finds_each_wrong_type(tmp_path):
    sources = {
        "migration.py": MIGRATION,
        "kinds.py": KINDS,
        "gates.py": GATES,
        "hooks.py": HOOKS,
        "bad.py": BAD,
    }
    for name, source in sources.items():
        (tmp_path / name).write_text(source)
    # Following Pulumi's own SDK would take most of the time.
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nstrict = true\nmypy_path = {CHECKOUT}\nfollow_imports = silent\nno_site_packages = true\n"
    )

    done = subprocess.run(
        [sys.executable, "-m", "mypy", *sources], cwd=tmp_path, capture_output=True, text=True
    )

    wrong = {f"bad.py:{number}" for number, line in enumerate(BAD.splitlines(), 1) if "# wrong" in line}
    assert set(re.findall(r"^(\S+): error", done.stdout, re.MULTILINE)) == wrong, done.stdout


def test_every_public_name_exists_and_is_documented():
    members = [name for name in vars(StepContext) if not name.startswith("_")]
    for name in [*pulumi_pipeline.__all__, *members]:
        assert re.search(rf"`@?{name}\b", DOC), name
    assert all(hasattr(pulumi_pipeline, name) for name in pulumi_pipeline.__all__)
