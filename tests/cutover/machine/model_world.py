"""The machine's fast world: the real engine, gates and runners, over a model of Pulumi and with no git."""

import hashlib
import json
from concurrent.futures import Future
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from pulumi_pipeline.deployed.applied_files import AppliedFiles
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.engine.run import run
from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.gates.gate import Objection
from pulumi_pipeline.gates.hold import Held
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.moves.rehearsal import Rehearsal
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome
from pulumi_pipeline.pulumi_cli.operations.recording import Recording
from pulumi_pipeline.pulumi_cli.state.locks import Lock
from pulumi_pipeline.steps.runner import failure
from pulumi_pipeline.steps.stack.deploy import DeployRunner
from pulumi_pipeline.steps.stack.previews import Preview, Previewer
from pulumi_pipeline.workspace.config.keys import Config, Moved
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.pipeline import Pipeline
from tests.cutover.machine import programs
from tests.cutover.machine.model_pulumi import ITEM, Backend, Failed, Killed, Operation, name_of, urn

NOWHERE = Path("/no-such-repository")


class AtOnce:
    """An executor with no threads, so that a seed always tells the same story."""

    def __init__(self, workers=None):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *error):
        pass

    def map(self, function, items):
        return map(function, items)

    def submit(self, function, *arguments):
        future = Future()
        future.set_result(function(*arguments))
        return future


def carry_out(work, order):
    """As the engine does, but an error that nobody foresaw fails the test and not only the step."""
    try:
        return work(order)
    except PipelineError as error:
        return failure(error)


class ModelWorld:
    """One is installed for a test, and started anew for each sequence."""

    def __init__(self, monkeypatch):
        def patch(name, value):
            monkeypatch.setattr(f"pulumi_pipeline.{name}", value)

        monkeypatch.setenv("PULUMI_BACKEND_URL", "s3://model")
        for module in ("engine.run", "system.parallel"):
            patch(f"{module}.ThreadPoolExecutor", AtOnce)
        patch("steps.context.RunFolder", lambda: SimpleNamespace(path=NOWHERE, restore=list, close=dict))
        patch("pulumi_cli.state.inventory.recall", lambda key, kind: self.cache.get(key))
        patch("pulumi_cli.state.inventory.store", lambda key, value: self.cache.update({key: value}))
        for module in ("pulumi_cli.listing", "pulumi_cli.state.export", "pulumi_cli.state.history"):
            patch(f"{module}.ask", self.ask)
        for module in ("pulumi_cli.state.locks", "deployed.deployed", "steps.stack.operations"):
            patch(f"{module}.read_locks", self.locks)
        for module in ("cutover.runner", "moves.runner"):
            patch(f"{module}.save_states", lambda states: NOWHERE)
        patch("pulumi_cli.state.state_file.ask_in_stub_project", self.import_state)
        patch("steps.stack.requirements.find_pulumi", lambda stack: "pulumi")
        patch("steps.stack.previews.read_stack_file", lambda estate, stack: {})
        patch("steps.stack.diff.why_unbound", lambda *_, exact: None)
        patch("steps.stack.operations.bound_up", self.up)
        patch("steps.stack.operations.operate", self.mark)
        patch("steps.stack.operations.bound_destroy", self.destroy)
        patch("steps.stack.operations.learn_deployed", lambda *_: None)
        patch("engine.run.carry_out", carry_out)
        monkeypatch.setattr(Path, "mkdir", lambda *_, **__: None)
        monkeypatch.setattr(Pipeline, "git", None)
        monkeypatch.setattr(Pipeline, "environment_edges", lambda *_: [])
        monkeypatch.setattr(Previewer, "relayed", lambda previewer, patches: self.preview(previewer, patches))
        monkeypatch.setattr(Previewer, "plain", lambda previewer, *_: self.plain_preview(previewer))
        monkeypatch.setattr(
            Rehearsal, "_write_copy", lambda self, state: setattr(self, "copy", state.records)
        )
        monkeypatch.setattr(AppliedFiles, "digests", lambda _, stack, **__: self.digests(stack.scope))
        monkeypatch.setattr(AppliedFiles, "commit_with", lambda *_: None)
        monkeypatch.setattr(AppliedFiles, "subject", lambda *_: "A change")
        monkeypatch.setattr(DeployRunner, "_files", lambda runner, afresh: self.digests(runner._stack.scope))
        monkeypatch.setattr(Held, "__init__", lambda gate, context: super(Held, gate).__init__(context))
        monkeypatch.setattr(Held, "check", lambda _, subject: self.hold_on(subject))
        monkeypatch.setattr(Held, "notes", lambda _: ())

    # What the machine asks of a world.

    def start(self, items, scopes):
        self.scopes, self.backend = scopes, Backend(scopes)
        self.cache, self.held, self.said = {}, set(), ""
        self.is_dead = False
        self.before_up = None
        self.commit(items, [])
        for scope in scopes:
            self.bare_up(scope, self.digests(scope).stamp(None, targeted=False))

    @property
    def objects(self):
        return list(self.backend.objects.values())

    @property
    def deletes_in_use(self):
        return self.backend.deletes_in_use

    def commit(self, items, entries):
        self.programs = {scope: programs.program_of(items, scope) for scope in self.scopes}
        self._digests = {
            scope: Digests(hashlib.sha256(repr(program).encode()).hexdigest()[:16], "0")
            for scope, program in self.programs.items()
        }
        moved = tuple(Moved(f"{a}/dev", f"{b}/dev", (f"{ITEM}::{name}",)) for a, b, name in entries)
        projects = {
            scope: Project(scope, scope, NOWHERE / scope / "Pulumi.yaml", "python", NOWHERE / scope)
            for scope in self.scopes
        }
        stacks = {
            f"{scope}/dev": Stack(f"{scope}/dev", "dev", project) for scope, project in projects.items()
        }
        self.pipeline = Pipeline(
            Estate(NOWHERE, NOWHERE, Config(moved=moved), projects, stacks), Extensions()
        )

    def holders(self):
        found = {}
        for scope in self.scopes:
            for record in self.backend.records(scope):
                if record["type"] == ITEM and not record.get("delete"):
                    found.setdefault(name_of(record), set()).add(scope)
        return found

    def is_halfway(self):
        states = self.backend.states.values()
        return any(state.get("pending_operations") for state in states) or any(
            record.get("delete") for scope in self.scopes for record in self.backend.records(scope)
        )

    def run(self, action, words, trouble=None, after=0):
        def values(flag):
            return tuple(words[at + 1] for at, word in enumerate(words) if word == flag)

        flags = {name: f"--{name}" in words for name in ("all", "pending", "downstream")}
        request = Request(
            action=action,
            selection=Selection(steps=values("--step"), **flags),
            targets=tuple(urn(values("--step")[0][0], ITEM, name) for name in values("--target")),
            keep_going="--keep-going" in words,
            wait="--wait" in words,
            allow=frozenset(["checkout", "rollback", *values("--allow")]),
            parallel=1 + self.backend.ticks % 3,
            yes=True,
        )
        self.arrange(trouble, after)
        try:
            report = self.report = run(self.pipeline, request, Listener())
        except Killed:
            return "killed"
        except PipelineError as error:
            self.said = str(error)
            return 2
        finally:
            self.arrange(None, 0)
        errors = [step.error for step in report.steps if step.error]
        refusals = [gate.reasons for _, gate in report.all_gates() if gate.verdict == "refused"]
        self.said = str((errors, refusals, [(step.id, step.status, step.reason) for step in report.steps]))
        return int(report.exit_code)

    def arrange(self, trouble, after):
        backend, left = self.backend, [after]

        def count_down():
            left[0] -= 1
            if left[0] == -1:
                self.is_dead = trouble == "kill"
                raise Killed if self.is_dead else Failed("The cloud refused.")

        self.is_dead = False
        backend.before_call = count_down if trouble in ("fail", "kill") else lambda: None
        # Half of the kills come between two steps, which leaves no pending operation.
        backend.after_write = count_down if trouble == "kill" and backend.ticks % 2 else lambda: None
        self.before_up = (lambda: self.bare_up(self.scopes[-1])) if trouble == "teammate" else None

    def clear_faults(self):
        """Do as the messages advise: `pulumi cancel`, and a refresh that drops the pending operations."""
        backend = self.backend
        backend.locked.clear()
        for scope in self.scopes:
            if backend.states[scope].get("pending_operations"):
                backend.write(scope, backend.records(scope))
                backend.end(scope, "refresh", True, "", False)

    def pending(self):
        deployed = Deployed(self.pipeline)
        return [step for step, stack in self.pipeline.stacks.items() if deployed.why_pending(stack)]

    def hold(self, scope):
        self.held.add(f"{scope}/dev")

    def release(self, scope):
        self.held.discard(f"{scope}/dev")

    def another_clone(self):
        self.cache.clear()

    def bare_up(self, scope, message=""):
        if scope in self.backend.locked or self.backend.states[scope].get("pending_operations"):
            return "locked"
        return self.apply(scope, message, (), lambda operation: True)[1] or "ok"

    # What the product asks of Pulumi.

    def digests(self, scope):
        return self._digests[scope]

    def hold_on(self, subject):
        is_held = subject.step.id in self.held
        return None if subject.moment == "plan" else [Objection("Held.", stops_step_alone=True)] * is_held

    def locks(self, stack, strict=False):
        return [Lock("a run")] * (stack.scope in self.backend.locked)

    def ask(self, stack, *arguments):
        backend = self.backend
        if self.is_dead:
            raise Killed
        if arguments[1] == "export":
            name = flag(arguments, "stack")[0].split("/")
            state = backend.states[name[1] if len(name) == 3 else stack.scope]
            return json.dumps({"version": 3, "deployment": state}).encode()
        if arguments[1] == "history":
            page = int(arguments[-1].partition("=")[2])
            return json.dumps(backend.histories[stack.scope][25 * (page - 1) : 25 * page]).encode()
        rows = [
            {"name": f"organization/{scope}/dev", "resourceCount": len(backend.records(scope))}
            | ({"lastUpdate": state["manifest"]["time"]} if state else {})
            for scope, state in backend.states.items()
        ]
        return json.dumps(rows).encode()

    def import_state(self, stack, *arguments, given):
        deployment = json.loads(given)["deployment"]
        assert datetime.fromisoformat(deployment["manifest"]["time"]) > datetime(2021, 1, 1, tzinfo=UTC)
        check_order(deployment["resources"])
        self.backend.write(stack.scope, deployment["resources"])
        self.backend.after_write()

    def preview(self, previewer, patches):
        scope = previewer.stack.scope
        old = previewer.copy if getattr(previewer, "has_copy", False) else self.backend.records(scope)
        operation = Operation(
            self.backend,
            scope,
            self.programs[scope],
            old,
            is_preview=True,
            targets=previewer.targets,
            patches=patches,
        )
        error = None
        try:
            operation.run_program()
            operation.delete_the_rest()
        except Failed as failure:
            error = StepFailed(str(failure))
        return Preview(operation.plan, operation.reads, error, operation.served, recording=Recording({}, {}))

    def plain_preview(self, previewer):
        preview = self.preview(previewer, None)
        return Outcome(preview.plan, preview.reads, preview.error)

    def apply(self, scope, message, targets, may_delete):
        backend = self.backend
        operation = Operation(
            backend, scope, self.programs[scope], backend.records(scope), is_preview=False, targets=targets
        )
        backend.locked.add(scope)
        ending = None
        try:
            operation.run_program()
            operation.save_outputs(is_held=True)
            if may_delete(operation):
                operation.delete_the_rest()
                operation.save_outputs(is_held=False)
            else:
                ending = "held"
        except Failed as failure:
            ending = str(failure)
        backend.end(scope, "update", ending is None, message, bool(targets))
        return operation, ending

    def up(self, stack, flags, place, terms, begun):
        if self.before_up and stack.scope != self.scopes[-1]:
            before_up, self.before_up = self.before_up, None
            before_up()

        def may_delete(operation):
            planned = {(each.urn, each.id) for each in terms.plan.resources if each.destructive}
            if not planned >= {
                (each["urn"], each["id"]) for each in operation.doomed() if each["type"] == ITEM
            }:
                raise Failed("It was about to delete what its plan didn't show.")
            if terms.delays_deletes:
                return False
            return not (terms.plan.waiting_deletes and terms.may_delete) or terms.may_delete()

        operation, ending = self.apply(
            stack.scope, flag(flags, "message")[0], flag(flags, "target"), may_delete
        )
        error = StepFailed(ending) if ending not in (None, "held") else None
        return Outcome(operation.plan, operation.reads, error, deletes_delayed=ending == "held")

    def mark(self, stack, verb, flags, place):
        """A refresh of nothing, which only adds to the history."""
        if self.is_dead:
            raise Killed
        if stack.scope in self.backend.locked:
            return Outcome(Plan(), {}, StepFailed("The stack is locked."))
        self.backend.end(stack.scope, verb, True, flag(flags, "message")[0], True)
        return Outcome(Plan(), {}, None)

    def destroy(self, stack, place, targets, message, planned, runs_program):
        backend, scope = self.backend, stack.scope
        operation = Operation(backend, scope, None, backend.records(scope), is_preview=False, targets=targets)
        error = None
        try:
            if targets and any({*targets} & {*each.get("dependencies", ())} for each in operation.old):
                raise Failed("A resource that depends on it wasn't targeted.")
            operation.delete_the_rest()
            if not targets:
                backend.write(scope, [])
        except Failed as failure:
            error = StepFailed(str(failure))
        backend.end(scope, "destroy", error is None, "", bool(targets))
        return Outcome(operation.plan, {}, error)


def flag(flags, name):
    return [each.partition("=")[2] for each in flags if each.startswith(f"--{name}=")]


def check_order(records):
    """Pulumi imports a state only if a live record comes before its old copies, and after what it needs."""
    seen = set()
    for record in records:
        assert record.get("delete") or record["urn"] not in seen
        present = {each["urn"] for each in records}
        assert seen >= {*record.get("dependencies", ())} & present
        seen.add(record["urn"])
