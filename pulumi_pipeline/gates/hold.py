"""`hold`: leave alone a step that someone else is working on."""

from collections.abc import Iterator

from pulumi_pipeline.gates.verdicts import Objection, warning
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.repository.holds import Hold, Person


def objections(step: str, hold: Hold | PipelineError | None, me: Person) -> Iterator[Objection]:
    held = f"{step} is {str(hold).rstrip('.')}."
    if isinstance(hold, PipelineError):
        yield Objection(
            f"Origin's holds can't be read ({hold.message.rstrip('.')}). Someone may be working on this "
            "step. Try again when origin answers, or pass: --allow hold"
        )
    elif hold and hold.who.is_same(me):
        yield warning(f"{held} That is you. When you are done, run: {command('release', [step])}")
    elif hold:
        yield Objection(
            f"{held} A change now could undo their work. Ask them to run: {command('release', [step])}"
        )
