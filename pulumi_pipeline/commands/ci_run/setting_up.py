"""`init --ci`: writes the CI file, and says what to set up on the host."""

from pathlib import Path

from pulumi_pipeline.ci.toolchain import UNKNOWN_SOURCE, find_toolchain
from pulumi_pipeline.model.errors import PipelineError, did_you_mean, explaining
from pulumi_pipeline.render.ci_files import github_file, gitlab_file
from pulumi_pipeline.repository.commits import current_branch
from pulumi_pipeline.repository.git import Git, find_root
from pulumi_pipeline.repository.remote import default_branch
from pulumi_pipeline.workspace.discovery.estate import Estate

_GITHUB_FILE = ".github/workflows/pulumi-pipeline.yml"
_GITLAB_FILE = ".gitlab-ci.yml"
_GITLAB_INCLUDED = ".gitlab/pulumi-pipeline.yml"
_WHEN_INCLUDED = (
    "If you list `stages`, include `test` and `deploy`. "
    "Rename any job of yours that is called `preview` or `apply`, or GitLab merges it with ours."
)
_NEXT = {
    "github": "On GitHub, make the environments `preview`, `sandbox` and `apply`, each with its credentials.",
    "gitlab": "On GitLab, add the variables and the schedule that its first lines name.",
}


def check_system(system: str) -> None:
    if system not in _NEXT:
        raise PipelineError(
            f"There is no CI system {system!r}.",
            did_you_mean(system, _NEXT) or "Give --ci github or --ci gitlab.",
        )


def write_ci_file(estate: Estate, system: str) -> list[str]:
    """Write the file unless it exists, and return the lines to print. Call it after `tasks.py` is written."""
    root = estate.root
    name = _GITHUB_FILE if system == "github" else _gitlab_name(root)
    if (root / name).exists():
        return [f"Kept {name}. For a new one, delete it and run this again."]
    tools, command = find_toolchain(estate), _command(root)
    text = github_file(tools, _branch(root), command) if system == "github" else gitlab_file(tools, command)
    with explaining(f"{name} can't be written", "Check its folder."):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    said = [f"Wrote {name}. {_NEXT[system]}"]
    if tools.source == UNKNOWN_SOURCE:
        said.append(
            "Fill in its `pip install` line: this copy of pulumi-pipeline has no git URL for a job to use."
        )
    if name == _GITLAB_INCLUDED:
        said += [f"Add it to {_GITLAB_FILE}:", "", f"    include: [{name}]", "", _WHEN_INCLUDED]
    return said


def _gitlab_name(root: Path) -> str:
    file = root / _GITLAB_FILE
    return _GITLAB_INCLUDED if file.is_file() and b" ci-run" not in file.read_bytes() else _GITLAB_FILE


def _branch(root: Path) -> str:
    git = Git(root) if find_root(root) else None
    return (git and (default_branch(git) or current_branch(git))) or "main"


def _command(root: Path) -> str:
    """`inv ci-run` exists only if `tasks.py` has our tasks, and has them under no prefix."""
    tasks = root / "tasks.py"
    text = tasks.read_bytes() if tasks.is_file() else b""
    return "inv" if b"pulumi_pipeline" in text and b"add_collection" not in text else "pulumi-pipeline"
