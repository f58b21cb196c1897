"""What `tasks.py` adds to the estate: Python steps, gates and hooks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from pulumi_pipeline.extensions.inputs import Published
from pulumi_pipeline.extensions.python_step import Outputs, Step
from pulumi_pipeline.extensions.team_gate import TeamGate
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.report import Report


class Extensions(Struct, frozen=True, kw_only=True):
    scopes_dir: str | None = None
    steps: Sequence[Step[Any]] = ()
    gates: Sequence[TeamGate] = ()
    on_outputs: Callable[[StepId, Outputs], object] | None = None
    on_destroy: Callable[[StepId], object] | None = None
    before_run: Callable[[str, Sequence[StepId]], object] | None = None
    on_finish: Callable[[Report], object] | None = None
    input_resolvers: Mapping[str, Callable[[str], Published]] = {}
    # The names of the user's own tasks, which no scope's collection may take.
    own_tasks: frozenset[str] = frozenset()
    # The ids of the steps that `tasks.py` holds in variables, whether or not it passed them.
    made_steps: frozenset[str] = frozenset()
    made_gates: frozenset[str] = frozenset()
    # False where no `tasks.py` calls `namespace()`.
    has_tasks: bool = False

    @property
    def has_code(self) -> bool:
        """Whether a run may call any of the user's code."""
        hooks = self.on_outputs, self.on_destroy, self.before_run, self.on_finish
        return any((self.steps, self.gates, self.input_resolvers, *hooks))
