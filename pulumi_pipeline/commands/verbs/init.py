"""`init`: writes the config file and `tasks.py` for a repository, and overwrites nothing."""

import json
import os
import shlex
import sys
from collections import Counter
from importlib import metadata
from pathlib import Path

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.ci_run.setting_up import check_system, write_ci_file
from pulumi_pipeline.commands.invoke.tasks_file import load_extensions
from pulumi_pipeline.model.errors import ExitCode, PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.wording import count, quoted, some
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.workspace.config.file import load_config
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.estate import SCOPES_DIR_VARIABLE, Estate, load_estate
from pulumi_pipeline.workspace.discovery.projects import find_project_files, folder_around, suggest_scopes_dir
from pulumi_pipeline.workspace.discovery.proposal import Proposal, propose_stacks
from pulumi_pipeline.workspace.discovery.shared_files import propose_watch
from pulumi_pipeline.workspace.discovery.stack_names import propose_promotion, propose_protected

_REASONS = {
    "stacks": "stacks that the backend has, and that have no file here. Drop any that are someone's own.",
    "exclude": "samples and templates, which are no steps.",
    "settings": "the organization that each stack is in, or will be created in.",
    "protected_stacks": "the stacks whose names say production. They get the strictest gates.",
    "promotion": "each of these takes only a program that the stack after the colon has applied.",
    "watch": "shared code that no manifest declares. A change to it counts as a change to these steps.",
}
_NOTHING_PROTECTED = (
    "No stack's name says production, so none is protected. If any is, list it under `protected_stacks`."
)
_TASKS = "from pulumi_pipeline import namespace\n\nns = namespace()\n"
_KEEPING_TASKS = """\
    from pulumi_pipeline import namespace

    ns = namespace()
    ns.add_task(my_task)  # For each of your own: Invoke now reads only `ns`.

If it has an `ns` already, or a task with a name of ours such as deploy, put ours under a prefix:

    ns.add_collection(namespace(), "infra")"""
_ENDING = """
For the git hooks, add this to .pre-commit-config.yaml:

    repos:
      - repo: {repo}
        rev: {rev}
        hooks:
          - id: leak-canary
          - id: leak-canary-push
          - id: preview-changed

Then run: pre-commit install --hook-type pre-commit --hook-type pre-push

Commit and push what is new before a deploy. Next, see the steps: inv list"""


def run(call: Call) -> ExitCode:
    root, system = call.root, call.options.ci
    if system:
        check_system(system)
    given = call.options.scopes_dir or os.environ.get(SCOPES_DIR_VARIABLE) or load_config(root).scopes_dir
    # A new config overrides `namespace(scopes_dir=)`, so it must say the same.
    named = given or load_extensions(root, None).scopes_dir
    scopes_dir = named or suggest_scopes_dir(root)
    if scopes_dir is None:
        raise PipelineError(
            f"No Pulumi project was found under {root}.", "Run this in the repository that holds them."
        )
    estate, proposal = _survey(root, scopes_dir, may_widen=not named)
    place = "this repository" if estate.scopes_dir == estate.root else estate.relative(estate.scopes_dir)
    found = f"{count(len(estate.stacks), 'stack')} of {count(len(estate.projects), 'project')}"
    said = [f"Found {found} in {place}.", *(() if named else _suggest_narrower_scopes_dir(estate))]
    said += [*proposal.remarks, *_write_config(estate, proposal), *_write_tasks(root)]
    said += write_ci_file(estate, system) if system else []
    said.append(_ENDING.format(**_installed_from()))
    Screen(sys.stdout).explain("\n".join(said))
    Screen(sys.stderr).warn(estate.warnings)
    return ExitCode.DONE


def _survey(root: Path, scopes_dir: str, *, may_widen: bool) -> tuple[Estate, Proposal]:
    """Return the estate with the proposal applied to it, and the proposal.

    With `may_widen`, take a higher scopes directory if the backend has stacks of projects outside this one.
    """
    estate = load_estate(root, scopes_dir)
    projects = [file.parent for file in find_project_files(root, root)] if may_widen else []
    outside = [estate.relative(folder) for folder in projects if not folder.is_relative_to(estate.scopes_dir)]
    if outside:
        wider = attempt(lambda: load_estate(root, folder_around(root, projects)))
        if isinstance(wider, Estate):
            proposal = propose_stacks(wider)
            if any(estate.relative(stack.project.directory) in outside for stack in proposal.stacks):
                return proposal.applied_to(wider), proposal
    proposal = propose_stacks(estate)
    if outside:
        proposal.remarks.append(f"Left out, for having no stack that can be found: {some(outside)}.")
    return proposal.applied_to(estate), proposal


def _suggest_narrower_scopes_dir(estate: Estate) -> list[str]:
    """Suggest a deeper scopes directory if it holds nearly all stacks, since it gives shorter names."""
    folders = Counter(
        folder for stack in estate.stacks.values() for folder in stack.project.directory.parents
    )
    total = len(estate.stacks)
    holding_most = [folder for folder, stacks in folders.items() if 0.9 * total <= stacks < total]
    if not holding_most:
        return []
    folder = min(holding_most, key=lambda each: (-folders[each], -len(each.parts)))
    if folder == estate.scopes_dir:
        return []
    place = estate.relative(folder)
    return [
        f"{folders[folder]} of them are in {place}. To take only those, with shorter names, "
        f"delete the config and run: pulumi-pipeline init --scopes-dir {shlex.quote(place)}"
    ]


def _write_config(estate: Estate, proposal: Proposal) -> list[str]:
    place = f"scopes_dir: {quoted(estate.relative(estate.scopes_dir))}"
    stacks = grouped((literal_pattern(stack.scope), stack.name) for stack in proposal.stacks)
    watch = {} if estate.config.watch else propose_watch(estate)
    protected = [] if estate.config.protected_stacks else propose_protected(estate.stacks)
    promotion = {} if estate.config.promotion else propose_promotion(estate.stacks)
    sections = {
        "stacks": [f"  {quoted(scope)}: {quoted(names)}" for scope, names in stacks.items()],
        "exclude": [f"  - {quoted(pattern)}" for pattern in proposal.exclude],
        "settings": [
            f"  {quoted(pattern)}: {{organization: {quoted(name)}}}"
            for pattern, name in proposal.organizations.items()
        ],
        "protected_stacks": [f"  - {quoted(pattern)}" for pattern in protected],
        "promotion": [f"  {quoted(later)}: {quoted(first)}" for later, first in promotion.items()],
        "watch": [f"  {quoted(pattern)}: {quoted(globs)}" for pattern, globs in watch.items()],
    }
    proposed = {key: [f"{key}:", *entries] for key, entries in sections.items() if entries}
    lines = [place]
    for key, section in proposed.items():
        lines += ["", f"# Proposed: {_REASONS[key]}", *section]
    if not protected:
        lines += ["", "# Steps behind the strictest gates.", '# protected_stacks: ["*/<stack>"]']
    if _create(estate.root / CONFIG_FILE, "\n".join(lines) + "\n"):
        keys = ", ".join(f"`{key}`" for key in proposed)
        wrote = f"Wrote {CONFIG_FILE}." + (f" Look over what it proposes under {keys}." if keys else "")
        return [wrote] if protected else [wrote, _NOTHING_PROTECTED]
    missing = [] if estate.config.scopes_dir else [place]
    missing += (line for section in proposed.values() for line in section)
    if not missing:
        return [f"Kept {CONFIG_FILE}."]
    return [f"Kept {CONFIG_FILE}. Consider adding:", *(f"    {line}" for line in missing)]


def _write_tasks(root: Path) -> list[str]:
    package = root / "tasks/__init__.py"
    file = package if package.is_file() else root / "tasks.py"
    if _create(file, _TASKS):
        return ["Wrote tasks.py."]
    kept = f"Kept {file.relative_to(root)}."
    if file.is_file() and b"pulumi_pipeline" in file.read_bytes():
        return [kept]
    return [f"{kept} To get the tasks and keep your own, end it with:", "", _KEEPING_TASKS]


def _create(file: Path, text: str) -> bool:
    try:
        with file.open("x", encoding="utf-8") as new:
            new.write(text)
    except FileExistsError:
        return False
    return True


def _installed_from() -> dict[str, str]:
    """Return the git URL and commit that this installation came from, or placeholders for them."""
    source = json.loads(metadata.distribution("pulumi-pipeline").read_text("direct_url.json") or "{}")
    commit = source.get("vcs_info", {}).get("commit_id")
    if commit:
        user = "git@" if source["url"].startswith("ssh") else ""
        return {"repo": redact(source["url"]).replace("[secret]@", user), "rev": commit}
    return {"repo": "<the git URL of pulumi-pipeline>", "rev": "<a tag or commit>"}
