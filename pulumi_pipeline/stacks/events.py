"""Reads Pulumi's event log into what an operation would do, or did."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from msgspec import Struct

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import PROVIDER_TYPE_PREFIX, STACK_TYPE, Drift, Operation, ResourceChange
from pulumi_pipeline.model.values import (
    UNKNOWN,
    Values,
    admits,
    from_wire,
    has_secret,
    has_unknown,
    same,
    shown,
)
from pulumi_pipeline.stacks.interrupted_program import WithoutInterrupts

REFERENCE_TYPE = "pulumi:pulumi:StackReference"

_OPERATIONS: dict[str, Operation] = {
    "create": "create",
    "import": "import",
    "update": "update",
    "replace": "replace",
    "delete": "delete",
    # Alone, this finishes a replace that an earlier update left half done.
    "delete-replaced": "delete",
}
_NOTHING: tuple[Any, ...] = (None, "", [], {})
_ABOUT_THE_RELAY = re.compile(r"(warning: )?using pulumi-language-\S+ from \$PATH at .*/relay-")
# Pulumi trims its own frames from a program's traceback, but not from that of a SyntaxError.
_LAUNCHER_FRAMES = re.compile(
    r'^  File "[^"\n]*pulumi-language-python-exec".*\n(?: .*\n){0,40}?'
    r'  File "<frozen runpy>.*\n(?:  File "<frozen .*\n)*',
    re.MULTILINE,
)
_BARE_FAILURES = ("preview failed", "update failed")


class _State(Struct):
    id: str = ""
    custom: bool = False
    inputs: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None
    provider: str = ""


class _Step(Struct, rename="camel"):
    op: str
    urn: str
    type: str
    old: _State | None = None
    new: _State | None = None
    keys: list[str] | None = None
    diffs: list[str] | None = None
    detailed_diff: dict[str, Any] | None = None


class _StepEvent(Struct):
    metadata: _Step


class _Diagnostic(Struct):
    message: str = ""
    severity: str = ""
    urn: str = ""
    ephemeral: bool = False


class _Policy(Struct, rename="camel"):
    message: str = ""
    policy_name: str = ""
    enforcement_level: str = ""


class _Event(Struct, rename="camel"):
    resource_pre_event: _StepEvent | None = None
    res_outputs_event: _StepEvent | None = None
    diagnostic_event: _Diagnostic | None = None
    policy_event: _Policy | None = None
    summary_event: dict[str, Any] | None = None


_DECODER = msgspec.json.Decoder(_Event)


def name_in(urn: str) -> str:
    return urn.split("::", 3)[-1]


def is_default_provider(kind: str, urn: str) -> bool:
    return kind.startswith(PROVIDER_TYPE_PREFIX) and name_in(urn).partition("_")[0] == "default"


class Events:
    """The Automation API's event classes would do, but importing them costs a third of a preview."""

    def __init__(self, say: Callable[[str], None], working_on: Callable[[str], None], preview: bool) -> None:
        self._say = say
        self._working_on = working_on
        self._preview = preview
        self._changes: dict[str, ResourceChange] = {}
        self._refreshed: dict[str, ResourceChange] = {}
        self._refreshing: set[str] = set()
        self._has_refreshed = False
        self._only_read: set[str] = set()
        self._in_flight: dict[str, str] = {}
        self._old_outputs: Values = {}
        self._outputs: Values = {}
        self._stderr = WithoutInterrupts()
        self.started = False
        # Whether the log is whole: an empty plan from a torn log must not pass for "no changes".
        self.complete = False
        self.unreadable = False
        self.errors: list[str] = []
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
                self._step(event.resource_pre_event.metadata, done=False)
            elif event.res_outputs_event:
                self._step(event.res_outputs_event.metadata, done=True)
            elif event.diagnostic_event:
                self._diagnostic(event.diagnostic_event)
            elif policy := event.policy_event:
                report = self.errors.append if policy.enforcement_level == "mandatory" else self._say
                report(f"policy {policy.policy_name}: {policy.message.strip()}")
            elif event.summary_event is not None:
                self.complete = True
                self._print(self._stderr.rest())

    def plan(self) -> Plan:
        drifted = sorted(
            (change for urn, change in self._refreshed.items() if urn not in self._only_read), key=_by_urn
        )
        drift = Drift(
            *(tuple(change for change in drifted if change.op == op) for op in ("update", "delete"))
        )
        return Plan(
            tuple(sorted(self._changes.values(), key=_by_urn)),
            self._old_outputs,
            self._outputs,
            drift if self._has_refreshed else None,
        )

    def _diagnostic(self, event: _Diagnostic) -> None:
        text = event.message.rstrip("\n")
        if event.severity == "debug" or event.ephemeral or not text or _ABOUT_THE_RELAY.match(text):
            return
        if event.urn and f"::{STACK_TYPE}::" not in event.urn:
            text = f"{name_in(event.urn)}: {text}"
        if event.severity == "error":
            if text not in _BARE_FAILURES:
                self.errors.append(_LAUNCHER_FRAMES.sub("", text, count=1))
        elif event.severity == "info#err":
            self._print(self._stderr.passing(text))
        else:
            self._say(f"warning: {text}" if event.severity == "warning" else text)

    def _print(self, lines: list[str]) -> None:
        self.stderr += lines
        for line in lines:
            self._say(line)

    def _step(self, step: _Step, done: bool) -> None:
        # A component is nothing in the cloud, and its step only gets an end if it registers outputs.
        is_component = step.new is not None and not step.new.custom
        if step.type == STACK_TYPE:
            if step.op != "refresh":
                self._old_outputs = _values(step.old and step.old.outputs)
                self._outputs = _values(step.new and step.new.outputs) if done else self._old_outputs
        elif is_default_provider(step.type, step.urn):
            return  # Only newer releases report default providers, and none counts them.
        elif not is_component:
            self._track(step, done)
        if step.op.startswith("read"):
            self._only_read.add(step.urn)
            if step.type == REFERENCE_TYPE and step.new:
                # Pulumi masks any secret's text in the inputs, but not in the id.
                name = (step.new.inputs or {}).get("name") if step.new.id in ("", UNKNOWN) else step.new.id
                outputs = _values(step.new.outputs).get("outputs")
                self.reads[name if isinstance(name, str) else UNKNOWN] = (
                    outputs if isinstance(outputs, dict) else {}
                )
        elif step.op == "refresh" and not done:
            self._refreshing.add(step.urn)
            self._has_refreshed = True
        elif done and step.urn in self._refreshing:
            # Outside a preview, a refresh ends under the name of what it found.
            self._refreshing.remove(step.urn)
            self._refresh(step)
        elif step.op in _OPERATIONS and done != (self._preview or is_component):
            self._change(step)

    def _track(self, step: _Step, done: bool) -> None:
        if done:
            self._in_flight.pop(step.urn, None)
        elif step.op != "same":
            self._in_flight[step.urn] = f"{step.op} {name_in(step.urn)}"
        self._working_on(next(iter(self._in_flight.values()), ""))

    def _change(self, step: _Step) -> None:
        earlier = self._changes.get(step.urn)
        op = _OPERATIONS[step.op]
        if earlier and step.op == "delete-replaced" and earlier.op == "replace":
            return
        if earlier and op != "replace" and "delete" in (op, earlier.op) and op != earlier.op:
            # A leftover copy is deleted beside the live resource's own change: show both.
            self._changes[f"{step.urn} again"] = earlier
        old, new = _values(step.old and step.old.inputs), _values(step.new and step.new.inputs)
        names = _changed_properties(step, old, new) if op != "delete" else ()
        forced_by = tuple(sorted(set(step.keys or ()))) if op == "replace" else ()
        deciding = [name for name in forced_by or names if name in new or name in old]
        other_provider = bool(step.old and step.new and step.old.provider != step.new.provider)
        self._changes[step.urn] = ResourceChange(
            op,
            step.urn,
            step.type,
            name_in(step.urn),
            names,
            values={name: shown(new[name]) for name in names if name in new and not name.startswith("__")},
            before={name: shown(old[name]) for name in names if name in old and not name.startswith("__")},
            forced_by=forced_by,
            delete_first=op == "replace" and earlier is not None and earlier.op == "delete",
            possible=self._preview
            and op in ("update", "replace")
            and bool(deciding)
            and all(_only_unknown(old.get(name), new.get(name)) for name in deciding),
            version_only=op == "update"
            and (
                names == ("version",)
                if step.type.startswith(PROVIDER_TYPE_PREFIX)
                else other_provider and not names
            ),
        )

    def _refresh(self, step: _Step) -> None:
        if step.type in (STACK_TYPE, REFERENCE_TYPE) or step.old is None:
            return
        wanted, old = _values(step.old.inputs), _values(step.old.outputs)
        new = _values(step.new and step.new.outputs)
        # Computed outputs, such as a database's last restorable time, move by themselves.
        found = _said_to_differ(step) or [
            name for name in wanted if _has_strayed(wanted[name], old.get(name), new.get(name))
        ]
        names = tuple(sorted({name for name in found if not name.startswith("__")}))
        if step.new is None:
            self._refreshed[step.urn] = ResourceChange("delete", step.urn, step.type, name_in(step.urn))
        elif names:
            self._refreshed[step.urn] = ResourceChange(
                "update", step.urn, step.type, name_in(step.urn), names
            )


def _by_urn(change: ResourceChange) -> str:
    return change.urn


def _values(properties: Any) -> dict[str, Any]:
    return {name: from_wire(value) for name, value in (properties or {}).items()}


def _differing(old: Values, new: Values) -> list[str]:
    return sorted(name for name in old.keys() | new.keys() if not same(old.get(name), new.get(name)))


def _said_to_differ(step: _Step) -> list[str]:
    return step.diffs or [path.split(".")[0].split("[")[0] or path for path in step.detailed_diff or ()]


def _has_strayed(wanted: Any, old: Any, new: Any) -> bool:
    """Whether a refresh changed something that the program sets."""
    if wanted and all(isinstance(each, dict) for each in (wanted, old, new)):
        return any(_has_strayed(item, old.get(key), new.get(key)) for key, item in wanted.items())
    # Providers read an unset property back as an empty one.
    return not same(old, new) and not (old in _NOTHING and new in _NOTHING)


def _changed_properties(step: _Step, old: Values, new: Values) -> tuple[str, ...]:
    """The top-level properties that change. Not every provider says, so look where one doesn't."""
    if step.old is None:
        return tuple(sorted(name for name in new if not name.startswith("__")))
    found = _said_to_differ(step) or _differing(old, new)
    if not found and not step.keys:
        held = _values(step.old.outputs)
        found = [name for name in new if name in held and not same(held[name], new[name])] or [
            name for name in new if has_secret(new[name]) and not name.startswith("__")
        ]
    return tuple(sorted({*found, *(step.keys or ())}))


def _only_unknown(old: Any, new: Any) -> bool:
    """Whether two values differ only where the new one isn't known yet."""
    return has_unknown(new) and admits(shown(new), shown(old))
