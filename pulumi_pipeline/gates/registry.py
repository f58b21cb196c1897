"""Lists every gate, asks them, and turns their objections into verdicts."""

from collections.abc import Collection, Iterable, Iterator

from msgspec.structs import replace

from pulumi_pipeline.cutover.gate import OutputInUse
from pulumi_pipeline.gates.approved import Approved
from pulumi_pipeline.gates.bound import Bound
from pulumi_pipeline.gates.checkout import Checkout
from pulumi_pipeline.gates.destructive import Destructive
from pulumi_pipeline.gates.gate import Gate, Moment, Objection, Subject
from pulumi_pipeline.gates.hold import Held
from pulumi_pipeline.gates.inputs import Inputs
from pulumi_pipeline.gates.lost_creates import LostCreates
from pulumi_pipeline.gates.new_stack import NewStack
from pulumi_pipeline.gates.no_changes import NoChanges
from pulumi_pipeline.gates.origin import Origin
from pulumi_pipeline.gates.ownership import Ownership
from pulumi_pipeline.gates.policy import Policy
from pulumi_pipeline.gates.promotion import Promotion
from pulumi_pipeline.gates.rollback import Rollback
from pulumi_pipeline.gates.settled import Settled
from pulumi_pipeline.gates.team import Team
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import GateResult, Verdict
from pulumi_pipeline.moves.gate import Moves
from pulumi_pipeline.revert.gate import Reverts
from pulumi_pipeline.rollout.gate import Verified
from pulumi_pipeline.sandboxes.gate import Sandbox
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Result, Snapshot, StepRun

GATES: tuple[type[Gate], ...] = (
    Origin,
    Checkout,
    Ownership,
    Sandbox,
    Reverts,
    Held,
    Inputs,
    Rollback,
    Promotion,
    Approved,
    NoChanges,
    NewStack,
    Moves,
    Destructive,
    Policy,
    Bound,
    LostCreates,
    OutputInUse,
    Settled,
    Verified,
)
# These guard a stack that others rely on, which a sandbox's copy is not.
_NOT_FOR_COPIES = (Checkout, Held, Rollback, Promotion, NewStack, Moves)
# These ask where a deploy's files come from. A revert's are in a commit that the stack has applied before.
_NOT_FOR_REVERTS = (Checkout, Rollback, Promotion)
# A stack under `removed` meets the gates of a destroy, and these.
_ALSO_FOR_REMOVALS = (Approved, NoChanges)
WAIVABLE = tuple(gate.name for gate in GATES if gate.waivable)
NOT_WAIVABLE = tuple(gate.name for gate in GATES if not gate.waivable)


class Gates:
    """The gates that apply to one run, the team's own included."""

    def __init__(self, context: RunContext) -> None:
        self._allow, self._stacks = context.request.allow, context.pipeline.stacks
        self._waived, self._is_removed = context.waived, context.pipeline.is_removed
        gates = [gate for gate in GATES if not (context.request.in_sandbox and gate in _NOT_FOR_COPIES)]
        gates = [gate for gate in gates if not (context.request.revert and gate in _NOT_FOR_REVERTS)]
        self._gates = [gate(context) for gate in gates if context.request.action in gate.actions]
        if context.request.action in Team.actions:
            self._gates += (Team(context, each) for each in context.pipeline.extensions.gates)

    def ask_of_run(self, run: Snapshot) -> tuple[GateResult, ...]:
        """Return the verdicts of the gates that judge the run as a whole."""
        steps = tuple(step for step in run.steps.values() if step.is_active)
        return tuple(verdict for verdict, _ in self._verdicts(Subject("run", steps, run))) if steps else ()

    def ask(self, step: StepRun, run: Snapshot, result: Result, *moments: Moment) -> Result:
        """Ask the gates about a step at these moments, and return its result with their verdicts added.

        A refusal makes the step "refused", or "held" if it stops this step alone. A step that has failed or
        was cancelled keeps that state.
        """
        found = [each for moment in moments for each in self._verdicts(Subject(moment, (step,), run))]
        result = replace(result, gates=tuple(verdict for verdict, _ in found))
        refusals = [alone for verdict, alone in found if verdict.verdict == "refused"]
        if not refusals or result.state in ("failed", "cancelled"):
            return result
        return replace(result, state="held" if all(refusals) else "refused", reason=None)

    def notes(self) -> list[str]:
        return [note for gate in self._gates for note in gate.notes()]

    def _verdicts(self, about: Subject) -> Iterator[tuple[GateResult, bool]]:
        """Yield each gate's verdict, with whether its refusal would stop this step alone.

        Each waiver that is used is also noted in the run's context, for the stack's history.
        """
        of_stacks = replace(about, steps=tuple(step for step in about.steps if step.id in self._stacks))
        for gate in self._gates:
            subject = of_stacks if gate.only_stacks else about
            if "destroy" not in gate.actions and not isinstance(gate, _ALSO_FOR_REMOVALS):
                subject = replace(
                    subject, steps=tuple(s for s in subject.steps if not self._is_removed(s.id))
                )
            if (
                subject.steps
                and subject.moment in gate.moments
                and (found := gate.check(subject)) is not None
            ):
                objections, allow = list(found), self._allow if gate.waivable else ()
                verdict = judge(gate.name, objections, allow, only_warn=gate.only_warns(subject))
                for step in subject.steps if verdict.verdict == "waived" else ():
                    self._waived.setdefault(step.id, set()).add(gate.name)
                yield verdict, any(objection.stops_step_alone for objection in objections)


def judge(
    name: str, objections: Iterable[Objection], allow: Collection[str] = (), *, only_warn: bool = False
) -> GateResult:
    """Turn one gate's objections into its verdict, with the reasons masked and the refusals first."""
    found = sorted(objections, key=lambda objection: not objection.refuses)
    refusals = [objection for objection in found if objection.refuses and not only_warn]
    verdict: Verdict = "warned" if found else "passed"
    if refusals:
        waived = name in allow and all(objection.waivable for objection in refusals)
        verdict = "waived" if waived else "refused"
    return GateResult(name, verdict, tuple(redact(objection.reason) for objection in found))
