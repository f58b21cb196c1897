"""What `init --ci` writes. `inv check-recipes` lints and runs the files."""

import pytest
import yaml

from pulumi_pipeline.ci import toolchain
from pulumi_pipeline.ci.toolchain import UNKNOWN_SOURCE, git_source

FILES = {"github": ".github/workflows/pulumi-pipeline.yml", "gitlab": ".gitlab-ci.yml"}
SOURCE = " @ git+https://git.example/tools/pulumi-pipeline.git@4f1c"


@pytest.fixture
def fresh(repo, monkeypatch):
    monkeypatch.setattr(toolchain, "our_source", lambda: SOURCE)
    repo.write("deploy/web/Pulumi.yaml", "name: web\nruntime: nodejs\n")
    repo.write("deploy/web/Pulumi.dev.yaml", "config: {}\n")
    repo.write(".nvmrc", "v22.3.0\r\n")
    return repo


@pytest.mark.parametrize("system", FILES)
def test_the_file_pins_the_tools_and_installs_us_in_at_most_50_lines(fresh, system):
    for runtime in ("go", "dotnet", "java", "python"):
        fresh.write(f"deploy/{runtime}/Pulumi.yaml", f"name: {runtime}\nruntime: {runtime}\n")
        fresh.write(f"deploy/{runtime}/Pulumi.dev.yaml", "encryptionsalt: v1\n")
    pins = {
        "go/go.mod": "module x\n\ngo 1.24.2\n",
        "dotnet/a.csproj": "<T>net9.0</T>",
        "java/.java-version": "17",
    }
    for path, text in (
        pins | {"../pnpm-lock.yaml": "", "python/uv.lock": "", "../.python-version": "3.13"}
    ).items():
        fresh.write(f"deploy/{path}", text)

    done = fresh.cli(f"init --ci {system}")

    text = (fresh.root / FILES[system]).read_text()
    assert done.code == 0 and f"Wrote {FILES[system]}" in done.stdout and "Fill in" not in done.stdout
    assert len(text.splitlines()) <= 50 and yaml.safe_load(text)
    assert f'"pulumi-pipeline[{system}]{SOURCE}"' in text and "requirements.txt" not in text
    wanted = ["inv ci-run", "22.3.0", '"3.13"', "corepack enable", "DEV_ROLE", "PROD_ROLE"]
    if system == "github":
        wanted += ['"1.24.2"', '"9.0"', '"17"', "pipx install uv", 'pulumi-version: "3.', "CONFIG_PASSPHRASE"]
    assert [each for each in wanted if each not in text] == []


def test_a_typescript_repository_gets_no_other_runtime_and_no_empty_passphrase(fresh):
    fresh.git("branch", "-m", "release+1")
    fresh.git("remote", "remove", "origin")

    fresh.cli("init --ci github")

    text = (fresh.root / FILES["github"]).read_text()
    assert "setup-node" in text and "setup-go" not in text and "PASSPHRASE" not in text
    workflow = yaml.safe_load(text)
    assert workflow[True]["push"]["branches"] == ["release\\+1"]
    assert workflow["jobs"]["apply"]["environment"] == "apply"
    assert "issues" not in workflow["jobs"]["preview"]["permissions"]


def test_nothing_is_overwritten_and_an_existing_pipeline_includes_ours(fresh):
    fresh.write(".gitlab-ci.yml", "test: {script: [make]}\n")
    fresh.write(
        "tasks.py",
        "from pulumi_pipeline import namespace\nimport invoke\n"
        "ns = invoke.Collection()\nns.add_collection(namespace(), 'infra')\n",
    )

    first = fresh.cli("init --ci gitlab")
    written = fresh.snapshot(fresh.root)
    second = fresh.cli("init --ci gitlab")

    assert "include: [.gitlab/pulumi-pipeline.yml]" in first.stdout
    assert "include `test` and `deploy`" in first.stdout
    assert "- pulumi-pipeline ci-run" in (fresh.root / ".gitlab/pulumi-pipeline.yml").read_text()
    assert (fresh.root / ".gitlab-ci.yml").read_text() == "test: {script: [make]}\n"
    assert "Kept .gitlab/pulumi-pipeline.yml" in second.stdout and fresh.snapshot(fresh.root) == written


def test_an_unknown_system_writes_nothing(fresh):
    (fresh.root / "tasks.py").unlink()

    done = fresh.cli("init --ci githbu")

    assert done.code == 2 and "Did you mean github?" in done.stderr and not (fresh.root / "tasks.py").exists()


@pytest.mark.parametrize(
    ("url", "source"),
    [
        ("git@git.example:tools/pulumi-pipeline.git", SOURCE),
        ("ssh://git@git.example:2222/tools/pulumi-pipeline.git", SOURCE),
        ("https://" + "user:word@git.example/tools/pulumi-pipeline.git", SOURCE),
        ("https://git.example/$(x)", UNKNOWN_SOURCE),
        ("../pulumi-pipeline", UNKNOWN_SOURCE),
    ],
)
def test_our_own_address_has_no_credential_and_needs_no_key(url, source):
    assert git_source(url, "4f1c") == source
