"""`ownership`: mutate only the stacks that this repository has taken on."""

from collections.abc import Iterator, Sequence

from pulumi_pipeline.estate.config import CONFIG_FILE
from pulumi_pipeline.gates.verdicts import Objection
from pulumi_pipeline.model.ids import matches_any


def objections(step: str, owned: Sequence[str]) -> Iterator[Objection]:
    if not matches_any(owned, step):
        yield Objection(
            f"{step} is not in owned_stacks. Another repository may manage it, and each would delete the "
            f"other's resources. Change it from there, or add it to owned_stacks in {CONFIG_FILE}."
        )
