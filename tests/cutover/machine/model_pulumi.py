"""A model of Pulumi's engine, of a self-managed backend and of a cloud, for the machine's programs.

It keeps what matters to the rule for deletes: a state is written after each step, a reference is written
before any resource, deletes come after the outputs, and history is written only when an update ends.
"""

import hashlib
import json
from datetime import UTC, datetime, timedelta

from pulumi_pipeline.model.plan import Plan, PlannedResource
from pulumi_pipeline.model.report import STACK_TYPE, ResourceChange
from pulumi_pipeline.model.values import UNKNOWN, has_unknown, shown
from tests.cutover.machine import programs

ITEM = "folder:index:Item"
REFERENCE = "pulumi:pulumi:StackReference"
OPTIONS = {"parent": "", "provider": "default"}
EPOCH = datetime(2020, 1, 1, tzinfo=UTC)


class Killed(BaseException):
    """The runner has died, with everything that it had started."""


class Failed(Exception):
    """The program or a provider's call has failed."""


def urn(scope, kind, name):
    return f"urn:pulumi:dev::{scope}::{kind}::{name}"


def name_of(record):
    return record["urn"].rpartition("::")[2]


def outputs_in(records):
    return next((each.get("outputs") or {} for each in records if each["type"] == STACK_TYPE), {})


class Backend:
    def __init__(self, scopes, stack="dev"):
        self.stack = stack
        self.states = {scope: {} for scope in scopes}
        self.histories = {scope: [] for scope in scopes}
        self.locked = set()
        self.objects, self.deletes_in_use = {}, []
        self.ticks = 0
        # Called before each of the provider's calls, and after each write of a state.
        self.before_call = self.after_write = lambda: None

    def now(self):
        self.ticks += 1
        return (EPOCH + timedelta(seconds=2 * self.ticks)).isoformat()

    def records(self, scope):
        return self.states[scope].get("resources") or []

    def write(self, scope, records, pending=()):
        state = {"manifest": {"time": self.now()}, "resources": records, "pending_operations": list(pending)}
        self.states[scope] = state | {"secrets_providers": {"type": "model"}}

    def end(self, scope, kind, succeeded, message, targeted):
        environment = {"pulumi.flag.target": "<set>"} if targeted else {}
        result, time = "succeeded" if succeeded else "failed", self.now()
        entry = {"kind": kind, "result": result, "startTime": time, "endTime": time, "message": message}
        self.histories[scope].insert(0, entry | {"environment": environment})
        self.locked.discard(scope)

    def random_word(self):
        self.ticks += 1
        return "1" + hashlib.sha256(b"%d" % self.ticks).hexdigest()[:6]

    def save(self, name, values):
        known = {id for each in self.objects.values() for id in (each["name"], each["uid"])}
        if missing := set(values["uses"]) - known:
            raise Failed(f"NotFound: {missing}")
        self.objects[name] = values

    def delete(self, scope, name):
        if (doomed := self.objects.get(name)) is None:
            return
        ids = {text for id in (name, doomed["uid"]) for text in (id, id[::-1])}
        own = {each.get("id") for each in self.records(scope)}
        users = [each for each in self.objects.values() if ids & {*each["uses"], *each["mentions"]}]
        if others := [each["name"] for each in users if each["name"] not in own]:
            self.deletes_in_use.append((name, others))
        if any(ids & {*each["uses"]} for each in users):
            raise Failed(f"DependencyViolation: {name}")
        del self.objects[name]


class Operation:
    """One preview or `up` of a stack. A preview changes nothing, and what it would make is unknown."""

    def __init__(self, backend, scope, program, old, *, is_preview, targets=(), patches=None):
        self.backend, self.scope, self.program = backend, scope, program
        self.is_preview, self.targets, self.patches = is_preview, set(targets), patches
        self.old_outputs = outputs_in(old)
        self.root = {
            "urn": urn(scope, STACK_TYPE, f"{scope}-dev"),
            "type": STACK_TYPE,
            "outputs": self.old_outputs,
        }
        self.new, self.old = [], [each for each in old if each["type"] != STACK_TYPE]
        self.changes, self.planned, self.reads, self.served = [], [], {}, {}
        self.outputs = self.old_outputs
        self.replaced = []

    @property
    def plan(self):
        return Plan(tuple(self.changes), self.old_outputs, self.outputs, all_resources=tuple(self.planned))

    def checkpoint(self, pending=()):
        if not self.is_preview:
            self.backend.write(self.scope, [self.root, *self.new, *self.old], pending)
            if not pending:
                self.backend.after_write()

    def call(self, kind, record, act):
        if self.is_preview:
            return
        self.checkpoint([{"type": kind, "resource": record}])
        try:
            self.backend.before_call()
            act()
        except Failed:
            self.checkpoint()
            raise

    def live(self, wanted):
        return next((each for each in self.old if each["urn"] == wanted and not each.get("delete")), None)

    def run_program(self):
        own, passed_on = self.program
        exported = {self.scope: {}}
        for producer in programs.stacks_read(self.program, self.scope):
            exported[producer] = self.read(producer)

        def value(at, name):
            if exported[at].get(name) is None:
                raise Failed(f"Required output '{name}' does not exist on stack '{at}'")
            return exported[at][name]

        for name, item, uses in own:
            values = [value(at, used) for at, used, _ in uses]
            values = [
                text[::-1] if how == "hidden" and text != UNKNOWN else text
                for text, (_, _, how) in zip(values, uses, strict=True)
            ]
            sources = {"uses": [], "mentions": []}
            for at, used, how in uses:
                source = urn(self.scope, ITEM, used) if at == self.scope else self.reference_urn(at)
                sources["uses" if how == "hard" else "mentions"].append(source)
            outputs = self.register(name, programs.inputs_of(name, item, values), sources)
            exported[self.scope][name] = outputs and outputs["name" if item.fixed_name else "uid"]
        outputs = exported[self.scope] | {name: value(at, name) for at, name in passed_on}
        self.outputs = {name: text for name, text in outputs.items() if text is not None}

    def reference_urn(self, producer):
        return urn(self.scope, REFERENCE, f"organization/{producer}/{self.backend.stack}")

    def read(self, producer):
        name = f"organization/{producer}/{self.backend.stack}"
        outputs = self.reads[name] = dict(outputs_in(self.backend.records(producer)))
        if patch := self.patches and self.patches(name):
            self.served[name], outputs = patch, patch.apply(outputs)
        record = {"urn": self.reference_urn(producer), "type": REFERENCE, "id": name}
        self.old = [each for each in self.old if each["urn"] != record["urn"]]
        self.new.append(record | {"custom": True, "external": True, "outputs": {"outputs": outputs}})
        self.checkpoint()
        return outputs

    def register(self, name, inputs, sources):
        record = {"urn": urn(self.scope, ITEM, name), "type": ITEM, "custom": True}
        record |= {"propertyDependencies": sources, "dependencies": [*sources["uses"], *sources["mentions"]]}
        live = self.live(record["urn"])
        if self.targets and record["urn"] not in self.targets:
            if live:
                self.keep(live, live)
            return live and live["outputs"]
        before = live["inputs"] if live else {}
        inputs = {"name": before.get("name")} | inputs
        changed = [key for key in inputs if inputs[key] != before.get(key) or has_unknown(inputs[key])]
        forced = [key for key in changed if key in ("name", "zone", *inputs["replace_on"])]
        op = "create" if not live else "replace" if forced else "update" if changed else "same"
        if op in ("create", "replace"):
            if not inputs.get("takes_over"):
                inputs["name"] = f"{name}-{self.backend.random_word()}"
            earlier = self.backend.objects.get(inputs["name"], {})
            uid = UNKNOWN if self.is_preview else earlier.get("uid") or f"uid-{self.backend.random_word()}"
        else:
            uid = live["outputs"]["uid"]
        record |= {"id": inputs["name"], "inputs": inputs, "outputs": inputs | {"uid": uid}}
        if op != "same":
            kind = "updating" if op == "update" else "creating"
            self.call(kind, record, lambda: self.backend.save(record["id"], record["outputs"]))
            values = {key: shown(inputs[key]) for key in changed if key != "name" or inputs.get("takes_over")}
            change = ResourceChange(
                op,
                record["urn"],
                ITEM,
                name,
                tuple(values),
                values,
                forced_by=tuple(forced) if live else (),
                id=live and live["id"],
            )
            self.changes.append(change)
        self.planned.append(
            PlannedResource(op, record["urn"], ITEM, name, inputs, OPTIONS, live and live["id"])
        )
        if op == "replace":
            self.replaced.append(live | {"delete": True})
            self.old[self.old.index(live)] = self.replaced[-1]
        self.keep(record, None if op == "replace" else live)
        return record["outputs"]

    def keep(self, record, instead_of):
        self.old = [each for each in self.old if each is not instead_of]
        self.new.append(record)
        self.checkpoint()

    def save_outputs(self, *, is_held):
        gone = dict.fromkeys(self.old_outputs) if is_held else {}
        self.root = self.root | {"outputs": gone | self.outputs}
        self.checkpoint()

    def doomed(self):
        return [each for each in reversed(self.old) if not self.targets or each["urn"] in self.targets]

    def delete_the_rest(self):
        for record in self.doomed():
            if record["type"] == ITEM:
                self.call(
                    "deleting", record, lambda record=record: self.backend.delete(self.scope, record["id"])
                )
                if not any(record is each for each in self.replaced):
                    before, is_old = json.loads(json.dumps(record["inputs"])), bool(record.get("delete"))
                    self.changes.append(
                        ResourceChange(
                            "delete",
                            record["urn"],
                            ITEM,
                            name_of(record),
                            before=before,
                            id=record["id"],
                            old_copy=is_old,
                        )
                    )
            self.old = [each for each in self.old if each is not record]
            self.checkpoint()
