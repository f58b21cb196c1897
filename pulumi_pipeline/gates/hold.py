"""`hold`: leave alone a step that someone else is working on."""

from collections.abc import Iterable

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.repository.git import NETWORK_TIMEOUT
from pulumi_pipeline.repository.holding import holds_on
from pulumi_pipeline.repository.holds import Hold, Person, current_person
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.system.background import in_background

# A diff only mentions holds, so it doesn't wait long for them.
_MENTION_TIMEOUT = 5.0


class Held(Gate):
    name = "hold"
    actions = ("diff", *MUTATIONS)
    moments = ("admission", "plan", "apply")

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._is_diff = self.request.action == "diff"
        # Origin is asked while the previews run.
        self._holds = in_background(self._read_all)

    def _read_all(self) -> dict[str, Hold] | PipelineError:
        timeout = NETWORK_TIMEOUT if self.request.mutates else _MENTION_TIMEOUT
        try:
            return holds_on(self.pipeline.git, self.pipeline.index.steps, timeout)
        except Exception as error:
            return error if isinstance(error, PipelineError) else PipelineError(str(error))

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        if self._is_diff != (subject.moment == "plan"):
            return None
        step, git, holds = subject.step.id, self.pipeline.git, self._holds.result()
        # An origin that didn't answer, with the gate waived, would only cost each step its time limit.
        if subject.moment == "apply" and not (
            isinstance(holds, PipelineError) and "hold" in self.request.allow
        ):
            holds = attempt(lambda: holds_on(git, [step]))
        hold = holds if isinstance(holds, PipelineError) else holds.get(step)
        if isinstance(hold, Hold) and git:
            return [_objection(step, hold, current_person(git))]
        if self._is_diff:
            return None
        if isinstance(hold, PipelineError):
            advice = (
                "Someone may be working on this step. Try again when origin answers, or pass: --allow hold"
            )
            return [Objection(f"{_unread(hold)} {advice}")]
        return []

    def notes(self) -> Iterable[str]:
        holds = self._holds.result()
        return [_unread(holds)] if self._is_diff and isinstance(holds, PipelineError) else []


def _unread(error: PipelineError) -> str:
    return f"Origin's holds can't be read ({error.message.rstrip('.')})."


def _objection(step: str, hold: Hold, me: Person) -> Objection:
    held, release = f"{step} is {str(hold).rstrip('.')}.", command("release", [step])
    if hold.who.is_same(me):
        return warning(f"{held} That is you. When you are done, run: {release}")
    return Objection(
        f"{held} A change now could undo their work. Ask them to run: {release}", stops_step_alone=True
    )
