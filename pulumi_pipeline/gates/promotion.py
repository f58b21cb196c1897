"""`promotion`: apply only a program that the stack before this one has applied."""

from collections.abc import Iterator

from pulumi_pipeline.gates.verdicts import Objection, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.wording import command


def objections(
    step: str, first: str, applied: bool | PipelineError | None, protected: bool
) -> Iterator[Objection]:
    """`applied` is None when the scope has no such stack."""
    if applied is None:
        yield warning(f"There is no {first} to go first, so nothing has tried this program before {step}.")
    elif isinstance(applied, PipelineError):
        yield cannot_check(f"Whether {first} has applied this program can't be told: {applied}", protected)
    elif not applied:
        yield Objection(
            f"{first} has never successfully applied this program. A preview doesn't prove that an apply "
            f"works, and {step} would be the first to try. Run: {command('deploy', [first])}"
        )
