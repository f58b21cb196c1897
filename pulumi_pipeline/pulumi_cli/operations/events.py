"""Reads Pulumi's event log into what an operation would do, or did."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

import msgspec

from pulumi_pipeline.model.listener import UNCHANGED, ResourceEnded
from pulumi_pipeline.model.plan import Plan, Violation
from pulumi_pipeline.model.report import STACK_TYPE, Drift, ResourceChange
from pulumi_pipeline.model.values import UNKNOWN, Values
from pulumi_pipeline.pulumi_cli.event_types import (
    ENGINE_OPS,
    REFERENCE_TYPE,
    Diagnostic,
    EngineStep,
    Event,
    Policy,
    is_default_provider,
    name_in,
    outputs_of,
)
from pulumi_pipeline.pulumi_cli.operations.activity import Activity
from pulumi_pipeline.pulumi_cli.operations.changes import Changes
from pulumi_pipeline.pulumi_cli.operations.drift import drift_in
from pulumi_pipeline.pulumi_cli.operations.interrupted_program import WithoutInterrupts

_ABOUT_THE_RELAY = re.compile(r"(warning: )?using pulumi-language-\S+ from \$PATH at .*/relay-")
# Pulumi trims its own frames from a program's traceback, but not from that of a SyntaxError.
_LAUNCHER_FRAMES = re.compile(
    r'^  File "[^"\n]*pulumi-language-python-exec".*\n(?: .*\n){0,40}?'
    r'  File "<frozen runpy>.*\n(?:  File "<frozen .*\n)*',
    re.MULTILINE,
)
_BARE_FAILURES = ("preview failed", "update failed")
_DECODER = msgspec.json.Decoder(Event)


class Error(str):
    """An error's text: the name of its `resource`, if it has one, and then Pulumi's own `words`."""

    resource: str
    words: str

    def __new__(cls, words: str, resource: str = "") -> "Error":
        error = super().__new__(cls, f"{resource}: {words}" if resource else words)
        error.words, error.resource = words, resource
        return error


class Events:
    """Follows one operation. `feed` takes its log as it grows, and `plan` says what it came to."""

    def __init__(
        self,
        say: Callable[[str], None],
        working_on: Callable[[str], None],
        preview: bool,
        hear: Callable[[EngineStep], None] = lambda step: None,
        ended: Callable[[ResourceEnded], None] = lambda resource: None,
        prepare: Callable[[EngineStep], None] = lambda step: None,
    ) -> None:
        self._prepare = prepare
        self._hear = hear
        self._say = say
        self._activity = Activity(working_on, (lambda resource: None) if preview else ended)
        self._preview = preview
        self._changes = Changes(preview)
        self._running: dict[str, EngineStep] = {}
        # The URN and op of each step that is reported at its end.
        self._awaited: set[tuple[str, str]] = set()
        self._refreshed: list[ResourceChange] = []
        # By URN, how many refreshes are running. An old copy has the live resource's URN.
        self._refreshing: Counter[str] = Counter()
        self._has_refreshed = False
        self._only_read: set[str] = set()
        self._last_errors: dict[str, str] = {}
        self._outputs: Values = {}
        self._violations: set[Violation] = set()
        self._stderr = WithoutInterrupts()
        self.old_outputs: Values = {}
        self.started = False
        # Whether the log is whole: an empty plan from a torn log must not pass for "no changes".
        self.complete = False
        self.unreadable = False
        self.errors: list[Error] = []
        self.stderr: list[str] = []
        # Each stack that was read, by the name that the program gave, with the outputs that it had.
        self.reads: dict[str, Values] = {}

    def feed(self, lines: Iterable[bytes]) -> None:
        for line in lines:
            self.started = True
            try:
                event = _DECODER.decode(line)
            except msgspec.MsgspecError:
                self.unreadable = True
                continue
            if of_step := event.resource_pre_event or event.res_outputs_event:
                self._prepare(of_step.metadata)
            if event.resource_pre_event:
                self._hear(event.resource_pre_event.metadata)
                self._begin(event.resource_pre_event.metadata)
            elif event.res_outputs_event:
                self._end(event.res_outputs_event.metadata)
            elif event.res_op_failed_event:
                self._fail(event.res_op_failed_event.metadata)
            elif event.diagnostic_event:
                self._diagnostic(event.diagnostic_event)
            elif event.policy_event:
                self._policy(event.policy_event)
            elif event.summary_event is not None:
                self.complete = True
                self._print(self._stderr.rest())

    @property
    def causes(self) -> list[Error]:
        """List the errors. If a runtime only reports a bad exit, add what the program last printed."""
        is_terse = self.errors and all("\n" not in error and "exit" in error for error in self.errors)
        if not is_terse:
            return self.errors
        first, *others = self.errors
        return [Error("\n".join([first.words, *others, *self.stderr[-20:]]), first.resource)]

    def plan(self) -> Plan:
        managed = (change for change in self._refreshed if change.urn not in self._only_read)
        drifted = sorted(managed, key=lambda change: change.urn)
        drift = Drift(
            *(tuple(change for change in drifted if change.op == op) for op in ("update", "delete"))
        )
        changes, resources = self._changes.plan()
        return Plan(
            changes,
            self.old_outputs,
            self._outputs,
            drift if self._has_refreshed else None,
            resources,
            violations=tuple(sorted(self._violations)),
        )

    @property
    def only_policies_object(self) -> bool:
        """Whether a preview failed only for a mandatory policy. Its plan is then whole, for the gates."""
        is_whole = self._preview and self.complete and not (self.errors or self.unreadable)
        return is_whole and any(each.mandatory for each in self._violations)

    def _policy(self, event: Policy) -> None:
        is_of_stack = not event.resource_urn or f"::{STACK_TYPE}::" in event.resource_urn
        violation = Violation(
            event.policy_pack_name,
            event.policy_name,
            "" if is_of_stack else name_in(event.resource_urn),
            " ".join(event.message.split()),
            event.enforcement_level == "mandatory",
        )
        self._violations.add(violation)
        if not self._preview:
            # It may rest on a value that no preview knew.
            (self.errors.append if violation.mandatory else self._say)(Error(str(violation)))

    def _diagnostic(self, event: Diagnostic) -> None:
        text = event.message.rstrip("\n")
        if event.severity == "debug" or event.ephemeral or not text or _ABOUT_THE_RELAY.match(text):
            return
        words, name = text, name_in(event.urn) if event.urn and f"::{STACK_TYPE}::" not in event.urn else ""
        text = str(Error(words, name))
        if event.severity == "error":
            if text not in _BARE_FAILURES:
                self.errors.append(Error(_LAUNCHER_FRAMES.sub("", words, count=1), name))
                # A plan's violation quotes values, secret ones too.
                self._last_errors[event.urn] = "" if "violates plan" in text else text
        elif event.severity == "info#err":
            self._print(self._stderr.passing(text))
        else:
            self._say(f"warning: {text}" if event.severity == "warning" else text)

    def _print(self, lines: list[str]) -> None:
        self.stderr += lines
        for line in lines:
            self._say(line)

    def _begin(self, step: EngineStep) -> None:
        self._note(step, done=False)
        if step.op == "refresh":
            self._refreshing[step.urn] += 1
            self._has_refreshed = True
        if _is_hidden(step):
            return
        # A provider publishes a resource's views while it works on that resource.
        parent = None if step.state.custom else self._running.get(step.state.parent)
        owner = parent if parent and parent.state.custom else None
        # A component is nothing in the cloud. Unless it is deleted, its step may never get an end.
        will_end = bool(step.state.custom or owner) or step.op == "delete"
        if will_end:
            self._running[step.urn] = step
            self._awaited.add((step.urn, step.op))
            self._activity.begin(step)
        if step.op != "refresh":
            self._changes.begin(step, counts=self._preview or not will_end, owner=owner)
            if not will_end:
                self._report_end(step)

    def _end(self, step: EngineStep) -> None:
        self._running.pop(step.urn, None)
        if self._refreshing[step.urn]:
            # Outside a preview, a refresh ends under the name of what it found.
            self._refreshing[step.urn] -= 1
            self._activity.end(step, is_reported=False)
            is_compared = step.type not in (STACK_TYPE, REFERENCE_TYPE) and not _is_hidden(step)
            if is_compared and (found := drift_in(step)):
                self._refreshed.append(found)
            if step.op != "refresh":
                self._note(step, done=True)
            return
        self._note(step, done=True)
        if not _is_hidden(step) and (step.state.custom or (step.urn, step.op) in self._awaited):
            self._changes.end(step, counts=not self._preview)
            self._report_end(step)

    def _fail(self, step: EngineStep) -> None:
        self._running.pop(step.urn, None)
        if step.type != STACK_TYPE:
            self._activity.end(step, is_reported=True, error=self._last_errors.get(step.urn, ""))

    def _report_end(self, step: EngineStep) -> None:
        outcome = ""
        if step.op in ("same", "read") and not self._preview:
            outcome = {"same": "", "read": "forgot"}[step.op] if self._changes.has(step.urn) else UNCHANGED
        self._activity.end(step, is_reported=step.type != STACK_TYPE, outcome=outcome)

    def _note(self, step: EngineStep, *, done: bool) -> None:
        """Keep what a step says of the stack's own outputs, and of the stacks that it reads."""
        if step.type == STACK_TYPE and step.op != "refresh":
            self.old_outputs = outputs_of(step.old)
            self._outputs = outputs_of(step.new) if done else self.old_outputs
        if step.op.startswith("read"):
            self._only_read.add(step.urn)
            if step.type == REFERENCE_TYPE and step.new:
                # Pulumi masks any secret's text in the inputs, but not in the id.
                name = (step.new.inputs or {}).get("name") if step.new.id in ("", UNKNOWN) else step.new.id
                outputs = outputs_of(step.new).get("outputs")
                self.reads[name if isinstance(name, str) else UNKNOWN] = (
                    outputs if isinstance(outputs, dict) else {}
                )


def _is_hidden(step: EngineStep) -> bool:
    """Tell whether a step is of a default provider. Newer releases report those, and none counts them."""
    return step.op in ENGINE_OPS and is_default_provider(step.type, step.urn)
