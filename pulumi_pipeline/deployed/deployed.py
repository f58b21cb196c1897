"""What one command knows of the backend and the history, and whether a stack is pending."""

from collections.abc import Collection, Iterable

from pulumi_pipeline.deployed.applied_files import AppliedFiles
from pulumi_pipeline.deployed.edges import DeployedEdges
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.workspace.backend_steps import with_named, with_unnamed
from pulumi_pipeline.workspace.pipeline import Pipeline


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
        if edited.isdisjoint(steps) or edited.issuperset(steps):
            return []
        readers = self.edges.readers_among(steps)
        return [(producer, consumer) for producer in steps for consumer in readers.get(producer, ())]

    def was_destroyed(self, stack: Stack) -> bool:
        last = self.inventory.history(stack).last_change()
        return last is not None and last.kind == "destroy" and not last.targeted

    def was_left_halfway(self, step: str, consumers: Iterable[str]) -> bool:
        """Whether an earlier run may have changed its outputs, and not got as far as these consumers."""
        stack = self.pipeline.stacks.get(step)
        last = self.inventory.history(stack).last_change() if stack else None
        has_failed = last is not None and not last.succeeded
        return has_failed or any(map(self.edges.behind, self.pipeline.stacks_among(consumers)))

    def why_pending(self, stack: Stack) -> list[str]:
        """Empty for a stack that is up to date, or was destroyed on purpose."""
        summary = self.inventory.summary(stack)
        last = self.inventory.history(stack).last_change() if summary.exists else None
        if last is None:
            return ["never applied"]
        if self.was_destroyed(stack):
            return []
        if last.result == "in-progress":
            return [f"its last {last.kind} is still running"]
        if last.cut_short:
            return ["its last deploy stopped before its check or its hook had ended"]
        if last.unsettled:
            return ["the settled gate refused its last update"]
        if last.is_mid_cutover:
            return [f"its cutover is unfinished, with {last.cutover} still to be deleted"]
        if not last.succeeded:
            return [f"its last {last.kind} failed"]
        if summary.unfinished:
            return ["an update was cut short"]
        changed = self.files.files_changed(stack)
        reasons = {
            True: ["its files changed since its last apply"],
            False: [],
            None: ["no whole apply of its files is on record"],
        }[changed]
        if self.inventory.history(stack).refresh_since_apply():
            reasons.append("a refresh found changes since its last apply")
        behind = self.edges.behind(stack)
        return [*reasons, f"behind {some(behind)}"] if behind else reasons
