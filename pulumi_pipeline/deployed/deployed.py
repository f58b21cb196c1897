"""What one command knows of the backend and the history, and whether a stack is pending."""

from collections.abc import Collection

from pulumi_pipeline.deployed.applied_files import AppliedFiles
from pulumi_pipeline.deployed.edges import DeployedEdges
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.pulumi_cli.state.locks import read_locks
from pulumi_pipeline.removed.stacks import with_removed
from pulumi_pipeline.rollout.standing import standing
from pulumi_pipeline.workspace.backend_steps import with_named, with_unnamed
from pulumi_pipeline.workspace.pipeline import Pipeline

IS_REMOVED = "it is listed under `removed`"
_CUT_SHORT = "its last deploy stopped before its check or its hook had ended"


class Deployed:
    """The backend and the repository's history, as one command sees them. Each is read when asked."""

    def __init__(
        self, pipeline: Pipeline, outputs: tuple[int, ...] = (1, 2), inventory: Inventory | None = None
    ) -> None:
        self.pipeline = pipeline
        self.inventory = inventory or Inventory()
        self.edges = DeployedEdges(pipeline, self.inventory)
        self.files = AppliedFiles(pipeline, self.inventory, outputs)

    @classmethod
    def for_request(cls, pipeline: Pipeline, request: Request) -> "Deployed":
        """Its `pipeline` also has the stacks with no file that the request needs."""
        if request.in_sandbox:
            return cls(pipeline, request.output_descriptors)
        inventory, selection = Inventory(), request.selection
        reviewed = [step.id for step in request.approved.steps] if request.approved else []
        if request.action in ("diff", "deploy"):
            pipeline = with_removed(pipeline, inventory, selection)
        pipeline = with_named(pipeline, inventory, selection, reviewed)
        pipeline = with_unnamed(pipeline, inventory, selection, request.action)
        return cls(pipeline, request.output_descriptors, inventory)

    @classmethod
    def for_selection(cls, pipeline: Pipeline, selection: Selection) -> "Deployed":
        return cls.for_request(pipeline, Request(action="diff", selection=selection))

    def edges_behind_edits(self, steps: Collection[str]) -> list[tuple[str, str]]:
        """Only a hint: the deployed producers and consumers among these steps, where git suggests that an
        edit to some may reach others."""
        edited = self.files.recently_edited if self.pipeline.git else set()
        if edited.isdisjoint(steps):
            return []
        readers = self.edges.readers_among(steps)
        return [(producer, consumer) for producer in steps for consumer in readers.get(producer, ())]

    def was_destroyed(self, stack: Stack) -> bool:
        last = self.inventory.history(stack).last_change()
        return last is not None and last.kind == "destroy" and not last.targeted

    def was_left_halfway(self, stack: Stack) -> bool:
        """Tell whether anything but a whole, successful update was the last to change the stack."""
        summary, last = self.inventory.summary(stack), self.inventory.history(stack).last_change()
        is_whole = last is not None and last.succeeded and not last.targeted
        return bool(
            not is_whole
            or summary.unfinished
            or summary.old_copies
            or self.inventory.has_unrecorded_write(stack)
        )

    def may_be_halfway(self, stack: Stack) -> bool:
        """Tell whether the stack was left halfway, or a refresh may have hidden that it was."""
        return self.was_left_halfway(stack) or self.inventory.was_refreshed_blindly(stack)

    def has_caught_up(self, stack: Stack) -> bool:
        """Tell whether the stack has had a whole, successful update against what it reads now."""
        return not (self.may_be_halfway(stack) or self.edges.behind(stack))

    def is_updating(self, stack: Stack) -> bool:
        """Tell whether an update is running. A bucket shows no lock, so there a late write counts."""
        locks = read_locks(stack)
        if locks is None and not is_cloud(stack):
            return self.inventory.has_unrecorded_write(stack)
        return bool(locks) or self.inventory.history(stack).is_running()

    def why_pending(self, stack: Stack) -> list[str]:
        """Empty for a stack that is up to date, or was destroyed on purpose."""
        summary = self.inventory.summary(stack)
        last = self.inventory.history(stack).last_change() if summary.exists else None
        if stack.removed:
            return [IS_REMOVED]
        if summary.moved_in:
            return [f"a move from {some(sorted(set(summary.moved_in.values())))} is unfinished"]
        if last is None:
            return ["never applied"]
        if self.was_destroyed(stack) and not summary.resources:
            return []
        if last.result == "in-progress":
            return [f"its last {last.kind} is still running"]
        if last.cut_short:
            return [_CUT_SHORT]
        if last.unsettled:
            return ["the settled gate refused its last update"]
        if summary.unfinished:
            return ["an update is running, or was cut short: see `doctor`"]
        if self.inventory.has_unrecorded_write(stack):
            return ["an update was cut short, or its state was edited"]
        lack = standing(self.pipeline.config, self.inventory, stack).lack
        unproven = [f"it {lack}"] if lack else []
        if last.is_mid_cutover:
            return [f"its cutover is unfinished, with {last.cutover} still to be deleted", *unproven]
        if not last.succeeded:
            return [f"its last {last.kind} failed"]
        if summary.old_copies:
            return [f"a replace has still to delete the old {some(summary.old_copies)}"]
        changed = self.files.files_changed(stack)
        reasons = {
            True: ["its files changed since its last apply"],
            False: [],
            None: ["no whole apply of its files is on record"],
        }[changed]
        reasons += unproven or ([_CUT_SHORT] if last.unchecked else [])
        if self.inventory.history(stack).refresh_since_apply():
            reasons.append("a refresh found changes since its last apply")
        behind = self.edges.behind(stack)
        reasons += [f"behind {some(behind)}"] if behind else []
        # A killed update leaves no history there, and a targeted one writes over the only sign of it.
        if last.targeted and not (reasons or is_cloud(stack)):
            return [f"its last {last.kind} had --target"]
        if not reasons and self.inventory.was_refreshed_blindly(stack):
            return ["a refresh may have hidden an update that was cut short"]
        return reasons
