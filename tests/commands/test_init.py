import re
from pathlib import Path

import pytest
import yaml

from tests.support.service import both_backends
from tests.support.vault import SECRETS_PROVIDER

DOC = (Path(__file__).parents[2] / "docs/adoption.md").read_text()


@pytest.fixture
def fresh(repo):
    repo.git("rm", "-q", "tasks.py", ".pulumi-pipeline.yaml")
    repo.lay_out("network/dev", "apps/web/dev")
    return repo


def config_of(repo):
    return yaml.safe_load((repo.root / ".pulumi-pipeline.yaml").read_text())


def test_init_makes_the_tasks_work_and_a_second_init_changes_nothing(fresh):
    assert "scopes_dir: deploy" in fresh.cli("list").stderr

    run = fresh.cli("init", cwd=fresh.root / "deploy/network")

    assert (run.code, config_of(fresh)) == (0, {"scopes_dir": "deploy"})
    assert list(fresh.inv("list --json").steps) == ["apps/web/dev", "network/dev"]
    hooks = yaml.safe_load(re.search(r"    repos:.*?\n\n", run.stdout, re.DOTALL)[0])["repos"][0]["hooks"]
    published = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())
    assert {hook["id"] for hook in hooks} == {hook["id"] for hook in published}
    before = fresh.snapshot()
    assert "Kept tasks.py" in fresh.cli("init").stdout
    assert fresh.snapshot() == before


def test_init_keeps_both_files_and_says_what_to_add(fresh):
    fresh.write("tasks.py", "from invoke import task\n")
    fresh.write(".pulumi-pipeline.yaml", "parallel: 2\n")
    before = fresh.snapshot()

    run = fresh.cli("init")

    assert fresh.snapshot() == before
    assert 'scopes_dir: "deploy"' in run.stdout
    assert "ns.add_task(my_task)" in run.stdout


def test_init_does_not_move_a_scopes_directory_that_tasks_py_names(fresh):
    fresh.define("ns = namespace(scopes_dir='deploy/apps')")

    fresh.cli("init")

    assert fresh.listed() == ["web/dev"]


def test_init_with_no_project_writes_nothing(repo):
    repo.git("rm", "-q", "tasks.py", ".pulumi-pipeline.yaml")

    run = repo.cli("init")

    assert (run.code, "No Pulumi project" in run.stderr, repo.snapshot()) == (2, True, {})


def test_init_points_to_the_folder_that_holds_nearly_all(fresh):
    fresh.lay_out(*(f"main/live/{scope}/{stack}" for scope in "ab" for stack in range(9)))

    assert "init --scopes-dir deploy/main/live" in fresh.cli("init").stdout
    assert len(fresh.listed()) == 20


def test_init_proposes_the_shared_files_and_a_change_to_one_selects_its_users(fresh):
    fresh.write("uv.lock", "")
    fresh.write("deploy/network/__main__.py", "import os\nfrom shared.tags import TAGS  # ../../README.md")
    fresh.write("src/shared/tags.py", "import naming")
    fresh.write("README.md", "")
    for path in ("src/naming.py", "src/unused/x.py", "libs/ts/index.ts"):
        fresh.write(path, "")
    fresh.write("deploy/apps/web/Pulumi.yaml", "{name: web, runtime: nodejs}")
    fresh.write("deploy/apps/web/index.ts", 'import * as lib from "../../../libs/ts";')

    fresh.cli("init")

    assert config_of(fresh)["watch"] == {
        "apps/web/*": ["libs/ts/**"],
        "network/*": ["/uv.lock", "src/naming.py", "src/shared/**"],
    }
    fresh.push()
    fresh.write("src/naming.py", "# edited")
    assert fresh.listed("--changed") == ["network/dev"]


def test_init_proposes_to_watch_only_the_packages_that_no_manifest_declares(fresh):
    fresh.write("package.json", '{"workspaces": ["libs/*", "deploy/**"]}')
    fresh.write("package-lock.json", "{}")
    for name in ("declared", "undeclared", "unused"):
        fresh.write(f"libs/{name}/package.json", f'{{"name": "@acme/{name}"}}')
    fresh.write("deploy/network/Pulumi.yaml", "{name: network, runtime: nodejs}")
    fresh.write("deploy/network/package.json", '{"dependencies": {"@acme/declared": "*"}}')
    fresh.write("deploy/network/index.ts", 'import "@acme/declared";\nimport a from "@acme/undeclared/a";')

    fresh.cli("init")

    assert config_of(fresh)["watch"] == {"network/*": ["libs/undeclared/**"]}


@pytest.mark.parametrize("example", range(2))
def test_the_adoption_pages_tasks_files_keep_the_users_task(fresh, example):
    fresh.write("tasks.py", re.findall(r"```python\n(.*?)```", DOC, re.DOTALL)[example])
    fresh.write(".pulumi-pipeline.yaml", "scopes_dir: deploy")

    listed = fresh.inv("--list")

    assert {"lint", f"{'infra.' * example}network.dev.deploy"} <= set(listed.stdout.split())
    assert (listed.stderr, fresh.cli("list").stderr) == ("", "")


def test_the_adoption_page_shows_what_init_and_list_give_for_its_workspace(repo):
    repo.git("rm", "-q", "tasks.py", ".pulumi-pipeline.yaml")
    reads = "new pulumi.StackReference(`organization/network/${pulumi.getStack()}`);"
    repo.write("package.json", '{"workspaces": ["infra/*", "packages/*"]}')
    repo.write("packages/tags/package.json", '{"name": "@shop/tags"}')
    for name, program in {"network": "", "apps": reads}.items():
        repo.write(f"infra/{name}/Pulumi.yaml", f"{{name: {name}, runtime: nodejs}}")
        repo.write(f"infra/{name}/package.json", '{"dependencies": {"@shop/tags": "*"}}')
        repo.write(f"infra/{name}/index.ts", f'import {{ tags }} from "@shop/tags";\n{program}')
        for stack in ("staging", "production"):
            repo.write(f"infra/{name}/Pulumi.{stack}.yaml", "")
    proposed, settings, fileless = re.findall(r"```yaml\n(.*?)```", DOC, re.DOTALL)

    repo.cli("init")

    assert config_of(repo) == yaml.safe_load(proposed)
    repo.write(".pulumi-pipeline.yaml", proposed + settings)
    listed = repo.inv("list")
    assert (f"$ inv list\n{listed.stdout}```" in DOC, listed.stderr) == (True, "")
    repo.write(".pulumi-pipeline.yaml", proposed + fileless)
    assert "apps/qa" in repo.listed()


@both_backends
def test_init_proposes_the_stacks_that_only_the_backend_has(estate):
    estate.git("rm", "-q", "tasks.py", ".pulumi-pipeline.yaml")
    estate.add_scope("network", stacks=("dev", "example", "dev.sample", "README"))
    for scope in ("apps", "unused"):
        estate.add_scope(scope, stacks=())
    estate.write("services/api/Pulumi.yaml", "{name: api, runtime: python}")
    for step in ("apps/dev", "apps/prod", "../services/api/dev", "network/example"):
        estate.pulumi(step, "stack", "init", "--no-select", f"--secrets-provider={SECRETS_PROVIDER}")
    estate.git("clean", "-fq", "deploy", "services/api/Pulumi.dev.yaml")

    run = estate.cli("init")

    config = config_of(estate)
    assert config["scopes_dir"] == "."
    assert config["stacks"] == {"deploy/apps": ["dev", "prod"], "services/api": ["dev"]}
    assert config["exclude"] == ["deploy/network/dev.sample"]
    assert "No stack was found for deploy/unused" in run.stdout
    assert list(estate.inv("list --json").steps) == [
        *("deploy/apps/dev", "deploy/apps/prod", "deploy/network/dev", "deploy/network/example"),
        "services/api/dev",
    ]
    assert "stacks:" not in estate.cli("init").stdout.replace("`stacks:", "")


def test_init_with_no_login_still_writes_the_config_and_says_what_it_lacks(fresh):
    fresh.write("elsewhere/Pulumi.yaml", "{name: elsewhere, runtime: python}")

    run = fresh.cli("init", env={"PULUMI_BACKEND_URL": ""})

    assert (run.code, config_of(fresh)) == (0, {"scopes_dir": "deploy"})
    said = " ".join(run.stdout.split())
    assert "Pulumi isn't logged in, so any stack that has no file is missing." in said
    assert "Left out, for having no stack that can be found: elsewhere." in said
