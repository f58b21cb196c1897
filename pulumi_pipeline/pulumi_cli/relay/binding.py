"""Binds an `up` to its plan, and delays its deletes when asked to.

While the program runs, `guards.py` keeps Pulumi from any replace or early delete that wasn't planned. Pulumi
makes all other deletes only after the program has ended well. So the binding checks them at that moment, with
`deletes.py`, and prevents them by telling Pulumi that the program bailed.
"""

import logging
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, NoReturn

from pulumi.runtime.proto import language_pb2, resource_pb2

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.generated_names import renamed
from pulumi_pipeline.model.values import Values, from_wire, has_secret
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, local_name
from pulumi_pipeline.pulumi_cli.operations.recording import (
    ApplyConstraints,
    Stop,
    differing,
    local_name_of,
    staying,
    staying_in_packages,
)
from pulumi_pipeline.pulumi_cli.relay.deletes import DeleteCheck
from pulumi_pipeline.pulumi_cli.relay.guards import Guard, Guards, StateChanged
from pulumi_pipeline.pulumi_cli.relay.monitor import SERVICE, Monitor
from pulumi_pipeline.pulumi_cli.relay.proxy import Forward, Interceptor, Rejected
from pulumi_pipeline.pulumi_cli.relay.server import connect
from pulumi_pipeline.pulumi_cli.relay.structs import from_struct
from pulumi_pipeline.pulumi_cli.relay.transform import GuardTransform
from pulumi_pipeline.pulumi_cli.state.export import Resource
from pulumi_pipeline.system.background import in_background
from pulumi_pipeline.system.process import POLL_SECONDS

# How a rejected call's error starts. The program quotes it in its own error.
STOPPED = "Stopped: it was about to"
BAILED = language_pb2.RunResponse(bail=True).SerializeToString()


class Binding(Monitor):
    """Intercepts the program's calls in one `up`, and stops the `up` before it goes beyond its plan.

    Close it when Pulumi has ended, so that no call goes on waiting.
    """

    def __init__(
        self,
        constraints: ApplyConstraints,
        read_state: Callable[[], list[Resource]],
        is_targeted: Callable[[str], bool],
        should_stop: Callable[[], bool],
        *,
        is_copy: bool,
    ) -> None:
        super().__init__()
        self._constraints, self._plan, self._previewed = constraints, constraints.plan, constraints.recording
        self._is_exact, self._is_bound = constraints.strictness == "exact", constraints.strictness != "none"
        # An exact `up` has Pulumi's update plan in place of the guards.
        self._has_guards = constraints.strictness == "deletes"
        self._read_state, self._is_targeted, self._should_stop = read_state, is_targeted, should_stop
        self._is_copy = is_copy
        self._staying = staying(self._plan) if self._is_bound else {}
        self._is_closed = False
        # By local name: the id that Pulumi answered with, or None for what was only read or transformed.
        self._registered: dict[str, str | None] = {}
        self._has_failed_call = False
        self._first_steps: dict[str, EngineStep] = {}
        self._outputs_request: Any = None
        self._decision: bool | None = None
        self.stopped_for: Stop | None = None
        # Whether the program ended well, and Pulumi was kept from deleting.
        self.has_delayed_deletes = False
        # By local name, the guards that have an import id.
        self.guarded: dict[str, Guard] = {}

    def close(self) -> None:
        self._is_closed = True

    def interceptors(self) -> dict[str, Interceptor]:
        return super().interceptors() | {
            f"{SERVICE}/SignalAndWaitForShutdown": self._program_ended,
            f"{SERVICE}/RegisterStackTransform": self._transform_added,
        }

    def run(self, engine: str, start_program: Callable[[], bytes]) -> bytes:
        """Run the program, and tell Pulumi that it bailed unless the deletes may go ahead."""
        self._engine = engine
        # Pulumi has locked the stack by now, so no id in this state can go out of date.
        self._checks = in_background(self._make_checks)
        with closing(GuardTransform(engine, self._guard_in_transform)) as self._transform:
            if self._has_guards and staying_in_packages(self._plan, self._previewed):
                self._transform.register()
            reply = start_program()
        response = language_pb2.RunResponse.FromString(reply)
        if response.error or response.bail:
            return BAILED if self.stopped_for or self.error else reply
        return reply if self._may_delete() else BAILED

    def hear(self, step: EngineStep) -> None:
        """Keep the first step that Pulumi begins for each resource, which shows whether it is replaced."""
        if step.op != "refresh":
            self._first_steps.setdefault(local_name(step.urn), step)

    def _make_checks(self) -> tuple[Guards, DeleteCheck]:
        """Read the stack's state, and build from it the guards and the check of the deletes."""
        plan, previewed, state = self._plan, self._previewed, self._read_state()
        return Guards(plan, previewed, state), DeleteCheck(plan, previewed, state, self._is_targeted)

    def _awaited_checks(self) -> tuple[Guards, DeleteCheck]:
        """Return the guards and the check of the deletes, waiting until the state has been read.

        Call it before passing on anything that could change the state.
        """
        try:
            return self._checks.result()
        except PipelineError as error:
            self._fail(error)

    def _fail(self, error: PipelineError) -> NoReturn:
        """Reject the current call, and keep the first such error as the reason that the `up` failed."""
        self.error = self.error or error
        raise Rejected(error.message) from None

    def _stop(self, about_to: Stop) -> NoReturn:
        """Reject the current call as beyond the plan. Every later registration is then rejected too."""
        self.stopped_for = self.stopped_for or about_to
        raise Rejected(f"{STOPPED} {self.stopped_for}, which its plan didn't show.")

    def _pause(self) -> None:
        """Sleep for one turn of a wait, or end the wait if Pulumi is stopping or gone."""
        if self._is_closed or self._should_stop() or self._has_failed_call or self.stopped_for:
            raise Rejected("The update is ending.")
        time.sleep(POLL_SECONDS)

    def send_registration(self, request: Any, key: str, forward: Forward) -> bytes:
        """Check a registration against the preview, add its guard, and pass it on to Pulumi.

        A replace that deletes first waits here for the resources that must come before it.
        """
        guards, _ = self._awaited_checks()
        self._check_registration(request, key)
        if self._has_guards and (request.transforms or request.remote):
            self._transform.register(once=True)
        if self._has_guards and request.custom:
            registration = self.registrations[key]
            has_aliases = bool(registration.options["aliases"])
            guard = self._guard(key, request.name, registration.inputs, bool(request.importId), has_aliases)
            request.importId = request.importId or guard.import_id
            if guard.creates_first:
                request.deleteBeforeReplace, request.deleteBeforeReplaceDefined = False, True
            self._await_registrations(guards.must_precede(key))
        try:
            reply = forward(request.SerializeToString())
        except Exception:
            self._has_failed_call = True
            raise
        response = resource_pb2.RegisterResourceResponse.FromString(reply)
        self._has_failed_call |= response.result != resource_pb2.SUCCESS
        self._registered[key] = response.id
        return reply

    def _check_registration(self, request: Any, key: str) -> None:
        """Reject a registration whose options, or under a review whose secrets, aren't the preview's."""
        if self.stopped_for:
            self._stop(self.stopped_for)
        # The `sandbox` gate can't see an import that is registered inside an `apply`.
        if self._is_copy and request.importId:
            message = (
                f"It was stopped as it was about to import {request.name}, with the id {request.importId}. "
                "Destroying the sandbox would delete that object."
            )
            self._fail(StepFailed(message, "Read it with `.get()`, or import it only in the base stack."))
        if self._is_bound and (previewed := self._previewed.registrations.get(key)):
            for name, value in self.registrations[key].options.items():
                if value != previewed.options[name] and (self._is_exact or name != "retainOnDelete"):
                    self._stop(Stop("change option", request.name, name))
            if self._is_exact:
                self._compare_secrets(request, key, previewed.inputs, self.registrations[key].inputs)

    def _compare_secrets(self, request: Any, key: str, previewed: Values, now: Values) -> None:
        """Reject a secret input that changes where the review shows no change. Update plans skip secrets."""
        updates = (
            each for each in self._plan.resources if each.op == "update" and local_name(each.urn) == key
        )
        for update in updates:
            free = {*update.properties, *request.ignoreChanges, *self._previewed.volatile.get(key, ())}
            for name in differing(renamed(dict(previewed), self._previewed.names), now):
                if name not in free and has_secret([previewed.get(name), now.get(name)]):
                    self._stop(Stop("set input", request.name, name))

    def _guard(self, key: str, name: str, inputs: Values, imports: bool, has_aliases: bool) -> Guard:
        """Return a resource's guard, or stop the `up` if its state has changed since the plan."""
        try:
            guard = self._awaited_checks()[0].guard_for(key, inputs, imports=imports, has_aliases=has_aliases)
        except StateChanged:
            self._stop(Stop("use changed state", name))
        if guard.import_id:
            self.guarded[key] = guard
        return guard

    def _guard_in_transform(self, request: Any, imports: bool) -> Guard:
        """Return the guard of a resource that our transform was called for, and count it as registered."""
        key = local_name_of(request.type, request.name, request.parent)
        if key not in self.registrations:
            self._registered[key] = None
        if not request.custom:
            return Guard()
        inputs = from_wire(from_struct(request.properties))
        return self._guard(key, request.name, inputs, imports, bool(request.options.aliases))

    def _transform_added(self, sent: bytes, forward: Forward) -> bytes:
        """Add our transform after each of the program's, which may drop a guard."""
        reply = forward(sent)
        if self._has_guards:
            self._transform.register()
        return reply

    def _await_registrations(self, keys: list[str]) -> None:
        """Wait until Pulumi has answered these registrations.

        Only the step's time limit ends the wait, because a silent program may be building an image.
        """
        if keys:
            logging.getLogger(__name__).debug("A replace that deletes first waits for %s", keys)
        while any(key not in self._registered for key in keys):
            self._pause()

    def _read(self, sent: bytes, forward: Forward) -> bytes:
        """Pass on a read, but stop the `up` if it reads a resource that the plan goes on managing."""
        request = resource_pb2.ReadResourceRequest.FromString(sent)
        key = local_name_of(request.type, request.name, request.parent)
        if key in self._staying:
            self._stop(Stop("only read", request.name))
        self._awaited_checks()
        reply = super()._read(sent, forward)
        self._registered[key] = None
        return reply

    def check_outputs(self, request: Any, outputs: dict[str, Any]) -> None:
        """Under a review, stop the `up` if it exports another value than the preview did."""
        self._outputs_request = request
        # A program that has failed exports what it has, so a missing output says nothing.
        previewed = renamed(dict(self._previewed.outputs), self._previewed.names)
        for name in differing(previewed, outputs) if self._is_exact else ():
            if name in outputs and not has_secret(previewed.get(name)):
                self._stop(Stop("set output", part=name))

    def _program_ended(self, sent: bytes, forward: Forward) -> bytes:
        """Answer the call by which newer SDKs say that the program has ended well.

        Passing it on would start Pulumi's deletes, so it is passed on only if they may go ahead.
        """
        return forward(sent) if self._may_delete() else b""

    def _may_delete(self) -> bool:
        """Decide, once, whether Pulumi may go on to its deletes."""
        if self._decision is None:
            self._decision = False
            with suppress(Rejected):
                self._decision = self._decide_on_deletes()
        return self._decision

    def _decide_on_deletes(self) -> bool:
        """Return whether Pulumi may delete now, or raise `Rejected` if a delete is beyond the plan.

        If the deletes are only delayed, set `has_delayed_deletes`.
        """
        if self.stopped_for or self.error or self._has_failed_call:
            return False
        if self._is_bound:
            self._check_deletes()
        if not self._constraints.delays_deletes and self._passes_last_check():
            return True
        self._blank_removed_outputs()
        self.has_delayed_deletes = True
        return False

    def _check_deletes(self) -> None:
        """Stop if Pulumi is about to delete anything that the plan doesn't."""
        _, check = self._awaited_checks()
        # With no transform we don't see inside packaged components. The update plan covers those.
        unseen = check.needed.keys() - self._previewed.registrations.keys() if self._is_exact else set()
        for stop in check.left_out(self._registered.keys() | unseen):
            self._stop(stop)
        for key in sorted(check.must_stay() - unseen):
            if key in self.guarded and self._registered[key] == check.needed[key].id:
                continue
            # Only its event says whether it was replaced. That will come, however far the log lags.
            while key not in self._first_steps:
                self._pause()
            if unplanned := check.shown_by(key, self._first_steps[key]):
                self._stop(unplanned)

    def _passes_last_check(self) -> bool:
        """Ask the rule for deletes once more, if the plan has a delete that can wait."""
        may_delete = self._constraints.may_delete
        try:
            return may_delete is None or not self._plan.waiting_deletes or may_delete()
        except PipelineError as error:
            self._fail(error)

    def _blank_removed_outputs(self) -> None:
        """Export each removed output as null. Pulumi would keep its old value until the deletes are done."""
        removed = set(self._plan.output_changes.removed) - set(self.outputs or ())
        if removed and self._outputs_request:
            self._outputs_request.outputs.update(dict.fromkeys(removed))
            with connect(self._engine) as channel:
                call: Any = channel.unary_unary(f"{SERVICE}/RegisterResourceOutputs")
                call(self._outputs_request.SerializeToString())
