"""The roll-out's world with commits, so that the `revert` verb and `removed` run on the model too."""

import json
from types import SimpleNamespace

from msgspec.structs import replace

from pulumi_pipeline.deployed.applied_files import AppliedFiles
from pulumi_pipeline.engine.run import run
from pulumi_pipeline.gates.gate import Objection
from pulumi_pipeline.gates.hold import Held
from pulumi_pipeline.model.layout import Pin
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack
from pulumi_pipeline.repository.holds import Hold, Person
from pulumi_pipeline.revert.holds import Holder
from pulumi_pipeline.revert.run import revert
from pulumi_pipeline.rollout import on_failure
from pulumi_pipeline.steps.stack.deploy import DeployRunner
from pulumi_pipeline.workspace.pipeline import Pipeline
from tests.cutover.machine.model_pulumi import EPOCH
from tests.cutover.machine.model_world import NOWHERE, flag
from tests.cutover.machine.rollout_world import RolloutWorld


class BackWorld(RolloutWorld):
    """It stands in for git, the work trees of old commits, and the holds on origin."""

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)

        def patch(name, value):
            monkeypatch.setattr(f"pulumi_pipeline.{name}", value)

        installer = SimpleNamespace(install=lambda *_: None)
        checkouts = SimpleNamespace(stack_at=self.stack_at, installer=installer, notes=[], close=dict)
        for module in ("revert.run", "steps.context"):
            patch(f"{module}.Checkouts", lambda *_: checkouts)
        for module in ("revert.applies", "revert.targets", "removed.runner"):
            patch(f"{module}.obtain", lambda git, commit: commit in self.commits)
        patch("repository.commits.resolve", lambda git, commit: commit)
        patch("repository.commits.subject", lambda git, commit: "A change")
        patch("revert.run._config_at", lambda *_: self.pipeline.config)
        patch("revert.targets.holds_on", lambda git, steps: self.revert_holds)
        patch("deployed.applied_files.Tree", lambda files, git, commit: self.tree_at(commit))
        patch("deployed.deployed.with_removed", lambda pipeline, *_: pipeline.with_stacks(self.leaving()))
        patch("gates.rollback.LastUpdates.unseen", lambda *_: None)
        patch("deployed.runs.check_login", lambda stack: None)
        patch("deployed.runs.find_pulumi", lambda stack: None)
        patch("removed.runner.remove_stack", lambda stack: self.gone.add(stack.id))
        monkeypatch.setattr("tests.cutover.machine.model_world.run", self.perform)
        monkeypatch.setattr(AppliedFiles, "git", None)
        monkeypatch.setattr(AppliedFiles, "digests", lambda _, stack, **__: self.files_of(stack))
        monkeypatch.setattr(AppliedFiles, "commit_with", lambda _, stack, files: self.commit_of(stack))
        monkeypatch.setattr(
            AppliedFiles, "is_committed_as", lambda _, stack, files, at: self.files_at(at, stack.id) == files
        )
        monkeypatch.setattr(DeployRunner, "_files", lambda runner, afresh: self.files_of(runner._stack))
        monkeypatch.setattr(Holder, "_hold", lambda _, step, commit, run: self.take_hold(step, commit))
        monkeypatch.setattr(Held, "check", lambda gate, subject: self.holds_for(gate.request, subject))

    def start(self, items, scopes):
        self.commits, self.pins, self.revert_holds = {}, {}, {}
        self.removed, self.gone, self.came_back = set(), set(), set()
        self.is_reverting, self.updating_next, self.lost_unasked = False, None, []
        super().start(items, scopes)

    # Commits.

    def commit(self, items, entries):
        super().commit(items, entries)
        self.head = f"{len(self.commits) + 1:040x}"
        self.commits[self.head] = self.programs_of, self._digests
        self.revert_holds = {
            step: hold
            for step, hold in self.revert_holds.items()
            if self.files_at(hold.until_changed, step) == self.files_at(self.head, step)
        }
        self.list_stacks()

    def list_stacks(self):
        estate = self.pipeline.estate
        stacks = {
            step: replace(stack, removed=stack.scope in self.removed)
            for step, stack in estate.stacks.items()
            if step not in self.gone
        }
        config = replace(estate.config, removed=tuple(f"{scope}/*" for scope in sorted(self.removed)))
        self.pipeline = Pipeline(replace(estate, stacks=stacks, config=config), self.extensions)

    def leaving(self):
        return [stack for stack in self.pipeline.stacks.values() if stack.removed]

    def files_at(self, commit, step):
        return self.commits[commit][1][step[0]]

    def commit_of(self, stack):
        return stack.pin.commit if stack.pin else self.head

    def files_of(self, stack):
        return self.files_at(self.commit_of(stack), stack.id)

    def digests(self, scope):
        return self.files_at(self.pins.get(self.updating_next, self.head), scope)

    def tree_at(self, commit):
        blobs = {f"{scope}/Pulumi.yaml" for scope in self.scopes}
        return SimpleNamespace(digests=lambda stack: self.files_at(commit, stack.id), blobs=blobs)

    def stack_at(self, stack, commit, digests):
        self.pins[stack.id] = commit
        return replace(stack, pin=Pin(commit, digests, NOWHERE))

    def enter(self, name):
        super().enter(name)
        self.programs = {
            scope: self.commits[self.pins.get(f"{scope}/{name}", self.head)][0][name][scope]
            for scope in self.scopes
        }

    # Holds.

    def take_hold(self, step, commit):
        self.revert_holds.pop(step, None)
        if self.files_at(commit, step) != self.files_at(self.head, step):
            self.ticks += 1
            self.revert_holds[step] = Hold(
                step=step,
                who=Person("someone", ""),
                why="reverted",
                since=self.now,
                until_changed=self.head,
                reverted_to=commit,
            )

    def holds_for(self, request, subject):
        if subject.step.id in self.revert_holds and not request.revert and subject.moment == "admission":
            return [Objection("Held by a revert.", stops_step_alone=True)]
        return self.hold_on(subject)

    # Runs.

    def run(self, action, words, trouble=None, after=0):
        self.words = words
        try:
            return super().run(action, words, trouble, after)
        finally:
            self.pins, self.is_reverting = {}, False
            self.list_stacks()

    def perform(self, pipeline, request, listener):
        """Do as the `deploy` and `revert` commands do."""
        stacks = {step: stack for step, stack in pipeline.stacks.items() if not stack.removed}
        words, pipeline = self.words, Pipeline(replace(pipeline.estate, stacks=stacks), self.extensions)
        if request.action == "revert":
            self.is_reverting = True
            where = {flag[2:]: words[words.index(flag) + 1] for flag in ("--to", "--run") if flag in words}
            return revert(pipeline, request, listener, **where)
        request, stood = replace(request, revert_on_failure="--revert-on-failure" in words), self.uids()
        report = run(pipeline, request, listener)
        if not on_failure.is_called_for(request, report):
            return report
        self.is_reverting, stood = True, stood & self.uids()
        try:
            return on_failure.taken_back(pipeline, request, report, listener)
        finally:
            self.lost_unasked += stood - self.uids()

    def uids(self):
        return {each["uid"] for backend in self.backends.values() for each in backend.objects.values()}

    def ask(self, stack, *arguments):
        answer = super().ask(stack, *arguments)
        if arguments[1] not in ("export", "history"):
            rows = json.loads(answer)
            return json.dumps(
                [row for row in rows if row["name"].partition("/")[2] not in self.gone]
            ).encode()
        name = flag(arguments, "stack")[0].split("/")
        if f"{name[1] if len(name) == 3 else stack.scope}/{name[-1]}" in self.gone:
            raise NoSuchStack("It has been removed.")
        return answer

    def up(self, stack, flags, place, terms, begun):
        self.updating_next = stack.id
        try:
            return super().up(stack, flags, place, terms, begun)
        finally:
            self.updating_next = None
            if self.is_reverting:
                self.came_back.add(stack.id)

    def destroy(self, stack, *arguments, **options):
        self.enter(stack.name)
        self.updating = stack.id
        try:
            return super().destroy(stack, *arguments, **options)
        finally:
            self.updating = None

    # What is early.

    def saw_change(self, values):
        if not self.is_reverting:
            self.came_back.discard(self.updating)
            super().saw_change(values)
        elif self.updating:
            self.changed[self.updating] = self.now

    def saw_delete(self, doomed):
        """A revert's own deletes wait for checks, and for no bake."""
        settings = self.settings
        if self.is_reverting:
            self.settings = {step: replace(each, bake=None) for step, each in settings.items()}
        super().saw_delete(doomed)
        self.settings = settings

    def is_proven(self, step, since=None):
        """A program that has baked once needs only its check when a revert brings it back."""
        if step[0] in self.removed:
            return True
        if step in self.came_back and (step, self.running[step]) in self.has_proven:
            passed = self.passed.get(step, EPOCH) >= (since or self.changed.get(step, EPOCH))
            return passed or not (step in self.settings and self.settings[step].verify)
        return super().is_proven(step, since)
