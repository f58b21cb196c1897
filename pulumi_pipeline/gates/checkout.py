"""The `checkout` gate refuses a work tree that has uncommitted files, or may lack a teammate's commits."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check, warning
from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.repository.commits import (
    Uncommitted,
    current_branch,
    is_ancestor,
    paths_between,
    resolve,
)
from pulumi_pipeline.repository.holds import in_ci
from pulumi_pipeline.repository.position import Position, read_position
from pulumi_pipeline.steps.context import RunContext

_GOING_BACK = "To go back to this commit on purpose, use `pulumi-pipeline revert --to HEAD`."


class Checkout(Gate):
    name = "checkout"
    actions = ("deploy", "destroy")
    moments = ("run", "plan")

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        git = self.pipeline.git
        self._branch, self._head = (current_branch(git), resolve(git, "HEAD")) if git else (None, None)
        self._position = cache(
            lambda: read_position(git) if git else Position(unverifiable="this is not a git repository")
        )
        self._first_files: dict[str, Digests | None] = {}

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        tree, step = self.context.work_tree, subject.step
        if subject.moment == "run":
            return self._objections(subject, tree.uncommitted())
        # The run's own verdict covers a step's first plan, and any later one of the same files.
        if not step.replans:
            self._first_files[step.id] = step.planned.basis.files
        if self._first_files.get(step.id) == step.planned.basis.files:
            return None
        edits = [entry for entry in tree.uncommitted() if step.id in self.pipeline.owners(entry.path)]
        if self._head_has_changed_for(step.id):
            self._position.cache_clear()
        elif not edits:
            return None
        return self._objections(subject, edits)

    def only_warns(self, subject: Subject) -> bool:
        return super().only_warns(subject) or all(map(self.is_personal, subject.steps))

    def _head_has_changed_for(self, step: str) -> bool:
        """Tell whether HEAD has changed for a step since the run began.

        A new commit on top, as a hook may make, counts only if it edits a file that the run didn't write.
        """
        git, head = self.pipeline.git, self._head
        if git is None or head is None:
            return False
        if current_branch(git) != self._branch or not is_ancestor(git, head, "HEAD"):
            return True
        paths = (path for path in paths_between(git, head, "HEAD") if step in self.pipeline.owners(path))
        return not all(map(self.context.work_tree.is_the_runs_own, paths))

    def _objections(self, subject: Subject, uncommitted: Sequence[Uncommitted]) -> Iterator[Objection]:
        """Object to these uncommitted files and, outside CI, to where HEAD stands against origin."""
        protected = [step.id for step in subject.steps if step.protected]
        appeared = self.context.work_tree.appeared & {entry.path for entry in uncommitted if entry.untracked}
        yield from tree_objections([entry for entry in uncommitted if entry.path not in appeared])
        if appeared:
            yield warning(
                f"Untracked files appeared while a step or hook ran, and are taken for its work: "
                f"{some(sorted(appeared))}. If a command generates them, have git ignore them."
            )
        if not in_ci():
            yield from position_objections(self._position(), protected, bool(self.config.owned_stacks))
        elif self.pipeline.git:
            yield warning("CI=true, so the checkout was not compared with origin.")
        else:
            yield cannot_check(
                "This is not a git repository, so there is no telling whether its files were committed. Have "
                "the job check the repository out with git.",
                bool(protected),
            )


def tree_objections(uncommitted: Sequence[Uncommitted]) -> Iterator[Objection]:
    """Yield one objection for the edited files, and one for the untracked files."""
    edited = [entry.path for entry in uncommitted if not entry.untracked]
    untracked = [entry.path for entry in uncommitted if entry.untracked]
    if edited:
        yield Objection(
            f"The tree has uncommitted changes: {some(edited)}. What is applied would be in no commit, and "
            "the next deploy would undo it. Commit and push them, or run: git stash"
        )
    if untracked:
        yield Objection(
            f"The tree has untracked files: {some(untracked)}. A program may read them, and nobody else has "
            "them. Commit or ignore them, or run: git stash --include-untracked"
        )


def position_objections(
    position: Position, protected: Sequence[str], must_be_pushed: bool
) -> Iterator[Objection]:
    """Object if HEAD may lack origin's work, or is off the default branch for protected steps."""
    branch, default = position.branch, position.default_branch
    if position.unverifiable:
        yield Objection(
            f"The checkout can't be verified ({position.unverifiable}). It may lack a teammate's work, which "
            "applying it would undo. Fix that, and check with: git fetch"
        )
    elif branch is None:
        if not position.at_default_tip:
            yield Objection(
                f"HEAD is detached, away from the tip of origin/{default or 'HEAD'}. It may be an old "
                f"commit, which would undo later work. {_GOING_BACK} Otherwise run: "
                f"{_switch_to_default(position)}"
            )
    elif position.upstream is None:
        yield Objection(
            f"The branch {branch} has no upstream, so there is no telling whether it lacks a teammate's "
            f"work. Run: git push --set-upstream origin {shlex.quote(branch)}"
        )
        if protected and default not in (None, branch):
            yield _off_default(position, protected)
    elif position.upstream_is_gone:
        yield Objection(
            f"The upstream of {branch}, {position.upstream}, no longer exists. It may have been merged, and "
            f"lack later work. Push it again, or run: {_switch_to_default(position)}"
        )
    else:
        yield from _branch_objections(position, protected, must_be_pushed)


def _branch_objections(
    position: Position, protected: Sequence[str], must_be_pushed: bool
) -> Iterator[Objection]:
    """Yield the objections to a branch that has an upstream."""
    default = position.default_branch
    if position.behind:
        distance = f"{count(position.commits_behind, 'commit')} " if position.commits_behind else ""
        yield Objection(
            f"{position.branch} is {distance}behind {position.upstream}. Applying it would undo what was "
            f"pushed since. {_GOING_BACK} Otherwise run: git pull"
        )
    if position.ahead and must_be_pushed:
        yield Objection(
            f"{position.branch} is ahead of {position.upstream}, so the team can't see what would be "
            "applied. Run: git push"
        )
    if protected and default is None:
        yield Objection(
            f"Origin's default branch can't be told, and {some(protected)} may only be changed from it. "
            "Run: git remote set-head origin BRANCH"
        )
    elif protected and (position.branch != default or not (position.has_default_tip or position.behind)):
        yield _off_default(position, protected)


def _off_default(position: Position, protected: Sequence[str]) -> Objection:
    """Object that protected steps would be changed from a commit other than the default branch's tip."""
    return Objection(
        f"This is {position.branch}, not the tip of origin/{position.default_branch}. Protected steps take "
        f"only what was merged, and this run has {some(protected)}. Run: {_switch_to_default(position)}"
    )


def _switch_to_default(position: Position) -> str:
    """Return the command that switches to the default branch and updates it."""
    return f"git switch {shlex.quote(position.default_branch or 'main')} && git pull"
