"""Finds stacks that a backend has and the repository doesn't: nothing will ever update or destroy them."""

import re
import shlex
from collections.abc import Iterator
from functools import cached_property

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import command, count, some
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud
from pulumi_pipeline.pulumi_cli.listing import Listed
from pulumi_pipeline.pulumi_cli.names import by_hand, known_organization
from pulumi_pipeline.pulumi_cli.state.export import export, summarize
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.removed.stacks import with_removed
from pulumi_pipeline.repository.commits import is_shallow
from pulumi_pipeline.sandboxes.search import copies_in
from pulumi_pipeline.views.doctor.findings import Check, Finding, conclude
from pulumi_pipeline.views.doctor.survey import Backend, Survey
from pulumi_pipeline.workspace.changes.attribution import DEEPEN
from pulumi_pipeline.workspace.discovery.projects import PROJECT_FILES

_REMOVED_NAME = re.compile(r"""^-\ufeff?(?:name|.*"name"): *["']?([\w.-]+)""", re.MULTILINE)


def check(survey: Survey) -> Check:
    search = _Search(survey)
    findings = [finding for backend in survey.backends for finding in search.orphans_in(backend)]
    left_out = {
        "git ignores their files": search.personal,
        "the next deploy removes them": {each.id for each in search.removed},
    }
    if search.foreign and (gap := search.how_to_get_full_history()):
        message = f"{some(sorted(search.foreign))} may be of another repository, or of a deleted project."
        findings.append(Finding("unchecked", (), message, gap))
    else:
        left_out["other projects'"] = search.foreign
    said = (f"Left out, as {why}: {some(sorted(names))}." for why, names in left_out.items() if names)
    return conclude("orphans", dict.fromkeys(findings), " ".join(said))


class _Search:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._pipeline = survey.pipeline
        self._projects = grouped((each.name, each) for each in survey.pipeline.estate.projects.values())
        found = with_removed(survey.pipeline, Inventory(), Selection()).stacks.values()
        self.removed = [stack for stack in found if stack.removed]
        self.personal: set[str] = set()
        self.foreign: set[str] = set()

    def orphans_in(self, backend: Backend) -> Iterator[Finding]:
        if not (self._survey.is_whole_estate or self._survey.selected_in(backend)):
            return
        if isinstance(backend.listing, PipelineError):
            yield Finding("unchecked", (), f"{backend.name} can't be listed: {backend.listing.message}")
            return
        found = copies_in(self._pipeline.estate, backend.stacks[0], backend.listing)
        expected = {(each.project.name, each.name) for each in found if isinstance(each, Stack)}
        expected |= {
            (each.project.name, each.name) for each in self.removed if backend_identity(each) == backend.name
        }
        for (project, name), rows in sorted(backend.listing.items()):
            for row in rows:
                if any(name == each and (project == of or not row.has_project) for of, each in expected):
                    continue
                if not row.has_project:
                    yield from self._check_legacy_stack(backend, name)
                elif project in self._projects:
                    yield from self._check_stack_of_project(backend, self._projects[project], name, row)
                elif self._survey.is_whole_estate:
                    yield from self._check_stack_without_project(backend, project, name, row)

    def _check_legacy_stack(self, backend: Backend, name: str) -> Iterator[Finding]:
        """Check a stack of a legacy backend, where only its state says which project it belongs to."""
        if any(stack.name == name for stack in self._pipeline.stacks.values()):
            return
        state = attempt(lambda: summarize(export(backend.stacks[0], name=name)))
        if isinstance(state, PipelineError):
            yield Finding("unchecked", (), f"Whose stack {name} is can't be told: {state.message}")
            return
        row = Listed(name, resource_count=state.resources)
        if state.project in self._projects:
            yield from self._check_stack_of_project(backend, self._projects[state.project], name, row)
        elif state.project and self._survey.is_whole_estate:
            yield from self._check_stack_without_project(backend, state.project, name, row)

    def _check_stack_of_project(
        self, backend: Backend, namesakes: list[Project], name: str, row: Listed
    ) -> Iterator[Finding]:
        config, estate, git = self._pipeline.config, self._pipeline.estate, self._pipeline.git
        stacks = [Stack(f"{project.scope}/{name}", name, project) for project in namesakes]
        # A namesake's file doesn't stand for this stack if it leads to another backend.
        here = [each for each in stacks if backend_identity(estate.stacks.get(each.id, each)) == backend.name]
        stacks = here or stacks
        if any(stack.id in estate.stacks or matches_any(config.exclude, stack.id) for stack in stacks):
            return
        stack = stacks[0]
        # On Pulumi Cloud, the listing spans every organization of the person's.
        organization = row.organization if is_cloud(backend.stacks[0]) else None
        configured = config.settings_for(stack.id).organization
        ours = {configured} if configured else set(map(known_organization, backend.stacks)) - {None}
        elsewhere = organization and ours and organization not in ours
        if stack.project not in self._survey.projects or elsewhere:
            return
        path = estate.relative(stack.file)
        if git and git.ask("check-ignore", "--", path):
            self.personal.add(stack.id)
            return
        message = f"{stack.id} is in {backend.name}, {_size_phrase(row)}, but there is no {path}."
        if _is_empty(row):
            found = Stack(stack.id, name, stack.project, organization, backend.stacks[0].env)
            remove = by_hand(found, "stack", "rm")
            yield Finding("problem", (stack.id,), message, "If nobody needs it, remove it:", remove)
        else:
            fix = "Restore the file to keep the stack. To be rid of the stack, restore the file and run:"
            yield Finding("problem", (stack.id,), message, fix, command("destroy", [stack.id], "--remove"))

    def _check_stack_without_project(
        self, backend: Backend, project: str, name: str, row: Listed
    ) -> Iterator[Finding]:
        """Report a stack whose project was once in this repository. Others may share the backend."""
        if project not in self._former_names:
            self.foreign.add(f"{project}/{name}")
            return
        yield Finding(
            "problem",
            (),
            f"{project}/{name} is in {backend.name}, {_size_phrase(row)}, but its project was deleted or "
            "renamed.",
            "To be rid of the stack, list it under `removed`. To keep it, restore the project. This finds "
            "the commit:",
            shlex.join(["git", "log", "-1", f"-S{project}", *self._paths()]),
        )

    @cached_property
    def _former_names(self) -> set[str]:
        return set(_REMOVED_NAME.findall("\n".join(filter(None, self._project_file_diffs))))

    @cached_property
    def _project_file_diffs(self) -> list[str | None]:
        """The diffs of all project files, committed and not. Each is None if git couldn't give it."""
        git, plain = self._pipeline.git, ["--no-ext-diff", "--no-color", *self._paths()]
        questions = (["log", "-p", "--full-history", "--format="], ["diff", "HEAD"])
        return [git.ask(*question, *plain) if git else None for question in questions]

    def how_to_get_full_history(self) -> str:
        """Return how to get the whole git history if this clone lacks some, and otherwise nothing."""
        git = self._pipeline.git
        if git is None or None in self._project_file_diffs:
            return "Run doctor in a clone whose history git can read."
        return f"This clone is shallow. {DEEPEN}" if is_shallow(git) else ""

    def _paths(self) -> list[str]:
        estate = self._pipeline.estate
        folder = "" if estate.scopes_dir == estate.root else f"{estate.relative(estate.scopes_dir)}/"
        return ["--", *(f":/{folder}*{name}" for name in PROJECT_FILES)]


def _is_empty(row: Listed) -> bool:
    """Say whether a listed stack has no resources. One that was never updated has no count at all."""
    return row.resource_count == 0 or not (row.resource_count or row.last_update or row.update_in_progress)


def _size_phrase(row: Listed) -> str:
    if row.resource_count:
        return f"with {count(row.resource_count, 'resource')}"
    return "empty" if _is_empty(row) else "perhaps with resources"
