"""The `hold` gate refuses a step that someone else has put a hold on, or that a revert has taken back."""

from collections.abc import Iterable

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.repository.git import NETWORK_TIMEOUT
from pulumi_pipeline.repository.holding import holds_on, lift_ended
from pulumi_pipeline.repository.holds import Hold, Person, current_person
from pulumi_pipeline.revert.holds import has_ended, has_held_files
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.system.background import in_background
from pulumi_pipeline.system.debug_log import ignoring

# A diff only mentions holds, so it doesn't wait long for them.
_MENTION_TIMEOUT = 5.0


class Held(Gate):
    name = "hold"
    actions = ("diff", *MUTATIONS)
    moments = ("admission", "plan", "apply", "applied")

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._is_diff = self.request.action == "diff"
        self._timeout = NETWORK_TIMEOUT if self.request.mutates else _MENTION_TIMEOUT
        # The holds of reverts that were found to have ended.
        self._ended: dict[str, Hold] = {}
        # Origin is asked while the previews run.
        self._holds = in_background(self._read_all)

    def _read_all(self) -> dict[str, Hold] | PipelineError:
        """Read the holds of all steps from origin, and return any error as a value."""
        try:
            return holds_on(self.pipeline.git, self.pipeline.index.steps, self._timeout)
        except Exception as error:
            return error if isinstance(error, PipelineError) else PipelineError(str(error))

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        if subject.moment == "applied":
            self._delete_ended_hold(subject.step.id)
            return None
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
            me = current_person(git)
            return self._revert_objections(hold, me) if hold.until_changed else [_objection(step, hold, me)]
        if self._is_diff:
            return None
        if isinstance(hold, PipelineError):
            advice = (
                "Someone may be working on this step. Try again when origin answers, or pass: --allow hold"
            )
            return [Objection(f"{_describe_unreadable(hold)} {advice}")]
        return []

    def _revert_objections(self, hold: Hold, me: Person) -> list[Objection]:
        """Return the objections to a step that a revert has put a hold on.

        Anyone may revert further. Nobody may deploy the reverted files: not even whoever reverted, or a job
        for the old commit that is run again after the hold has ended.
        """
        if self.request.revert:
            return []
        step, deployed = hold.step, self.context.deployed
        held = f"{step} is {hold}."
        with self.lock:
            if self.request.action in ("diff", "deploy") and has_held_files(deployed, hold):
                reason = (
                    f"{held} This checkout has the files that were reverted, and would put them back. Deploy "
                    f"a commit that reverts or fixes them, or run: {command('release', [step], '--force')}"
                )
                return [Objection(reason, stops_step_alone=True)]
            if self._ended.get(step) == hold or has_ended(deployed, hold, self._timeout):
                self._ended[step] = hold
                return []
        if hold.who.is_same(me) and not me.ci:
            return [warning(f"{held} That is you.")]
        release = command("release", [step], "--force")
        return [Objection(f"{held} Merge a revert or a fix, or run: {release}", stops_step_alone=True)]

    def _delete_ended_hold(self, step: str) -> None:
        """Delete a revert's ended hold, now that its stack has new files.

        If we may not push, the hold stays on origin, and later runs ignore it.
        """
        if self.request.action == "deploy" and self.pipeline.git and step in self._ended:
            with self.lock, ignoring(PipelineError, doing="deleting a hold that has ended"):
                lift_ended(self.pipeline.git, self._ended.pop(step))

    def notes(self) -> Iterable[str]:
        holds = self._holds.result()
        return [_describe_unreadable(holds)] if self._is_diff and isinstance(holds, PipelineError) else []


def _describe_unreadable(error: PipelineError) -> str:
    return f"Origin's holds can't be read ({error.message.rstrip('.')})."


def _objection(step: str, hold: Hold, me: Person) -> Objection:
    """Refuse a step that someone else holds, and only warn the holder."""
    held, release = f"{step} is {str(hold).rstrip('.')}.", command("release", [step])
    if hold.who.is_same(me):
        return warning(f"{held} That is you. When you are done, run: {release}")
    return Objection(
        f"{held} A change now could undo their work. Ask them to run: {release}", stops_step_alone=True
    )
