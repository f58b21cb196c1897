"""What Pulumi is asked to do to one stack, beyond its previews."""

import re
from functools import partial

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.history import CUT_SHORT_MARK, UNSETTLED_MARK, WAIVED_MARK
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import STACK_TYPE, Drift, ResourceChange
from pulumi_pipeline.model.values import has_sealed
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack
from pulumi_pipeline.pulumi_cli.config_file import config_file_for
from pulumi_pipeline.pulumi_cli.creation import create_stack
from pulumi_pipeline.pulumi_cli.event_types import is_default_provider, name_in
from pulumi_pipeline.pulumi_cli.known_secrets import learn_config, learn_outputs
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome, StepEnvironment, Verb, operate
from pulumi_pipeline.pulumi_cli.operations.recording import ApplyConstraints
from pulumi_pipeline.pulumi_cli.state.export import Resource, export, resources_of
from pulumi_pipeline.pulumi_cli.state.locks import (
    check_unlocked,
    read_locks,
    unfinished_advice,
    unlock_advice,
)
from pulumi_pipeline.sandboxes.copies import unprotect
from pulumi_pipeline.sandboxes.redirecting import operate_redirected
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.stack.bound_up import bound_up
from pulumi_pipeline.steps.stack.previews import Previewer
from pulumi_pipeline.steps.stack.targets import is_urn, urn_of
from pulumi_pipeline.system.process import Clock

_LAST_LOOK_SECONDS = 10
_MARK_SECONDS = 30


class StackOperations(Previewer):
    def __init__(self, context: RunContext, stack: Stack, place: StepEnvironment) -> None:
        super().__init__(context, stack, place)
        request, reviewed = context.request, context.reviewed.get(stack.id)
        self.targets, self._refresh = request.targets, request.refresh
        self._keeps_seeds = request.approved is not None or (request.for_review and not request.mutates)
        self._keeps_recording = self._keeps_seeds or request.action == "deploy"
        self._names_of = reviewed.resources if reviewed else ()
        self._run_mark = partial(context.run_mark, stack.id)
        self._last_message = ""

    def check_unlocked(self) -> None:
        check_unlocked(self.stack, self._inventory.history(self.stack))

    def resolve_targets(self, *, runs_program: bool) -> None:
        """Turn names into URNs. A resource that is still to be created is only in a preview."""
        names = self.targets
        if all(map(is_urn, names)):
            return
        urns = {each.urn for each in resources_of(self.stack)}
        self.targets, error = (), None
        if runs_program:
            with self.quietly():
                preview = self.preview()
            urns, error = urns | {each.urn for each in preview.plan.all_resources}, preview.error
        try:
            self.targets = [urn_of(name, urns, self.stack.id) for name in names]
        except StepFailed as unresolved:
            raise error or unresolved from None

    def plan_destroy(self) -> Plan:
        """From the state: `destroy --preview-only` takes the lock, and could fail a teammate's deploy."""
        deployment = export(self.stack)
        self.absent = deployment is None
        if deployment is None:
            return Plan()
        self.place.scratch.mkdir(parents=True, exist_ok=True)
        learn_config(self.stack, config_file_for(self.stack, self.place.scratch))
        learn_outputs(self.stack, deployment.references)
        doomed = [each for each in deployment.resources if _is_counted(each) and self._is_targeted(each)]
        protected = [name_in(each.urn) for each in doomed if each.protect]
        if protected and not self.stack.sandbox:
            raise StepFailed(
                f"Pulumi would refuse to delete {some(protected)}, which the program marks `protect`.",
                "Take `protect` off and deploy, then destroy.",
            )
        changes = tuple(
            ResourceChange(
                "forget" if each.retain_on_delete else "delete",
                each.urn,
                each.type,
                name_in(each.urn),
                id=each.id or None,
            )
            for each in doomed
        )
        return Plan(changes, deployment.outputs, deployment.outputs if self.targets else {})

    def _is_targeted(self, resource: Resource) -> bool:
        patterns = (re.escape(urn).replace(r"\*\*", ".*").replace(r"\*", "[^:]*") for urn in self.targets)
        return not self.targets or any(re.fullmatch(pattern, resource.urn) for pattern in patterns)

    def preview_after_apply(self) -> Outcome:
        """Refreshed. Pulumi refuses a target that the apply has just taken out of the stack."""
        targets = self.targets
        left = {each.urn for each in resources_of(self.stack)} if targets else set()
        self.targets = [urn for urn in targets if urn in left or "*" in urn]
        try:
            return self.plain("--refresh") if self.targets or not targets else Outcome(Plan(), {}, None)
        finally:
            self.targets = targets

    def plan_refresh(self) -> Plan:
        """From `preview --refresh`, which takes no lock."""
        outcome = self._refresh_preview()
        # A broken program is no reason not to refresh, and the reads come before it runs.
        if type(outcome.error) is StepFailed:
            self.place.say("warning: the preview failed, so the refresh may find more than its plan shows.")
        elif outcome.error:
            raise outcome.error
        return _as_refresh(outcome.plan)

    def find_drift(self) -> Outcome:
        """Its plan is the code that isn't applied yet, and that plan's `drift` is what was done outside."""
        refreshed = self._refresh_preview()
        drift = refreshed.plan.drift or Drift()
        if refreshed.error:
            return replace(refreshed, plan=Plan(drift=drift))
        unapplied = self.plain() if refreshed.plan.has_changes or drift != Drift() else refreshed
        seen = {change.urn for change in (*drift.changed, *drift.deleted, *unapplied.plan.resources)}
        drift = self.heeding_ignore_changes(drift)
        # Events may not show a change, as to a secret. But only after the refresh does the program undo it.
        hidden = [
            ResourceChange("update", change.urn, change.type, change.name, change.properties)
            for change in refreshed.plan.resources
            if change.urn not in seen and not change.possible and change.op in ("update", "replace")
        ]
        drift = replace(drift, changed=(*drift.changed, *hidden))
        plan = unapplied.plan
        comparable = {name: value for name, value in plan.outputs.items() if not has_sealed(value)}
        old = {
            name: value
            for name, value in plan.old_outputs.items()
            if name in comparable or name not in plan.outputs
        }
        return replace(unapplied, plan=Plan(plan.resources, old, comparable, drift))

    def _refresh_preview(self) -> Outcome:
        outcome = self.plain("--refresh")
        self.absent = isinstance(outcome.error, NoSuchStack)
        return Outcome(Plan(), {}, None) if self.absent else outcome

    def create(self) -> bool:
        """Create the stack in its backend, and say whether that changed its file."""
        before = None if self.stack.is_without_file else self.stack.file.read_bytes()
        create_stack(self.stack, self.secrets_provider)
        self.absent = False
        self._inventory.forget(self.stack)
        return before is not None and self.stack.file.read_bytes() != before

    def mutate(
        self, verb: Verb, message: str | None = None, terms: ApplyConstraints | None = None
    ) -> Outcome:
        stack = self.stack
        message = self._last_message = message or self._run_mark()
        if stack.sandbox:
            message = f"{message} {stack.sandbox.record.stamp()}"
        if stack.sandbox and verb == "destroy":
            unprotect(stack)
        flags = [*self.flags, f"--message={message}"]
        if terms:
            outcome = bound_up(stack, flags, self.place, terms)
        else:
            outcome = operate_redirected(stack, verb, flags, self.place)
        self._inventory.forget(stack)
        self.url = outcome.url
        if outcome.error:
            left = self._what_is_left()
            error = type(outcome.error)(outcome.error.message, left or outcome.error.hint)
            # The outputs are only saved when the program ends.
            plan = Plan(outcome.plan.resources, drift=outcome.plan.drift)
            outcome = replace(outcome, error=error, plan=plan, is_tidy=left == "")
        return replace(outcome, plan=_as_refresh(outcome.plan)) if verb == "refresh" else outcome

    def mark_unsettled(self) -> None:
        self._mark(f"The settled gate refused the update before this. {UNSETTLED_MARK}", self.place)

    def mark_late_waivers(self) -> None:
        """Record in the history any gate that was waived after the last update had been made."""
        if self._last_message and self._run_mark() not in self._last_message:
            self._mark(f"A gate was waived after the update before this. {WAIVED_MARK}", self.place)

    def mark_cut_short(self) -> None:
        """The step's own clock has run out, or the run is stopping."""
        place = replace(self.place, clock=Clock(_MARK_SECONDS))
        with self.place.clock.interrupt.postponed(_MARK_SECONDS):
            self._mark(f"The run of the update before this was cut short. {CUT_SHORT_MARK}", place)

    def _mark(self, message: str, place: StepEnvironment) -> None:
        """Only the stack's own record is refreshed, so this reads and changes no resource."""
        flags = [f"--target=urn:pulumi:*::*::{STACK_TYPE}::*", f"--message={message} {self._run_mark()}"]
        outcome = attempt(lambda: operate(self.stack, "refresh", flags, place))
        self._inventory.forget(self.stack)
        if error := outcome if isinstance(outcome, PipelineError) else outcome.error:
            lost = "its waiver isn't on record"
            if WAIVED_MARK not in message:
                lost = "later runs will take this stack for applied"
            place.say(f"warning: {lost}, since its history couldn't be marked: {error.message}")

    def _what_is_left(self) -> str | None:
        """The lock and the pending operations, with advice. None if that can't be told."""
        if self.place.clock.left_running:
            return None
        said = []
        locks = read_locks(self.stack)
        if locks:
            said.append(f"The stack is left {' and '.join(map(str, locks))}. {unlock_advice(self.stack)}")
        with self.place.clock.interrupt.postponed(_LAST_LOOK_SECONDS):
            deployment = attempt(lambda: export(self.stack))
        if isinstance(deployment, PipelineError):
            return "\n".join(said) or None
        if deployment and deployment.unfinished:
            said.append(f"Pending operations: {some(deployment.unfinished)}. {unfinished_advice(self.stack)}")
            if locks is None:
                said.append(f"The stack may still be locked. {unlock_advice(self.stack)}")
        return "\n".join(said)


def _is_counted(resource: Resource) -> bool:
    return not resource.external and not is_default_provider(resource.type, resource.urn)


def _as_refresh(plan: Plan) -> Plan:
    drift = plan.drift or Drift()
    return Plan((*drift.changed, *drift.deleted))
