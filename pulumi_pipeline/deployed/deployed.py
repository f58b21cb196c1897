"""What one command knows of the backend and the history, and whether a stack is pending."""

from pulumi_pipeline.deployed.applied_files import AppliedFiles
from pulumi_pipeline.deployed.edges import DeployedEdges
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pipeline.pipeline import Pipeline
from pulumi_pipeline.stacks.inventory import Inventory


class Deployed:
    """The backend and the repository's history, as one command sees them. Each is read when asked."""

    def __init__(self, pipeline: Pipeline, outputs: tuple[int, ...] = (1, 2)) -> None:
        self.pipeline = pipeline
        self.inventory = Inventory()
        self.edges = DeployedEdges(pipeline, self.inventory)
        self.files = AppliedFiles(pipeline, self.inventory, outputs)

    def was_destroyed(self, stack: Stack) -> bool:
        last = self.inventory.history(stack).last_change()
        return last is not None and last.kind == "destroy" and not last.targeted

    def why_pending(self, stack: Stack) -> list[str]:
        """Empty for a stack that is up to date, or was destroyed on purpose."""
        summary = self.inventory.summary(stack)
        last = self.inventory.history(stack).last_change() if summary.exists else None
        if last is None:
            return ["never applied"]
        if self.was_destroyed(stack):
            return []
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
        behind = self.edges.behind(stack)
        return reasons + [f"behind {some(behind)}"] * bool(behind)
