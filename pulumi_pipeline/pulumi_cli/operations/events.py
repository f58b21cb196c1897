"""Reads Pulumi's event log into what an operation would do, or did."""

import re
from collections.abc import Callable, Iterable

import msgspec

from pulumi_pipeline.model.listener import ResourceEnded
from pulumi_pipeline.model.plan import Plan, Violation
from pulumi_pipeline.model.report import STACK_TYPE, Drift, ResourceChange
from pulumi_pipeline.model.values import UNKNOWN, Values
from pulumi_pipeline.pulumi_cli.event_types import (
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
    """Pulumi's `words`, after the name of the `resource` that they are about, if there is one."""

    resource: str
    words: str

    def __new__(cls, words: str, resource: str = "") -> "Error":
        error = super().__new__(cls, f"{resource}: {words}" if resource else words)
        error.words, error.resource = words, resource
        return error


class Events:
    def __init__(
        self,
        say: Callable[[str], None],
        working_on: Callable[[str], None],
        preview: bool,
        hear: Callable[[EngineStep], None] = lambda step: None,
        ended: Callable[[ResourceEnded], None] = lambda resource: None,
    ) -> None:
        self._hear = hear
        self._say = say
        self._activity = Activity(working_on, (lambda resource: None) if preview else ended)
        self._preview = preview
        self._changes = Changes(preview)
        self._refreshed: dict[str, ResourceChange] = {}
        self._refreshing: set[str] = set()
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
            if event.resource_pre_event:
                self._hear(event.resource_pre_event.metadata)
                self._step(event.resource_pre_event.metadata, done=False)
            elif event.res_outputs_event:
                self._step(event.res_outputs_event.metadata, done=True)
            elif event.res_op_failed_event:
                failed = event.res_op_failed_event.metadata
                if failed.type != STACK_TYPE:
                    self._activity.end(failed, has_changed=False, error=self._last_errors.get(failed.urn, ""))
            elif event.diagnostic_event:
                self._diagnostic(event.diagnostic_event)
            elif event.policy_event:
                self._policy(event.policy_event)
            elif event.summary_event is not None:
                self.complete = True
                self._print(self._stderr.rest())

    @property
    def causes(self) -> list[Error]:
        """Each error by itself. Some runtimes print the cause, and report only a bad exit."""
        is_terse = self.errors and all("\n" not in error and "exit" in error for error in self.errors)
        if not is_terse:
            return self.errors
        first, *others = self.errors
        return [Error("\n".join([first.words, *others, *self.stderr[-20:]]), first.resource)]

    def plan(self) -> Plan:
        drifted = [change for urn, change in sorted(self._refreshed.items()) if urn not in self._only_read]
        drift = Drift(
            *(tuple(change for change in drifted if change.op == op) for op in ("update", "delete"))
        )
        return Plan(
            self._changes.changes(),
            self.old_outputs,
            self._outputs,
            drift if self._has_refreshed else None,
            self._changes.resources(),
            violations=tuple(sorted(self._violations)),
        )

    @property
    def only_policies_object(self) -> bool:
        """Pulumi fails such a preview, but only at its end, so the plan is there for every gate."""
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

    def _step(self, step: EngineStep, done: bool) -> None:
        # A component is nothing in the cloud, and its step only gets an end if it registers outputs.
        is_component = step.new is not None and not step.new.custom
        if step.type == STACK_TYPE:
            if step.op != "refresh":
                self.old_outputs = outputs_of(step.old)
                self._outputs = outputs_of(step.new) if done else self.old_outputs
        elif is_default_provider(step.type, step.urn):
            return  # Only newer releases report default providers, and none counts them.
        elif not (is_component or done):
            self._activity.begin(step)
        if step.op.startswith("read"):
            self._only_read.add(step.urn)
            if step.type == REFERENCE_TYPE and step.new:
                # Pulumi masks any secret's text in the inputs, but not in the id.
                name = (step.new.inputs or {}).get("name") if step.new.id in ("", UNKNOWN) else step.new.id
                outputs = outputs_of(step.new).get("outputs")
                self.reads[name if isinstance(name, str) else UNKNOWN] = (
                    outputs if isinstance(outputs, dict) else {}
                )
        is_refresh = step.urn in self._refreshing
        if step.op == "refresh" and not done:
            self._refreshing.add(step.urn)
            self._has_refreshed = True
        elif done and is_refresh:
            # Outside a preview, a refresh ends under the name of what it found.
            self._refreshing.remove(step.urn)
            if step.type not in (STACK_TYPE, REFERENCE_TYPE) and (found := drift_in(step)):
                self._refreshed[step.urn] = found
        elif done != (self._preview or is_component):
            self._changes.add(step)
        if step.type != STACK_TYPE and done != is_component:
            has_changed = not is_refresh and (step.op != "same" or self._changes.has(step.urn))
            self._activity.end(step, has_changed=has_changed)
