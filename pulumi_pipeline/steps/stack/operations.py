"""Runs the operations that change one stack, and makes the plans of destroy, refresh and drift."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeVar

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.history import (
    CUT_SHORT_MARK,
    FAILED_MARK,
    UNSETTLED_MARK,
    WAIVED_MARK,
    Pass,
    read_cutover,
)
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import STACK_TYPE, Drift, ResourceChange
from pulumi_pipeline.model.values import has_sealed
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack
from pulumi_pipeline.pulumi_cli.creation import create_stack
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, is_default_provider, name_in
from pulumi_pipeline.pulumi_cli.known_secrets import learn_deployed
from pulumi_pipeline.pulumi_cli.operations.expired_credentials import RUN_PROGRAM, program_may_help
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome, StepEnvironment, Verb, operate
from pulumi_pipeline.pulumi_cli.operations.recording import ApplyConstraints
from pulumi_pipeline.pulumi_cli.state.export import Deployment, Resource, export, resources_of
from pulumi_pipeline.pulumi_cli.state.locks import (
    check_unlocked,
    read_locks,
    unfinished_advice,
    unlock_advice,
)
from pulumi_pipeline.sandboxes.copies import unprotect
from pulumi_pipeline.sandboxes.redirecting import operate_redirected
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.stack.bound_destroy import bound_destroy, has_delete_hooks
from pulumi_pipeline.steps.stack.bound_up import bound_up
from pulumi_pipeline.steps.stack.lost_creates import lost_creates, lost_creates_advice, lost_creates_marks
from pulumi_pipeline.steps.stack.previews import Patches, Preview, Previewer
from pulumi_pipeline.steps.stack.targets import is_targeted, is_urn, urn_of
from pulumi_pipeline.system.process import Clock

_LAST_LOOK_SECONDS = 10
_MARK_SECONDS = 30
_STILL_APPLIED = "later runs will take this stack for applied"

T = TypeVar("T", Outcome, Preview)


class StackOperations(Previewer):
    def __init__(self, context: RunContext, stack: Stack, place: StepEnvironment) -> None:
        super().__init__(context, stack, place)
        request, reviewed = context.request, context.reviewed.get(stack.id)
        self.targets, self._refresh = request.targets, request.refresh
        self._keeps_seeds = request.approved is not None or (request.for_review and not request.mutates)
        self._names_of = reviewed.resources if reviewed else ()
        self._run_mark = partial(context.run_mark, stack.id)
        self._last_message = ""
        # Whether a refresh or a destroy runs the program, for its delete hooks or its credentials.
        self._runs_program = False
        # The resources in the state that the destroy was planned from.
        self._planned_state: list[Resource] = []

    @property
    def flags(self) -> list[str]:
        return [*super().flags, *([RUN_PROGRAM] if self._runs_program and self._refresh else [])]

    def preview(self, patches: Patches | None = None, *, if_new: Patches | None = None) -> Preview:
        preview = partial(super().preview, patches, if_new=if_new)
        return self._with_fresh_credentials(preview) if self._refresh else preview()

    def _refreshed_preview(self) -> Outcome:
        return self._with_fresh_credentials(
            lambda: self.plain("--refresh", *([RUN_PROGRAM] if self._runs_program else []))
        )

    def _with_fresh_credentials(self, preview: Callable[[], T]) -> T:
        """Make a preview that refreshes, and make it again with the program if credentials were refused."""
        result = preview()
        return preview() if self.switch_to_program("refresh", result.error) else result

    def switch_to_program(self, verb: Verb, error: PipelineError | None) -> bool:
        """Run the program from now on if that may cure the error, and return whether this is a change."""
        if self._runs_program or not program_may_help(self.stack, verb, error):
            return False
        self._runs_program = True
        self.place.say("The credentials in the state were refused, so the program is run to get new ones.")
        return True

    def check_unlocked(self) -> None:
        check_unlocked(self.stack, self._inventory.history(self.stack))

    def resolve_targets(self, *, runs_program: bool) -> None:
        """Turn the targets' names into URNs. It takes a preview to find a resource that is new."""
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
        """Plan from the state, since `destroy --preview-only` takes the lock and could fail a deploy."""
        deployment = export(self.stack)
        self.absent = deployment is None
        if deployment is None:
            return Plan()
        learn_deployed(self.stack, deployment.resources)
        self._planned_state = deployment.resources
        self._runs_program |= any(map(has_delete_hooks, deployment.resources))
        doomed = [
            each for each in deployment.resources if _is_counted(each) and is_targeted(self.targets, each.urn)
        ]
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

    def preview_after_apply(self) -> Outcome:
        """Preview with a refresh. Targets that the apply has deleted are left out, or Pulumi would fail."""
        targets = self.targets
        left = {each.urn for each in resources_of(self.stack)} if targets else set()
        self.targets = [urn for urn in targets if urn in left or "*" in urn]
        try:
            return self._refreshed_preview() if self.targets or not targets else Outcome(Plan(), {}, None)
        finally:
            self.targets = targets

    def plan_refresh(self) -> Plan:
        """Plan with `preview --refresh`, which takes no lock."""
        outcome = self._refreshed_preview_if_present()
        # A broken program is no reason not to refresh, and the reads come before it runs.
        if type(outcome.error) is StepFailed:
            self.place.say("warning: the preview failed, so the refresh may find more than its plan shows.")
        elif outcome.error:
            raise outcome.error
        return _as_refresh(outcome.plan)

    def find_drift(self) -> Outcome:
        """Return a plan of the code that isn't applied yet, whose `drift` is what changed in the cloud."""
        refreshed = self._refreshed_preview_if_present()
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

    def _refreshed_preview_if_present(self) -> Outcome:
        outcome = self._refreshed_preview()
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
        self, verb: Verb, message: str | None = None, constraints: ApplyConstraints | None = None
    ) -> Outcome:
        """Run `up` or `refresh`. An `up` with constraints is bound to them."""
        flags, begun = [*self.flags, f"--message={self._stamped(message)}"], list[EngineStep]()
        if constraints:
            outcome = bound_up(self.stack, flags, self.place, constraints, begun)
        elif verb == "up" and not self.stack.sandbox:
            outcome = operate(self.stack, verb, flags, self.place, hear=begun.append)
        else:
            flags += [RUN_PROGRAM] if self._runs_program else []
            outcome = operate_redirected(self.stack, verb, flags, self.place)
        outcome = self._with_aftermath(outcome, begun)
        return replace(outcome, plan=_as_refresh(outcome.plan)) if verb == "refresh" else outcome

    def destroy(self, *, is_bound: bool) -> Outcome:
        """Run `destroy`. A bound one stops before any delete if the state has grown since its plan."""
        if self.stack.sandbox:
            unprotect(self.stack)
        planned = self._planned_state if is_bound else None
        outcome = bound_destroy(
            self.stack, self.place, self.targets, self._stamped(), planned, runs_program=self._runs_program
        )
        return self._with_aftermath(outcome)

    def _stamped(self, message: str | None = None) -> str:
        """Return the message for the stack's history: the run's mark by default, with a sandbox's record."""
        message = self._last_message = message or self._run_mark()
        return f"{message} {self.stack.sandbox.record.stamp()}" if self.stack.sandbox else message

    def _with_aftermath(self, outcome: Outcome, begun: Sequence[EngineStep] = ()) -> Outcome:
        """Add to a failure what it has left behind, and record any create that may have made its object."""
        self._inventory.forget(self.stack)
        self.url = outcome.url
        if not outcome.error:
            return outcome
        left, state = self._what_is_left()
        if lost := lost_creates(begun, outcome, state):
            left = f"{lost_creates_advice(lost)}\n{left or ''}".strip()
            message = f"A failed create may have made its object. {lost_creates_marks(lost)} {FAILED_MARK}"
            self._mark_despite_stop(message, "the next deploy won't know of that create")
        # A refresh would clear pending operations, and those already show that it failed.
        elif left == "" and read_cutover(self._last_message or ""):
            message = f"The first phase before this did fail. {FAILED_MARK}"
            self._mark_despite_stop(message, "that phase will read as if it had worked")
        error = type(outcome.error)(outcome.error.message, left or outcome.error.hint)
        # The outputs are only saved when the program ends.
        plan = Plan(outcome.plan.resources, drift=outcome.plan.drift)
        return replace(outcome, error=error, plan=plan, is_tidy=left == "")

    def mark_unsettled(self) -> None:
        """Record in the history that the `settled` gate refused the last update."""
        message = f"The settled gate refused the update before this. {UNSETTLED_MARK}"
        self._mark(message, _STILL_APPLIED, self.place)

    def mark_late_waivers(self) -> None:
        """Record in the history any gate that was waived after the last update had been made."""
        if self._last_message and self._run_mark() not in self._last_message:
            message = f"A gate was waived after the update before this. {WAIVED_MARK}"
            self._mark(message, "its waiver isn't on record", self.place)

    def mark_passed(self, passed: Pass) -> bool:
        """Record in the history that all that follows the last update has passed, and say if that worked."""
        message = f"The update before this has passed its checks. {passed.stamp()}"
        return self._mark(message, "the stack stays pending", self.place)

    def mark_cut_short(self) -> None:
        """Record in the history that the step ran out of time, or was interrupted, after its update."""
        message = f"The run of the update before this was cut short. {CUT_SHORT_MARK}"
        self._mark_despite_stop(message, _STILL_APPLIED)

    def _mark_despite_stop(self, message: str, if_missing: str) -> None:
        """Mark the history on a clock of its own, since the step's may have run out."""
        interrupt = self.place.clock.interrupt
        if not interrupt.forced:
            with interrupt.postponed(_MARK_SECONDS):
                self._mark(message, if_missing, replace(self.place, clock=Clock(_MARK_SECONDS)))

    def _mark(self, message: str, if_missing: str, place: StepEnvironment) -> bool:
        """Add a message to the history, by a refresh of the stack's own record, which changes no resource."""
        flags = [f"--target=urn:pulumi:*::*::{STACK_TYPE}::*", f"--message={message} {self._run_mark()}"]
        outcome = attempt(lambda: operate(self.stack, "refresh", flags, place))
        self._inventory.forget(self.stack)
        if error := outcome if isinstance(outcome, PipelineError) else outcome.error:
            place.say(f"warning: {if_missing}, since its history couldn't be marked: {error.message}")
        return not error

    def _what_is_left(self) -> tuple[str | None, Deployment | None]:
        """Describe the lock and the pending operations that a failure has left, and return the state too.

        The text is empty if nothing is left. Either value is None if it can't be told.
        """
        if self.place.clock.left_running:
            return None, None
        said = []
        locks = read_locks(self.stack)
        if locks:
            said.append(f"The stack is left {' and '.join(map(str, locks))}. {unlock_advice(self.stack)}")
        with self.place.clock.interrupt.postponed(_LAST_LOOK_SECONDS):
            deployment = attempt(lambda: export(self.stack))
        if isinstance(deployment, PipelineError):
            return "\n".join(said) or None, None
        if deployment and deployment.unfinished:
            said.append(f"Pending operations: {some(deployment.unfinished)}. {unfinished_advice(self.stack)}")
            if locks is None:
                said.append(f"The stack may still be locked. {unlock_advice(self.stack)}")
        return "\n".join(said), deployment


def _is_counted(resource: Resource) -> bool:
    return not resource.external and not is_default_provider(resource.type, resource.urn)


def _as_refresh(plan: Plan) -> Plan:
    drift = plan.drift or Drift()
    return Plan((*drift.changed, *drift.deleted))
