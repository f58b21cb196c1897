"""How the engine tells what is happening. Any method may be called from any thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pulumi_pipeline.model.report import GateResult, Report, StepReport
from pulumi_pipeline.model.wording import count


class Listener:
    """This one hears everything and shows nothing, and has nobody to ask."""

    # Whether a person is there to answer.
    attended = False

    def phase(self, step: str, phase: str | None, elapsed: Callable[[], float]) -> None:
        """A step began a phase, such as "previewing"; or, with None, is no longer at work."""

    def working_on(self, step: str, resource: str) -> None:
        """The operation in progress. Empty when there is none."""

    def say(self, step: str, text: str) -> None:
        """Something that a step printed."""

    def step_ended(self, step: StepReport) -> None:
        """An apply ended, well or not."""

    def refused_early(self, gate: GateResult) -> None:
        """The run will be refused. It still plans, so that all refusals are reported together."""

    def stopping(self) -> None:
        """An interrupt arrived, and running steps have been asked to stop."""

    def planned(self, plan: Report) -> None:
        """What is about to be applied."""

    @contextmanager
    def paused(self) -> Iterator[None]:
        """While a question is open, or a step has the terminal."""
        yield

    def confirm(self, question: str, answers: tuple[str, ...]) -> bool:
        """Whether the person types one of the answers."""
        return False

    def confirm_plan(self, plan: Report) -> bool:
        """Whether the person agrees to the plan that they were just shown."""
        steps = [step for step in plan.steps if step.status in ("ok", "deferred")]
        what = steps[0].id if len(steps) == 1 else count(len(steps), "step")
        if plan.action != "destroy":
            return self.confirm(f"{plan.action.capitalize()} {what}?", ("y", "yes"))
        name = steps[0].id if len(steps) == 1 else ",".join(sorted({step.stack for step in steps}))
        return self.confirm(f"This destroys {what}. To go on, type {name}:", (name,))
