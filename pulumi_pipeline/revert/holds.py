"""The hold that a revert takes, so that CI doesn't put the bad version back.

It names the commit that the default branch was at. It ends once that branch has other files for the stack.

If that branch has the good files already, the hold only marks a revert as under way, and stops no deploy. A
killed update leaves no history, so without that mark a second revert would go forward to the bad version.
"""

import shlex
import threading
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.repository import commits
from pulumi_pipeline.repository.git import NETWORK_TIMEOUT
from pulumi_pipeline.repository.holding import holds_on, lift_ended, set_revert_hold
from pulumi_pipeline.repository.holds import Hold, Person, current_person, who_runs
from pulumi_pipeline.repository.remote import remote_url
from pulumi_pipeline.revert.origin import default_tip, obtain
from pulumi_pipeline.system.debug_log import ignoring

_MOST_COMMITS = 50


def holds_in_force(deployed: Deployed, steps: Iterable[str]) -> dict[str, Hold]:
    """Return these steps' holds, leaving out those of reverts that have ended."""
    holds = holds_on(deployed.pipeline.git, steps)
    return {step: hold for step, hold in holds.items() if not has_ended(deployed, hold)}


def has_ended(deployed: Deployed, hold: Hold, timeout: float = NETWORK_TIMEOUT) -> bool:
    """Tell whether the default branch has had other files since a revert. If it can't tell, it says no."""
    stack, held = deployed.pipeline.stacks.get(hold.step), hold.until_changed
    if stack is None or held is None:
        return False
    if _is_only_a_mark(hold):
        return True
    files = deployed.files
    tip = attempt(lambda: default_tip(files.git, timeout))
    if isinstance(tip, PipelineError) or tip == held or not obtain(files.git, held, timeout):
        return False
    reverted = files.tree_at(held).digests(stack)
    since = (tip, *_first_parents(deployed, stack, f"{held}..{tip}"))
    return any(files.tree_at(commit).digests(stack) != reverted for commit in since)


def has_held_files(deployed: Deployed, hold: Hold) -> bool:
    """Tell whether the work tree has the very files that a revert's hold keeps off its stack."""
    stack, files = deployed.pipeline.stacks.get(hold.step), deployed.files
    if stack is None or not (hold.until_changed and commits.resolve(files.git, hold.until_changed)):
        return False
    return not _is_only_a_mark(hold) and files.is_committed_as(
        stack, files.digests(stack), hold.until_changed
    )


def _is_only_a_mark(hold: Hold) -> bool:
    return hold.until_changed == hold.reverted_to


def _first_parents(deployed: Deployed, stack: Stack, span: str) -> list[str]:
    """Return the commits of a branch itself that may change a stack's files, newest first."""
    walk = ("rev-list", "--first-parent", f"-{_MOST_COMMITS}", span)
    roots = deployed.pipeline.files.roots(stack)
    return deployed.files.git.run("--literal-pathspecs", *walk, "--", *roots).split()


class Holder:
    """Takes the holds of one revert. Nothing here stops the revert: what goes wrong becomes a note."""

    def __init__(self, deployed: Deployed) -> None:
        self._deployed = deployed
        self._lock = threading.Lock()
        self._tip: str | None = None
        self._seen: set[str] = set()
        # By step: the commit that it went back to, where the default branch has other files.
        self._differing: dict[str, str] = {}
        self._held: list[str] = []
        self._marks: list[Hold] = []
        self._problems: dict[str, list[str]] = {}

    def hold(self, step: str, commit: str, run: str) -> None:
        """Hold a step before it goes back to this commit, or mark it if the default branch has them."""
        with self._lock:
            if step not in self._seen:
                self._seen.add(step)
                if error := attempt(lambda: self._hold(step, commit, run)):
                    self._problems.setdefault(error.message, []).append(step)

    def _hold(self, step: str, commit: str, run: str) -> None:
        stack, files = self._deployed.pipeline.stacks[step], self._deployed.files
        if remote_url(files.git) is None:
            raise PipelineError("Holds are kept on origin, and there is none.")
        self._tip = self._tip or default_tip(files.git)
        me = current_person(files.git)
        hold = Hold(
            step=step,
            who=Person(me.name or who_runs(files.git) or "someone", me.email, me.ci),
            why=f"reverted to {commit[:7]} by the run {run}, until the default branch has other files for it",
            since=datetime.now(UTC).replace(microsecond=0),
            until_changed=self._tip,
            reverted_to=commit,
        )
        if files.tree_at(self._tip).digests(stack) == files.tree_at(commit).digests(stack):
            self._marks.append(mark := replace(hold, until_changed=commit))
            with ignoring(PipelineError, doing="marking a revert as under way"):
                set_revert_hold(files.git, step, mark)
            return
        self._differing[step] = commit
        if other := set_revert_hold(files.git, step, hold):
            raise PipelineError(f"{other.who} has a hold there already, which won't end by itself.")
        self._held.append(step)

    def lift_marks(self) -> None:
        for mark in self._marks:
            with ignoring(PipelineError, doing="deleting the mark of a revert"):
                lift_ended(self._deployed.files.git, mark)

    def notes(self) -> Iterator[str]:
        for problem, steps in self._problems.items():
            yield (
                f"This revert couldn't hold {some(sorted(steps))}, so a deploy may put the bad version back. "
                f"{problem}"
            )
        if self._held:
            yield (
                f"Held, so that CI doesn't put the bad version back: {some(sorted(self._held), 20)}. Each "
                "hold ends once the default branch has other files for its stack. To end them sooner, run: "
                f"{command('release', sorted(self._held))}"
            )
        if self._differing and isinstance(line := attempt(self._git_revert), str) and line:
            yield f"To make this last, run this on the default branch, and push it: {line}"

    def _git_revert(self) -> str:
        """Return the command that takes the default branch back to the files that are now deployed."""
        files, pipeline = self._deployed.files, self._deployed.pipeline
        bad = set()
        for step, target in self._differing.items():
            stack = pipeline.stacks[step]
            wanted = files.tree_at(target).digests(stack)
            for commit in _first_parents(self._deployed, stack, f"{target}..{self._tip}"):
                digests, parent = (
                    files.tree_at(commit).digests(stack),
                    commits.resolve(files.git, f"{commit}^"),
                )
                if digests == wanted:
                    break
                if parent is None:
                    return ""  # A shallow clone can't tell.
                if digests != files.tree_at(parent).digests(stack):
                    bad.add(commit)
        if not bad:
            return ""
        branch = files.git.run("rev-list", "--first-parent", "--parents", str(self._tip)).split("\n")
        found = [ids for ids in map(str.split, branch) if ids[0] in bad]
        mainline = ["-m", "1"] if any(len(ids) > 2 for ids in found) else []
        return shlex.join(["git", "revert", "--no-edit", *mainline, *(ids[0][:12] for ids in found)])
