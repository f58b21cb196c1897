"""The relay's resource monitor: it changes what a StackReference gets, and records what the program asks."""

from collections.abc import Callable
from typing import Any

from pulumi.runtime.proto import resource_pb2

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.plan import OutputPatch
from pulumi_pipeline.model.report import STACK_TYPE
from pulumi_pipeline.model.values import UNKNOWN, from_wire, has_secret, has_unknown, to_wire
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE, EngineStep
from pulumi_pipeline.pulumi_cli.operations.recording import Recording, Registration, local_name_of
from pulumi_pipeline.pulumi_cli.relay.proxy import Forward, Interceptor
from pulumi_pipeline.pulumi_cli.relay.structs import from_struct

SERVICE = "/pulumirpc.ResourceMonitor"
Answers = Callable[[str], OutputPatch | None]


class Monitor:
    """Intercepts a program's calls. `answer` gives the patch for the outputs of each stack that it reads."""

    def __init__(self, answer: Answers = lambda name: None, runtime: str = "") -> None:
        self._answer = answer
        self._runtime = runtime
        self.registrations: dict[str, Registration] = {}
        # The stack's outputs, secrets included, which events would mask.
        self.outputs: dict[str, Any] | None = None
        self.error: PipelineError | None = None
        self._refreshed: set[tuple[str, str]] = set()
        self._asked_before_answer: dict[str, int] = {}

    def recording(self, update_plan: bytes | None) -> Recording:
        """Return all that was recorded, once the preview has ended."""
        return Recording(
            self.registrations,
            self.outputs or {},
            update_plan,
            refreshed=frozenset(self._refreshed),
            asked_before_answer=self._asked_before_answer,
        )

    def hear(self, step: EngineStep) -> None:
        """Take note of a step that Pulumi's event log says has begun."""
        if step.op == "refresh" and step.old:
            self._refreshed.add((step.old.urn, step.old.id))

    def host_interceptors(self) -> dict[str, Interceptor]:
        """Return, by method name, what intercepts Pulumi's calls to the language host, other than `Run`."""
        return {}

    def interceptors(self) -> dict[str, Interceptor]:
        """Return, by full method name, what intercepts the program's calls to the resource monitor."""
        return {
            f"{SERVICE}/ReadResource": self._read,
            f"{SERVICE}/RegisterResource": self._register,
            f"{SERVICE}/RegisterResourceOutputs": self._register_outputs,
        }

    def run(self, engine: str, start_program: Callable[[], bytes]) -> bytes:
        """Run the program, and return the answer to `Run`. `engine` is the address of Pulumi's monitor."""
        return start_program()

    def send_registration(self, request: Any, key: str, forward: Forward) -> bytes:
        """Pass a recorded registration on to Pulumi. A subclass may change, delay or reject it."""
        return forward(request.SerializeToString())

    def check_outputs(self, request: Any, outputs: dict[str, Any]) -> None:
        """Let a subclass reject the stack's outputs before Pulumi gets them."""

    def _read(self, sent: bytes, forward: Forward) -> bytes:
        """Pass on a read. For a StackReference, apply the patch that `answer` gives to its outputs."""
        request = resource_pb2.ReadResourceRequest.FromString(sent)
        name = request.id
        try:
            answer = self._answer(name) if request.type == REFERENCE_TYPE and name != UNKNOWN else None
        except PipelineError as error:
            self.error, answer = error, None
        if answer is None:
            return forward(sent)
        if answer.new_stack:
            # With an unknown id the engine registers the reference, but doesn't look the stack up.
            request.id = UNKNOWN
            request.properties["name"] = name
        response = resource_pb2.ReadResourceResponse.FromString(forward(request.SerializeToString()))
        outputs = answer.apply(from_wire(from_struct(response.properties)).get("outputs") or {})
        if self._runtime in ("go", "yaml"):
            # Go's SDK, which YAML's `fn::stackReference` uses too, reads an unknown output as a known nil,
            # and in a preview a missing one as unknown. YAML's other form does so only beside an unknown.
            known = {key: value for key, value in outputs.items() if not has_unknown(to_wire(value))}
            needs_marker = self._runtime == "yaml" and len(known) < len(outputs)
            outputs = known | {UNKNOWN: UNKNOWN} if needs_marker else known
        secret_names = sorted(key for key, value in outputs.items() if has_secret(value))
        response.properties.Clear()
        response.properties.update(
            {"name": name, "outputs": to_wire(outputs), "secretOutputNames": secret_names}
        )
        return response.SerializeToString()

    def _register(self, sent: bytes, forward: Forward) -> bytes:
        """Record a resource's inputs and options, and pass it on through `send_registration`."""
        request = resource_pb2.RegisterResourceRequest.FromString(sent)
        key = local_name_of(request.type, request.name, request.parent)
        options = {
            "aliases": {*request.aliasURNs, *(each.SerializeToString() for each in request.aliases)},
            "import": request.importId,
            "deleteBeforeReplace": request.deleteBeforeReplace,
            "retainOnDelete": request.retainOnDelete,
        }
        self.registrations[key] = Registration(from_wire(from_struct(request.object)), options)
        reply = self.send_registration(request, key, forward)
        self._asked_before_answer[key] = len(self.registrations)
        return reply

    def _register_outputs(self, sent: bytes, forward: Forward) -> bytes:
        """Pass on a resource's outputs, and record and check them first if they are the stack's."""
        request = resource_pb2.RegisterResourceOutputsRequest.FromString(sent)
        if request.urn.split("::")[2:3] != [STACK_TYPE]:
            return forward(sent)
        self.outputs = from_wire(from_struct(request.outputs))
        self.check_outputs(request, self.outputs)
        return forward(sent)
