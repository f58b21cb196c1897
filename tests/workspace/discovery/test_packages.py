"""Which of the repository's packages and lock files belong to a step, going by its manifests."""

import json
import subprocess

import pytest

from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.workspace.changes.files import StepFiles, Tree
from pulumi_pipeline.workspace.config.declared import StepIndex
from pulumi_pipeline.workspace.discovery.estate import load_estate

WEB = "infra/web"
# One file in each library, in the other project and at the root.
PROBES = ["libs/a/x", "libs/b/x", "libs/c/x", "infra/other/x", "README.md"]
A, AB = ["libs/a/x"], ["libs/a/x", "libs/b/x"]


def write(root, files):
    for path, content in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (root / path).write_bytes(text.encode() if isinstance(text, str) else text)


def step_files(root):
    estate = load_estate(root, "infra")
    return StepFiles(estate, StepIndex(estate.stacks), lambda path: False)


def lay_out(root, runtime, files):
    for name in ("web", "other"):
        project = f"name: {name}\nruntime: {runtime}\n"
        write(root, {f"infra/{name}/Pulumi.yaml": project, f"infra/{name}/Pulumi.dev.yaml": ""})
    write(root, files)
    Git(root).run("init", "-q")
    return step_files(root)


def commit(root):
    Git(root).run("add", "-A")
    Git(root).run("-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qm", "Edit")
    return Git(root).run("rev-parse", "HEAD")


def of_web(files, paths=PROBES):
    return [path for path in paths if "web/dev" in files.owners(path)]


def node(web, top=None, section="dependencies"):
    """A workspace in which library a depends on b, and b back on a."""
    return {
        "package.json": {"workspaces": ["libs/*", "infra/*"]} if top is None else top,
        f"{WEB}/package.json": {"name": "web", section: web},
        "infra/other/package.json": {"name": "other"},
        "libs/a/package.json": {"name": "@acme/a", "version": "1.0.0", "dependencies": {"b": "*"}},
        "libs/b/package.json": {"version": "1.0.0", "devDependencies": {"@acme/a": "*"}},
        "libs/c/package.json": {"name": "c", "version": "1.0.0"},
    }


def tsconfig(config, **more):
    return {f"{WEB}/package.json": {}, f"{WEB}/tsconfig.json": config, **more}


def paths(*targets, **options):
    return {"compilerOptions": {"paths": {"@lib/*": targets}, **options}}


PNPM = {"pnpm-workspace.yaml": "packages:\n  - 'libs/**'\n  - infra/*\n  - '!libs/c'\n"}
NODE = {
    "npm": (node({"@acme/a": "^1.0.0", "left-pad": "1"}), AB),
    "dev dependency": (node({"@acme/a": "*"}, section="devDependencies"), AB),
    "none": (node({}), []),
    "another project": (node({"other": "*"}), ["infra/other/x"]),
    "yarn": (node({"b": "workspace:^"}, {"workspaces": {"packages": ["{libs,infra}/*"]}}), AB),
    "pnpm": (node({"@acme/a": "workspace:*", "c": "1"}, {}) | PNPM, AB),
    "alias": (node({"mine": "workspace:@acme/a@*"}, {}) | PNPM, AB),
    "workspace path": (node({"mine": "workspace:../../libs/a"}, {}) | PNPM, AB),
    "the root's": (node({}, {"workspaces": ["*/*"], "dependencies": {"c": "*"}}), ["libs/c/x"]),
    "override": (node({}, {"workspaces": ["*/*"], "overrides": {"p": {"q": "file:libs/c"}}}), ["libs/c/x"]),
    "extended glob": (node({"b": "*", "c": "*"}, {"workspaces": ["libs/@(a|b)", "infra\\web"]}), AB),
    "excluded first": (node({"c": "*"}, {"workspaces": ["!libs/c", "*/*"]}), []),
    "yarn 1 excludes nothing": (
        node({"c": "*"}, {"workspaces": ["*/*", "!libs/c"]}) | {"yarn.lock": "# yarn lockfile v1"},
        ["libs/c/x"],
    ),
    "no member": (node({"@acme/a": "*"}, {"workspaces": ["libs/*"]}), []),
    **{
        form: (node({"a": form}, {}), A)
        for form in ("file:../../libs/a", "link:../../libs/a/", "../../libs/a", "file:..\\..\\libs\\a")
    },
    "outside": (node({"a": "file:../../../libs/a", "b": "file:/libs/b", "c": None}, {}), []),
    "wrong types": (node([1], {"workspaces": 3, "overrides": 4}), []),
    "paths": (tsconfig(paths("../../libs/a/*")), A),
    "paths to a file": (tsconfig(paths("a/index.ts", "b/*", baseUrl="../../libs")), AB),
    "paths to src": (tsconfig(paths("../../libs/a/src/index.ts"), **{"libs/a/package.json": {}}), A),
    "paths to itself": (tsconfig(paths("./*")), []),
    "extended": (tsconfig({"extends": "../../base"}, **{"base.json": paths("libs/a/*")}), A),
    "overridden": (tsconfig({"extends": ["../../base"], **paths()}, **{"base.json": paths("libs/a")}), []),
    "configDir": (
        tsconfig({"extends": "../../base.json"}, **{"base.json": paths("${configDir}/../../libs/a")}),
        A,
    ),
    "extended package": (
        node({}) | {f"{WEB}/tsconfig.json": {"extends": "c"}, "libs/c/tsconfig.json": paths("../a")},
        AB,
    ),
    "references": (
        tsconfig(
            {"references": [{"path": "../../libs/a"}], "extends": "./tsconfig.json"},
            **{"libs/a/tsconfig.json": {"references": [{"path": "../b/tsconfig.json"}]}},
        ),
        AB,
    ),
    "comments": (
        tsconfig('\ufeff{ // it\'s "ours"\r\n"include": ["**/*", /* , */ "../../libs/a/**/*", ], // x\r\n}'),
        A,
    ),
}


def project(name, *needs, more=""):
    return f'[project]\nname = "{name}"\nversion = "1"\ndependencies = {json.dumps(needs)}\n{more}'


def uv(*needs, more=""):
    table = "[tool.uv.workspace]\nmembers = ['libs/*', 'infra/*']\nexclude = ['libs/c']"
    sources = "[tool.uv.sources]\nlib-a = {workspace = true}\nb = {workspace = true}\nC = {path = 'libs/c'}"
    return {
        "pyproject.toml": f"{table}\n{sources}",
        f"{WEB}/pyproject.toml": project("web", *needs, more=more),
        "infra/other/pyproject.toml": project("other"),
        "libs/a/pyproject.toml": project("Lib_A", "b"),
        "libs/b/pyproject.toml": project("b"),
        "libs/c/pyproject.toml": project("c"),
    }


def alone(manifest, name="pyproject.toml"):
    return {f"{WEB}/{name}": manifest}


PYTHON = {
    "uv": (uv("lib.a[aws]>=1 ; python_version > '3'"), AB),
    "none": (uv(), []),
    "group": (uv(more="[dependency-groups]\ndev = ['b']"), ["libs/b/x"]),
    "inherited path": (uv("c"), ["libs/c/x"]),
    "path": (alone(project("web", "a", more="[tool.uv.sources]\na = [{path = '../../libs/a'}]")), A),
    "poetry": (alone("[tool.poetry.group.x.dependencies]\npython = '3'\na = {path = '../../libs/a'}"), A),
    "pdm": (alone(project("web", "a @ file:///${PROJECT_ROOT}/../../libs/a")), A),
    **{
        line: (alone(f"pulumi>=3\r\n{line}\r\n", "requirements.txt"), A)
        for line in (
            "-e ../../libs/a  # ours",
            "--editable=../../libs/a[aws]",
            "../../libs/a ; python_version > '3'",
            "a @ file:../../libs/a",
            "-e file:../../libs/a#egg=a",
            "-e \\\n  ..\\..\\libs\\a",
        )
    },
    "utf-16": (alone("-e ../../libs/a".encode("utf-16"), "requirements.txt"), A),
    "urls": (
        alone("# ../../libs/a\n-e git+https://example.com/libs/a\n-f ../../libs", "requirements.txt"),
        [],
    ),
    "-r": (alone("-r ../../all.txt", "requirements.txt") | {"all.txt": "-r all.txt\n../../libs/a"}, A),
}
GO = {
    "replace": (alone("module web\nreplace x.io/a => ../../libs/a // ours\n", "go.mod"), A),
    "block": (
        alone('replace (\r\n\tx.io/a v1.0.0 => "../../libs/a"\r\n\tx.io/b => ../../libs/b\r\n)', "go.mod"),
        AB,
    ),
    "not local": (alone("// replace x.io/a => ../../libs/a\nreplace x.io/b => y.io/b v1.0.0", "go.mod"), []),
    "work": (
        alone("module web", "go.mod")
        | {"go.work": "use (\n ./infra/web\n ./infra/other\n libs/a\n)\nreplace x.io/b => ./libs/b"},
        AB,
    ),
    "required project": (
        alone("require x.io/other v0.0.0", "go.mod")
        | {"go.work": "use ./infra/other", "infra/other/go.mod": "module x.io/other"},
        ["infra/other/x"],
    ),
}
LAYOUTS = {"nodejs": NODE, "python": PYTHON, "go": GO}


@pytest.mark.parametrize(("runtime", "name"), [(each, name) for each in LAYOUTS for name in LAYOUTS[each]])
def test_a_step_has_the_packages_that_its_manifests_lead_to_and_no_others(tmp_path, runtime, name):
    layout, expected = LAYOUTS[runtime][name]

    files = lay_out(tmp_path, runtime, layout)

    assert (of_web(files), files.packages.warnings) == (expected, set())


@pytest.mark.parametrize(
    ("runtime", "layout", "expected"),
    [
        (
            "nodejs",
            node({}),
            ["package.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"],
        ),
        ("nodejs", node({}, {}), []),
        ("python", uv(), ["pyproject.toml", "uv.lock"]),
        ("python", {"pyproject.toml": "[tool.ruff]"}, []),
        ("go", {"go.mod": "", "go.work": ""}, ["go.mod", "go.sum", "go.work", "go.work.sum"]),
    ],
)
def test_a_step_has_the_lock_files_that_it_is_installed_from(tmp_path, runtime, layout, expected):
    locks = "package.json package-lock.json pnpm-lock.yaml yarn.lock bun.lock pyproject.toml uv.lock"

    files = lay_out(tmp_path, runtime, layout)

    assert of_web(files, f"{locks} go.mod go.sum go.work go.work.sum".split()) == expected


@pytest.mark.parametrize(
    ("runtime", "manifest", "content", "suffix", "is_shared"),
    [
        ("go", "go.mod", "module x.io/all", "go", True),
        ("nodejs", "package.json", "{}", "ts", True),
        ("python", "pyproject.toml", project("all", more="[build-system]"), "py", True),
        ("python", "pyproject.toml", project("all"), "py", False),
    ],
)
def test_a_package_around_the_project_counts_by_its_source(
    tmp_path, runtime, manifest, content, suffix, is_shared
):
    shared = [f"lib/deep/x.{suffix}", f"infra/common.{suffix}"]
    others = [f"{path}.{suffix}" for path in ("infra/other/x", "site/x", "tests/x", "lib/x_test")]

    files = lay_out(tmp_path, runtime, {manifest: content, f"site/{manifest}": content})

    assert of_web(files, [*shared, *others, "README.md", "tasks.py"]) == (shared if is_shared else [])


def test_a_program_in_a_workspaces_root_package_can_import_every_library(tmp_path):
    layout = node({})
    del layout[f"{WEB}/package.json"]

    assert of_web(lay_out(tmp_path, "nodejs", layout)) == [*AB, "libs/c/x"]


def test_the_project_file_names_components_and_a_tsconfig(tmp_path):
    runtime = "{name: nodejs, options: {tsconfig: build.json}}\npackages: {db: ../../libs/a, aws: aws@6}"
    layout = {"libs/a/requirements.txt": "../b", f"{WEB}/build.json": paths("../../libs/c")}

    assert of_web(lay_out(tmp_path, runtime, layout)) == [*AB, "libs/c/x"]


def test_another_projects_stack_file_is_no_part_of_its_package(tmp_path):
    files = lay_out(tmp_path, "nodejs", node({"other": "*"}))

    assert files.owners("infra/other/Pulumi.dev.yaml") == {"other/dev"}


def test_a_broken_manifest_is_named_and_every_library_counts(tmp_path):
    files = lay_out(tmp_path, "nodejs", node({"@acme/a": "*"}) | {"libs/a/package.json": '{\n"name" 1}'})

    assert of_web(files) == [*AB, "libs/c/x"]
    assert [warning.split(": ")[0] for warning in files.packages.warnings] == ["libs/a/package.json:2"]


def test_a_submodule_counts_for_the_packages_in_it_and_git_is_asked_about_each_package(tmp_path):
    files = lay_out(tmp_path, "nodejs", node({"c": "*"}))

    assert of_web(files, ["libs", "infra/other"]) == ["libs"]
    assert {"libs/c", "package-lock.json"} <= set(files.roots(files.estate.stacks["web/dev"]))


def test_a_commits_digest_goes_by_its_own_manifests(tmp_path):
    files = lay_out(tmp_path, "nodejs", node({"c": "*"}))
    stack, git, first = files.estate.stacks["web/dev"], Git(tmp_path), commit(tmp_path)
    applied = Tree(files, git).digests(stack)
    write(tmp_path, node({"@acme/a": "*"}))
    git.run("rm", "-rq", "libs/c")
    commit(tmp_path)

    later = step_files(tmp_path)

    assert Tree(later, git, first).digests(stack) == applied != Tree(later, git).digests(stack)


def test_a_stamp_from_before_packages_counted_still_names_its_commit(tmp_path):
    files = lay_out(tmp_path, "nodejs", node({"c": "*"}))
    stack, tree = files.estate.stacks["web/dev"], Tree(files, Git(tmp_path), commit(tmp_path))
    stamped_by_3191aee = "94cfee3299becc697bfd0f2ed4bc80f7"

    assert tree.digests(stack).program != stamped_by_3191aee
    assert (tree.has_program(stack, stamped_by_3191aee), tree.has_program(stack, "0" * 32)) == (True, False)


def test_the_members_are_those_that_npm_links(tmp_path):
    globs = ["./libs/*", "!libs/c", "{infra,deep}/**"]
    more = {"libs/a/inner/package.json": {"name": "inner"}, "deep/er/@acme/d/package.json": {}}
    names = ("@acme/a", "b", "c", "inner", "@acme/d")
    lay_out(tmp_path, "nodejs", node({}, {"workspaces": globs}) | more)
    flags = ("--offline", "--no-audit", f"--cache={tmp_path}/.npm", "--no-update-notifier")
    subprocess.run(["npm", "install", *flags], cwd=tmp_path, check=True, capture_output=True)
    links = (tmp_path / "node_modules" / name for name in names)
    linked = [str(link.resolve().relative_to(tmp_path)) for link in links if link.exists()]
    write(tmp_path, {f"{WEB}/package.json": {"dependencies": dict.fromkeys(names, "*")}})

    files = step_files(tmp_path)

    assert of_web(files, ["libs/a", "libs/b", "libs/c", "deep/er/@acme/d"]) == linked
    assert len(linked) == 3


def test_an_edit_to_a_library_selects_its_users_and_says_why(repo):
    write(repo.root, {path.replace("infra", "deploy"): each for path, each in node({"@acme/a": "*"}).items()})
    write(repo.root, {"package.json": {"workspaces": ["libs/*", "deploy/*"]}})
    repo.lay_out("web/dev", "web/prod", "other/dev")
    for name in ("web", "other"):
        repo.write(f"deploy/{name}/Pulumi.yaml", f"{{name: {name}, runtime: nodejs}}")
    repo.push()
    repo.write("libs/b/index.ts", "export const size = 2;")

    assert repo.listed("--changed") == ["web/dev", "web/prod"]
    assert "changed: libs/b/index.ts" in repo.cli("list --changed").stdout
