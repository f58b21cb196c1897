"""The base of all gates. A gate says when it is asked, gathers its own facts, and gives objections."""

import threading
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from pulumi_pipeline.model.report import Action
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot, StepRun

# When a gate is asked: about the run as a whole; before a step is planned; about each plan that the step
# gets; just before its apply; and after its apply.
Moment = Literal["run", "admission", "plan", "apply", "applied"]


class Subject(Struct, frozen=True):
    """The steps that a gate is asked about: one step, or at the moment "run" all the run's active steps."""

    moment: Moment
    steps: tuple[StepRun, ...]
    run: Snapshot

    @property
    def step(self) -> StepRun:
        return self.steps[0]


class Objection(Struct, frozen=True):
    """One finding of a gate. Its reason says what was seen, why that is unsafe, and how to fix it."""

    reason: str
    refuses: bool = True
    waivable: bool = True
    # The step and what waits for it are left out, and the rest of the run goes on.
    stops_step_alone: bool = False


def warning(reason: str) -> Objection:
    """Return an objection that is shown, and refuses nothing."""
    return Objection(reason, refuses=False)


def cannot_check(reason: str, protected: bool) -> Objection:
    """Object that a check couldn't be made. That refuses a protected step, and warns for any other."""
    return Objection(reason, refuses=protected)


class Gate:
    """A check that can refuse a run or a step.

    A run whose action is among `actions` makes one instance, and asks it at each of its `moments`. Several
    workers may call it at once.
    """

    name: str
    actions: tuple[Action, ...]
    moments: tuple[Moment, ...]
    waivable = True
    # Whether the gate is asked only about stacks, and never about Python steps.
    only_stacks = False

    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.pipeline = context.pipeline
        self.config = context.pipeline.config
        self.request = context.request
        # A gate takes this lock to gather a fact only once, or for one step at a time.
        self.lock = threading.Lock()

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        """Return the objections. An empty list is a pass.

        `None` gives no verdict, and keeps any earlier one.
        """
        raise NotImplementedError

    def only_warns(self, subject: Subject) -> bool:
        """Tell whether refusals count only as warnings, as they do in a run that changes nothing."""
        return not self.request.mutates

    def notes(self) -> Iterable[str]:
        """Return notes for the run's report. It is called once all plans are judged."""
        return ()

    def is_personal(self, step: StepRun) -> bool:
        """Tell whether a step is one person's own stack: listed in `sandbox_stacks`, and not protected."""
        return self.pipeline.is_personal(step.id)
