"""The interface by which the engine says what is happening. Any method may be called from any thread."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from msgspec import Struct

from pulumi_pipeline.model.report import GateResult, Report, StepReport
from pulumi_pipeline.model.wording import count

# The phase between any two others. It is too short to be worth a line of a log.
CHECKING = "checking"
# The outcome for a resource that an apply left as it was. It is news only if the plan had a change for it.
UNCHANGED = "found no change in"


class ResourceEnded(Struct, frozen=True):
    urn: str
    name: str
    # Such as "created", or "failed to create".
    outcome: str
    seconds: float
    error: str | None = None
    # It is the copy that a replace does away with.
    is_old_copy: bool = False


class Listener:
    """The base of all listeners. By itself it shows nothing, and answers no to every question."""

    # Whether a person is there to answer.
    attended = False

    def phase(self, step: str, phase: str | None, elapsed: Callable[[], float]) -> None:
        """Called when a step begins a phase, such as "previewing", and with None when it stops work."""

    def working_on(self, step: str, resource: str) -> None:
        """Called with the resource operation that is in progress, and with "" when there is none."""

    def resource_ended(self, step: str, resource: ResourceEnded) -> None:
        """Called when an apply has finished or failed one resource."""

    def still_running(self, waiting: Mapping[str, Collection[str]]) -> None:
        """Called several times a second, with each step that hasn't started and those that it waits for."""

    def say(self, step: str, text: str) -> None:
        """Called with text that a step printed."""

    def step_ended(self, step: StepReport) -> None:
        """Called when a step's apply has ended in any way, or its plan has failed."""

    def refused_early(self, gate: GateResult) -> None:
        """Called when a gate refuses the run before planning.

        It still plans, to report all refusals together.
        """

    def stopping(self) -> None:
        """Called when an interrupt has arrived, and running steps have been asked to stop."""

    def planned(self, plan: Report) -> None:
        """Called with the plan that is about to be applied."""

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Draw nothing inside this context, where a question is open or a step has the terminal."""
        yield

    def confirm(self, question: str, answers: tuple[str, ...]) -> bool:
        """Ask the person a question, and return whether they typed one of the answers."""
        return False

    def confirm_plan(self, plan: Report) -> bool:
        """Ask the person whether to apply the plan that they were just shown."""
        return self.confirm(*question_about(plan))


def _steps_to_run(plan: Report) -> list[StepReport]:
    return [step for step in plan.steps if step.status in ("ok", "deferred")]


def steps_that_may_change(plan: Report) -> list[StepReport]:
    """Return the steps that the plan changes, or whose changes it can't show."""
    return [
        step for step in _steps_to_run(plan) if step.has_changes or step.new_stack_in or not step.previewed
    ]


def question_about(plan: Report) -> tuple[str, tuple[str, ...]]:
    """Return the question to ask before applying a plan, and the answers that mean yes."""
    steps = (plan.action != "destroy" and steps_that_may_change(plan)) or _steps_to_run(plan)
    what = steps[0].id if len(steps) == 1 else count(len(steps), "step")
    sandboxes = ",".join(sorted({step.sandbox for step in steps if step.sandbox}))
    what += f" in the sandbox {sandboxes}" if sandboxes else ""
    if plan.action != "destroy":
        return f"{plan.action.capitalize()} {what}?", ("y", "yes")
    name = sandboxes or (steps[0].id if len(steps) == 1 else ",".join(sorted({step.stack for step in steps})))
    return f"This destroys {what}. To go on, type {name}:", (name,)
