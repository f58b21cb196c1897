"""Whose a file is, when a link or a submodule stands between it and a step."""

import subprocess

import pytest

from pulumi_pipeline.workspace.changes.files import StepFiles
from pulumi_pipeline.workspace.config.declared import StepIndex
from pulumi_pipeline.workspace.discovery.estate import load_estate

FILES = {
    ".pulumi-pipeline.yaml": "scopes_dir: deploy\nwatch: {a/qa: [lib/src/**, charts/**]}",
    "deploy/a/Pulumi.yaml": "name: a",
    "deploy/a/Pulumi.dev.yaml": "",
    "deploy/b/Pulumi.yaml": "{name: b, main: ../../vendor/programs/b}",
    "deploy/b/Pulumi.dev.yaml": "",
    "deploy/c/Pulumi.yaml": "{name: c, main: ../../scripts/deleted.py}",
    "deploy/c/Pulumi.dev.yaml": "",
}
LINKS = {
    "deploy/a/Pulumi.qa.yaml": "Pulumi.dev.yaml",
    "deploy/b/common": "../../shared/common",
    "deploy/c/tags.py": "../../shared/tags.py",
    "deploy/c/everything": "..",
    "deploy/c/loop": "loop",
    "charts": "third-party/charts",
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    root = tmp_path_factory.mktemp("owners")
    for path, content in FILES.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content)
    for path, target in LINKS.items():
        (root / path).symlink_to(target)
    for command in ("init", "add ."):
        subprocess.run(["git", *command.split()], cwd=root, check=True, capture_output=True)
    estate = load_estate(root)
    return StepFiles(estate, StepIndex(estate.stacks), lambda path: False)


@pytest.mark.parametrize(
    ("path", "steps"),
    [
        ("deploy/a/Pulumi.dev.yaml", {"a/dev", "a/qa"}),
        ("shared/common/deep/x.py", {"b/dev"}),
        ("shared/tags.py", {"c/dev"}),
        ("shared/other.py", set()),
        ("third-party/charts/web.yaml", {"a/qa"}),
        ("scripts/deleted.py", {"c/dev"}),
        ("deploy/b/x.py", {"b/dev"}),
    ],
)
def test_a_file_counts_wherever_a_link_or_main_shows_it(files, path, steps):
    assert files.owners(path) == steps


@pytest.mark.parametrize(
    ("submodule", "steps"),
    [("lib", {"a/qa"}), ("vendor/programs", {"b/dev"}), ("shared", {"b/dev", "c/dev"}), ("lib/docs", set())],
)
def test_a_submodule_that_moves_counts_for_all_that_is_in_it(files, submodule, steps):
    assert files.owners(submodule) == steps
