"""Reports what Pulumi Cloud keeps from us: stacks that the user may not see, and values in ESC."""

from collections.abc import Iterable, Iterator

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.workspace.discovery.stack_file import read_stack_file
from pulumi_pipeline.workspace.pipeline import Pipeline
from pulumi_pipeline.workspace.source import read_source_edges

_MOST_STEPS_NAMED = 8


def unseen_consumers(
    pipeline: Pipeline, inventory: Inventory, producer: str, among: Iterable[Stack]
) -> list[str]:
    """Return the stacks that Pulumi Cloud doesn't show, and whose files say that they may read a producer.

    The service answers alike for a stack that doesn't exist and for one that the user may not see.
    """
    absent = [
        stack
        for stack in among
        if stack.id != producer and is_cloud(stack) and (found := inventory.known(stack)) and not found.exists
    ]
    if not absent:
        return []
    edges, loose_ends = read_source_edges(pipeline.estate, absent)
    may_read = {edge.consumer for edge in (*edges, *pipeline.declared) if edge.producer == producer}
    may_read |= {end.consumer for end in loose_ends if end.kind == "unresolved"}
    return sorted(stack.id for stack in absent if stack.id in may_read)


def unseen_environments(
    pipeline: Pipeline, inventory: Inventory, up_to_date: Iterable[Stack]
) -> Iterator[str]:
    """Yield a note that names the stacks with config from ESC, whose changes `--pending` can't see.

    We don't open an environment, because that would issue its credentials.
    """

    def uses_esc(stack: Stack) -> bool:
        last = inventory.history(stack).last_change()
        if last is None or last.kind != "update":
            return False
        # Only newer releases record it, and only history shows it where the service keeps the config.
        return bool(last.environments or read_stack_file(pipeline.estate, stack).get("environment"))

    if steps := sorted(stack.id for stack in up_to_date if is_cloud(stack) and uses_esc(stack)):
        diff = command("diff", steps) if len(steps) <= _MOST_STEPS_NAMED else command("diff", (), "--all")
        yield (
            f"--pending can't see a change in ESC, which gives config to {some(steps, _MOST_STEPS_NAMED)}. "
            f"To look for one, run: {diff}"
        )
