"""Binds a `destroy --run-program` to its plan.

Pulumi starts the program after it has locked the stack and before any delete. So that is when the state is
compared with the one that was planned from.
"""

from collections.abc import Callable

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.pulumi_cli.operations.recording import Stop
from pulumi_pipeline.pulumi_cli.program.required_plugins import METHODS
from pulumi_pipeline.pulumi_cli.relay.binding import BAILED
from pulumi_pipeline.pulumi_cli.relay.monitor import Monitor
from pulumi_pipeline.pulumi_cli.relay.proxy import Interceptor


class DestroyBinding(Monitor):
    """Stops a destroy before any delete, if `find_unplanned` finds something that the plan lacks.

    Without `runs_program` it answers for an empty program, and Pulumi destroys from the state alone.
    """

    def __init__(self, find_unplanned: Callable[[], Stop | None], *, runs_program: bool) -> None:
        super().__init__()
        self._find_unplanned = find_unplanned
        self._runs_program = runs_program
        self.stopped_for: Stop | None = None

    def host_interceptors(self) -> dict[str, Interceptor]:
        """Say that an empty program needs no plugins, so that its packages needn't be installed."""
        return {} if self._runs_program else dict.fromkeys(METHODS, lambda sent, forward: b"")

    def run(self, engine: str, start_program: Callable[[], bytes]) -> bytes:
        try:
            self.stopped_for = self._find_unplanned()
        except PipelineError as error:
            self.error = error
        if self.stopped_for or self.error:
            return BAILED
        return start_program() if self._runs_program else b""
