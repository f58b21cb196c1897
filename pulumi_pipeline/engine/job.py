"""One step's progress through a run."""

import traceback
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from pulumi_pipeline.extensions.python_step import Definition
from pulumi_pipeline.model.errors import PipelineError, StepFailed, StepStopped
from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Cause, GateResult, ResourceChange, Status, StepReport
from pulumi_pipeline.model.values import Values
from pulumi_pipeline.stacks.backend import backend_identity
from pulumi_pipeline.stacks.operations import Workplace
from pulumi_pipeline.steps.pulumi_step import PulumiStep

NO_VALUE: Any = object()


@dataclass(eq=False, slots=True)
class Job:
    """Exactly one of `pulumi` and `python` is set. One thread at a time changes a job."""

    id: str
    place: Workplace
    pulumi: PulumiStep | None = None
    python: Definition | None = None
    # Only `--downstream` brought it in. It is `dormant` until a producer gives it cause to run.
    conditional: bool = False
    dormant: bool = False

    # Nothing more will be learnt of it before the apply.
    planned: bool = False
    plan: Plan | None = None
    # The producers' planned outputs that the plan was made against.
    basis: dict[str, OutputPatch] = field(default_factory=dict)
    # Each stack that the plan read, by the name that the program gave, with its deployed outputs.
    reads: Mapping[str, Values] = field(default_factory=dict)
    because: tuple[Cause, ...] = ()
    digests: Digests | None = None
    is_new: bool = False

    # What the apply did, even if it then failed.
    done: Plan | None = None
    unplanned: tuple[ResourceChange, ...] = ()
    value: Any = NO_VALUE

    status: Status | None = None
    reason: str | None = None
    error: str | None = None
    # A hold keeps it, or something that it waits for, out of the run. The rest goes on.
    set_aside: bool = False
    gates: dict[str, GateResult] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    started: float | None = None

    @property
    def refused(self) -> bool:
        return any(gate.verdict == "refused" for gate in self.gates.values())

    @property
    def is_active(self) -> bool:
        """Whether it would be acted on, as things stand."""
        return not (self.dormant or self.set_aside or self.status == "skipped")

    def end(self, status: Status, reason: str | None = None) -> None:
        self.status, self.reason = status, reason and redact(reason)

    def fail(self, error: PipelineError) -> None:
        if isinstance(error, StepStopped):
            self.end("cancelled", str(error))
        else:
            self.end("failed")
            self.error = redact(str(error))

    def mishap(self, error: Exception) -> StepFailed:
        """What nobody foresaw fails one step. It must not cost the report of what the others did."""
        if isinstance(error, OSError):
            return StepFailed(str(error))
        with suppress(OSError), self.place.log.open("a", encoding="utf-8", errors="replace") as log:
            log.writelines(traceback.format_exception(error))
        return StepFailed(
            f"Internal error: {type(error).__name__}: {error}", "Please report it, with the log."
        )

    def report(self, needs: Iterable[str] = ()) -> StepReport:
        plan = self.done or self.plan or Plan()
        return StepReport(
            id=self.id,
            scope=scope_of(self.id),
            stack=stack_of(self.id),
            needs=tuple(sorted(needs)),
            status=self.status or "ok",
            started=self.started,
            seconds=round(self.place.clock.elapsed, 3),
            error=self.error,
            changes=dict(Counter(change.op for change in plan.resources)),
            resources=plan.resources,
            outputs=plan.output_changes,
            gates=tuple(self.gates.values()),
            applied=self.done is not None,
            previewed=self.plan is not None,
            new_stack_in=backend_identity(self.pulumi.stack) if self.pulumi and self.is_new else None,
            reason=self.reason,
            because=self.because,
            unplanned=self.unplanned,
            drift=plan.drift,
            notes=tuple(map(redact, self.notes)),
            log=str(self.place.log) if self.place.log.exists() else None,
        )
