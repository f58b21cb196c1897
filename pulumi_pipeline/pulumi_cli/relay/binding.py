"""Holds an `up` to its plan, and holds back its deletes for a cutover.

Pulumi deletes only once the program has ended well, so the relay decides whether it has. And Pulumi
refuses to replace a resource that names an import id, so each one that is to stay is given its own.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import cached_property
from typing import Any, NoReturn

from pulumi.runtime.proto import language_pb2, resource_pb2

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.generated_names import renamed
from pulumi_pipeline.model.values import has_secret
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, is_provider, local_name, name_in
from pulumi_pipeline.pulumi_cli.operations.recording import (
    ApplyConstraints,
    Registration,
    Stop,
    differing,
    local_name_of,
    out_of_sight,
    staying,
)
from pulumi_pipeline.pulumi_cli.relay.monitor import SERVICE, Monitor
from pulumi_pipeline.pulumi_cli.relay.proxy import Forward, Interceptor, Rejected
from pulumi_pipeline.pulumi_cli.relay.server import connect
from pulumi_pipeline.pulumi_cli.relay.transform import ImportIds
from pulumi_pipeline.pulumi_cli.state.export import Deployment, Resource
from pulumi_pipeline.system.process import POLL_SECONDS

# How far Pulumi's event log may lag behind its engine.
_LONGEST_LAG = 10
# How the program is told, which it quotes in its own error.
STOPPED = "Stopped: it was about to"


class Binding(Monitor):
    def __init__(
        self,
        terms: ApplyConstraints,
        read_state: Callable[[], Deployment | None],
        *,
        targeted: bool,
        is_copy: bool,
    ) -> None:
        super().__init__()
        self._plan, self._recording, self._holds_deletes = terms.plan, terms.recording, terms.holds_deletes
        self._exact, self._loose = terms.strictness == "exact", terms.strictness == "none"
        self._read_state = read_state
        self._last_check = terms.may_delete
        self._decision: bool | None = None
        self._exported: Any = None
        self._targeted = targeted
        self._is_copy = is_copy
        self._steps: list[EngineStep] = []
        self._staying = {} if self._loose else staying(terms.plan)
        self.stopped_for: Stop | None = None
        # Whether the program ended well, and Pulumi was kept from deleting.
        self.has_held = False
        # The import ids that it gave, by the resource's name.
        self.guarded: dict[str, str] = {}

    def interceptors(self) -> dict[str, Interceptor]:
        return super().interceptors() | {
            f"{SERVICE}/SignalAndWaitForShutdown": self._program_ended,
            f"{SERVICE}/RegisterStackTransform": self._transform_added,
        }

    def run(self, engine: str, start_program: Callable[[], bytes]) -> bytes:
        self._engine = engine
        # Now that the stack is locked, so that no id can be out of date.
        with ThreadPoolExecutor(1) as pool, closing(ImportIds(engine, self._import_id)) as self._transform:
            self._state: Future[Deployment | None] = pool.submit(self._read_state)
            if self._guards and out_of_sight(self._plan, self._recording):
                self._transform.register()
            reply = start_program()
        response = language_pb2.RunResponse.FromString(reply)
        ended_well = not (response.error or response.bail or self.stopped_for or self.error)
        if (ended_well and not self._may_delete()) or self.stopped_for or self.error:
            self.has_held = ended_well and not (self.stopped_for or self.error)
            return language_pb2.RunResponse(bail=True).SerializeToString()
        return reply

    def hear(self, step: EngineStep) -> None:
        """A step that Pulumi has begun, from its event log."""
        self._steps.append(step)

    @property
    def begun(self) -> set[str]:
        """The names of the resources that a provider was asked to change."""
        return {name_in(step.urn) for step in self._steps if step.op not in ("same", "refresh", "read")}

    @property
    def _guards(self) -> bool:
        return bool(self._staying) and not self._exact

    def _transform_added(self, sent: bytes, forward: Forward) -> bytes:
        """The program's own transforms may drop an import id, so ours goes after each."""
        reply = forward(sent)
        if self._guards:
            self._transform.register()
        return reply

    def _program_ended(self, sent: bytes, forward: Forward) -> bytes:
        """Newer SDKs say so themselves, and stay for the deletes."""
        return forward(sent) if self._may_delete() else b""

    def _stop(self, about_to: Stop) -> NoReturn:
        self.stopped_for = self.stopped_for or about_to
        raise Rejected(f"{STOPPED} {self.stopped_for}, which its plan didn't show.")

    @cached_property
    def _deployed(self) -> list[Resource]:
        try:
            state = self._state.result()
        except PipelineError as error:
            self.error = error
            raise Rejected(error.message) from None
        return [
            each
            for each in (state or Deployment()).resources
            if each.custom and not each.external and not is_provider(each.type)
        ]

    @cached_property
    def _live(self) -> dict[str, Resource]:
        return {each.urn: each for each in self._deployed if not each.delete}

    def registering(self, request: Any, key: str, registration: Registration) -> None:
        # The state must be the one from before this `up` has changed anything.
        wait([self._state])
        if self.stopped_for:
            self._stop(self.stopped_for)
        # The `sandbox` gate can't see one that is registered inside an `apply`.
        if self._is_copy and request.importId:
            self.error = StepFailed(
                f"It was stopped as it was about to import {request.name}, with the id {request.importId}. "
                "Destroying the sandbox would delete that object.",
                "Read it with `.get()`, or import it only in the base stack.",
            )
            raise Rejected(self.error.message)
        if not self._loose and (previewed := self._recording.registrations.get(key)):
            for name, value in registration.options.items():
                if value != previewed.options[name] and (self._exact or name != "retainOnDelete"):
                    self._stop(Stop("change option", request.name, name))
            if self._exact:
                self._compare_secrets(request, key, previewed, registration)
        if self._guards and not request.importId:
            request.importId = self._import_id(key) or ""
        if self._guards and request.transforms:
            self._transform.register(once=True)

    def _compare_secrets(self, request: Any, key: str, previewed: Registration, now: Registration) -> None:
        """The update plan leaves secrets open. One that the review shows as changing may be anything."""
        updates = (
            each for each in self._plan.resources if each.op == "update" and local_name(each.urn) == key
        )
        for update in updates:
            free = {*update.properties, *request.ignoreChanges, *self._recording.volatile.get(key, ())}
            for name in differing(renamed(dict(previewed.inputs), self._recording.names), now.inputs):
                if name not in free and has_secret([previewed.inputs.get(name), now.inputs.get(name)]):
                    self._stop(Stop("set input", request.name, name))

    def _import_id(self, key: str) -> str | None:
        planned = self._staying.get(key)
        if planned is None:
            return None
        deployed = self._live.get(planned.old_urn or planned.urn)
        # With any other id Pulumi would import.
        if deployed is None or deployed.id != planned.id:
            self._stop(Stop("use changed state", planned.name))
        found = self.guarded[planned.name] = deployed.import_id or deployed.id
        return found

    def _read(self, sent: bytes, forward: Forward) -> bytes:
        request = resource_pb2.ReadResourceRequest.FromString(sent)
        if local_name_of(request.type, request.name, request.parent) in self._staying:
            self._stop(Stop("only read", request.name))
        return super()._read(sent, forward)

    def exporting(self, request: Any, outputs: dict[str, Any]) -> None:
        # A program that has failed exports what it has, so a missing output says nothing.
        previewed = renamed(dict(self._recording.outputs), self._recording.names)
        for name in differing(previewed, outputs) if self._exact else ():
            if name in outputs and not has_secret(previewed.get(name)):
                self._stop(Stop("set output", part=name))
        self._exported = request

    def _may_delete(self) -> bool:
        """Decide, once, whether Pulumi may go on to its deletes."""
        if self._decision is None:
            self._decision = False
            with suppress(Rejected):
                self._decision = self._decide()
        return self._decision

    def _decide(self) -> bool:
        if not (self.stopped_for or self._loose):
            self.stopped_for = next(self._unplanned_deletes(), None)
        if self.stopped_for or self.error:
            return False
        if self._holds_deletes or not self._passes_last_check():
            self._blank_removed_outputs()
            return False
        return True

    def _passes_last_check(self) -> bool:
        if self._last_check is None or not self._plan.waiting_deletes:
            return True
        try:
            return self._last_check()
        except PipelineError as error:
            self.error = error
            return False

    def _blank_removed_outputs(self) -> None:
        """Pulumi keeps old outputs until the deletes are done, and consumers must not go on using them."""
        if removed := self._exported and set(self._plan.output_changes.removed) - set(self.outputs or ()):
            self._exported.outputs.update(dict.fromkeys(removed))
            with connect(self._engine) as channel:
                call: Any = channel.unary_unary(f"{SERVICE}/RegisterResourceOutputs")
                call(self._exported.SerializeToString())

    def _unplanned_deletes(self) -> Iterator[Stop]:
        changes = self._plan.resources
        # The state may still hold what a refresh has found gone, and the plan creates or doesn't know.
        leaving = {
            each.urn for each in changes if each.op in ("delete", "forget", "create") and not each.old_copy
        }
        is_refreshed = any(step.op == "refresh" for step in self._steps)
        doomed = {(each.urn, each.id) for each in changes if each.op in ("delete", "forget", "replace")}
        kept = {each.old_urn or each.urn: each.urn for each in self._plan.all_resources}
        awaited = set()
        for each in self._deployed:
            if (self._targeted or is_refreshed) and each.urn not in kept:
                continue
            if each.delete:
                if not (self._targeted or {(each.urn, each.id), (kept.get(each.urn), each.id)} & doomed):
                    yield Stop("delete old copy", name_in(each.urn))
            elif each.urn not in leaving:
                key = local_name(kept.get(each.urn, each.urn))
                if key in self._recording.registrations and key not in self.registrations:
                    yield Stop("delete", name_in(each.urn))
                awaited.add(each.urn)
        yield from self._await_steps(
            awaited, leaving | {each.urn for each in changes if each.op == "replace"}
        )

    def _await_steps(self, awaited: set[str], replaceable: set[str]) -> Iterator[Stop]:
        """Only the events tell of every resource. What they haven't shown to stay would be deleted."""
        deadline = time.monotonic() + _LONGEST_LAG
        while awaited and time.monotonic() < deadline:
            for step in list(self._steps):
                if step.old and step.op != "refresh" and step.old.urn in awaited:
                    awaited.remove(step.old.urn)
                    if step.op in ("replace", "create-replacement") and step.urn not in replaceable:
                        yield Stop("delete replaced", name_in(step.urn))
            time.sleep(POLL_SECONDS if awaited else 0)
        yield from (Stop("delete", name_in(urn)) for urn in sorted(awaited))
