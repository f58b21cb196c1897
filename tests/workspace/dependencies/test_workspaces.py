"""Where each project's dependencies are installed, and by which command."""

import json

import pytest

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.pulumi_cli.operations.not_installed import is_not_installed
from pulumi_pipeline.workspace.discovery.estate import load_estate
from pulumi_pipeline.workspace.discovery.package_workspaces import dependencies_of

WEB = "infra/apps/web"
PACKAGE = {f"{WEB}/package.json": "{}"}
UV = "uv sync --all-packages --inexact"
PULUMI, NOTHING = "pulumi install", ""


def workspaces(globs, **more):
    return PACKAGE | {"package.json": json.dumps({"workspaces": globs, **more})}


def uv_workspace(table):
    return {"uv.lock": "", "pyproject.toml": f"[tool.uv.workspace]\n{table}", f"{WEB}/pyproject.toml": ""}


def found(root, runtime, files):
    for path, text in {f"{WEB}/Pulumi.yaml": f"name: web\nruntime: {runtime}\n", **files}.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    estate = load_estate(root, "infra")
    return dependencies_of(estate, estate.projects["apps/web"])


@pytest.mark.parametrize(
    ("runtime", "files", "folder", "command"),
    [
        ("nodejs", PACKAGE, WEB, PULUMI),
        ("nodejs", {}, WEB, NOTHING),
        ("nodejs", workspaces(["infra/apps/*"]), ".", "npm install"),
        ("nodejs", workspaces(["./infra/**"]), ".", "npm install"),
        ("nodejs", workspaces(["{libs,infra}/apps/web/", "../out"]), ".", "npm install"),
        ("nodejs", workspaces(["infra/*"]), WEB, PULUMI),
        ("nodejs", workspaces(["infra/**", "!infra/apps/web"]), WEB, PULUMI),
        ("nodejs", workspaces({"packages": ["infra/*/*"]}) | {"yarn.lock": ""}, ".", "yarn install"),
        ("nodejs", workspaces(["infra/*/*"], packageManager="yarn@4.1.0"), ".", "yarn install"),
        ("nodejs", PACKAGE | {"infra/pnpm-workspace.yaml": "packages: ['**']"}, "infra", "pnpm install"),
        ("nodejs", {"package.json": "\ufeff{}\r\n", "pnpm-lock.yaml": ""}, ".", "pnpm install"),
        ("{name: nodejs, options: {packagemanager: pnpm}}", {"package.json": "{}"}, ".", "pnpm install"),
        ("nodejs\nmain: src/index.ts", PACKAGE, WEB, "npm install"),
        ("python", {}, ".", NOTHING),
        ("python", {f"{WEB}/requirements.txt": ""}, ".", PULUMI),
        ("{name: python, options: {virtualenv: ../venv}}", {}, "infra/apps/venv", PULUMI),
        ("python", {"uv.lock": ""}, ".", UV),
        ("{name: python, options: {toolchain: uv}}", {"infra/uv.lock": ""}, "infra", UV),
        ("{name: python, options: {toolchain: uv}}", {"pyproject.toml": "[tool.uv.workspace]"}, ".", UV),
        ("python", uv_workspace('members = ["infra/*/*"]'), ".", UV),
        ("python", uv_workspace('members = ["libs/*"]'), WEB, UV),
        ("python", uv_workspace('members = ["infra/*/*"]\nexclude = ["infra/apps/web"]'), WEB, UV),
        ("{name: python, options: {toolchain: uv}}", uv_workspace("members = []"), WEB, UV),
        ("{name: python, options: {toolchain: uv}}", {}, WEB, PULUMI),
        ("{name: python, options: {toolchain: pip}}", {"uv.lock": ""}, ".", NOTHING),
        ("python", {"poetry.lock": ""}, ".", "poetry install --no-ansi"),
        ("python", {f"{WEB}/poetry.lock": ""}, WEB, PULUMI),
        ("go", {"go.mod": "", "go.sum": ""}, ".", "go mod download"),
        ("go", {f"{WEB}/go.mod": ""}, WEB, PULUMI),
        ("go", {"go.mod": "", "go.sum": "", "vendor/modules.txt": ""}, ".", NOTHING),
        ("yaml", workspaces(["infra/**"]), WEB, PULUMI),
    ],
)
def test_each_layout(tmp_path, runtime, files, folder, command):
    dependencies = found(tmp_path, runtime, files)

    given = PULUMI if dependencies.command is None else " ".join(dependencies.command)
    assert (dependencies.folder, given, dependencies.env) == (tmp_path / folder, command, ())


def test_uv_fills_the_environment_that_the_project_names(tmp_path):
    dependencies = found(
        tmp_path, "{name: python, options: {toolchain: uv, virtualenv: env}}", {"uv.lock": ""}
    )

    assert dict(dependencies.env) == {"UV_PROJECT_ENVIRONMENT": str(tmp_path / WEB / "env")}


def test_nothing_above_the_repository_is_installed(tmp_path):
    (tmp_path / "package.json").write_text('{"workspaces": ["**"]}')

    assert found(tmp_path / "repo", "nodejs", PACKAGE).command is None


def test_a_broken_manifest_is_named(tmp_path):
    with pytest.raises(PipelineError, match=r"^package\.json"):
        found(tmp_path, "nodejs", PACKAGE | {"package.json": '{"workspaces": [}'})


@pytest.mark.parametrize(
    ("message", "is_missing"),
    [
        ("It looks like the Pulumi SDK has not been installed. Have you run pulumi install?", True),
        ("index.ts(2,23): error TS2307: Cannot find module '@pulumi/aws' or its type declarations.", True),
        ("index.ts(2,23): error TS2307: Cannot find module './typo' or its type declarations.", False),
        ("Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'naming' imported from index.js", True),
        ("main.go:4:2: missing go.sum entry for module providing package example.com/x", True),
        ("fork/exec /repo/venv/bin/python: no such file or directory", True),
        ("NameError: name 'x' is not defined", False),
    ],
)
def test_a_failure_for_want_of_a_dependency_is_told_from_others(message, is_missing):
    assert is_not_installed(message) == is_missing
