"""`output-in-use`: take away nothing that a deployed consumer still needs."""

from collections.abc import Iterable, Iterator
from typing import Literal

from msgspec import Struct

from pulumi_pipeline.gates.verdicts import Objection, cannot_check
from pulumi_pipeline.model.wording import command, some


class Use(Struct, frozen=True):
    """How one deployed consumer stands to what would go."""

    consumer: str
    finding: Literal["reads the stack", "needs the outputs", "has changed", "unknown"]
    outputs: tuple[str, ...] = ()
    problem: str = ""


def objections(step: str, uses: Iterable[Use], protected: bool) -> Iterator[Objection]:
    for use in uses:
        names = some(f"`{name}`" for name in use.outputs)
        two_steps = (
            f"Do it in two steps. Keep the output until you have deployed {use.consumer} without it: "
            f"{command('deploy', [use.consumer], '--exclusive')}"
        )
        if use.finding == "reads the stack":
            yield Objection(
                f"{use.consumer} is deployed and needs {step}, and would be left on resources that are gone. "
                f"Destroy it too: {command('destroy', [step], '--downstream')}"
            )
        elif use.finding == "needs the outputs":
            yield Objection(f"{use.consumer} still uses {names}, and would break without it. {two_steps}")
        elif use.finding == "has changed":
            yield Objection(
                f"{use.consumer} reads {step}, and its files differ from its last apply, so no preview can "
                f"show that what is deployed does without {names}. {two_steps}"
            )
        else:
            yield cannot_check(
                f"Whether {use.consumer} needs {names or step} can't be told: {use.problem}", protected
            )
