"""Two cheap estates for `ci-run`: Python steps on the real engine, and stacks on an engine with no Pulumi."""

import re
from datetime import UTC, datetime
from functools import partial

import pytest
from msgspec.structs import replace

from pulumi_pipeline.commands.ci_run import job
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.gates.approved import objections
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.report import Drift, GateResult
from pulumi_pipeline.pulumi_cli.state.history import History
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.workspace.changes.attribution import find_base, paths_since
from tests.ci.hosts.github import GitHub
from tests.ci.hosts.gitlab import GitLab
from tests.ci.support import change, report, step

on_github = pytest.mark.parametrize("host_type", [GitHub], ids=["github"])
on_gitlab = pytest.mark.parametrize("host_type", [GitLab], ids=["gitlab"])

CONFIG = "scopes_dir: deploy\nexclude: ['unused/*']\nwatch: {web/dev: [web.txt], db/dev: [db.txt]}\n"
STEPS = """
    import os

    def making(scope):
        @step(scope, "dev", actions=["diff", "deploy"])
        def make(context):
            made = (context.root.parent / "notes").read_text().split()
            for name in (context.root / f"{scope}.txt").read_text().split():
                if name == "spy":
                    context.run(["sh", "-c", "env > ../environment"])
                if name == f"fails-in-{context.action}":
                    raise RuntimeError("It broke.")
                if name not in made:
                    context.report_change(name, "create")
                    if context.action == "deploy":
                        note(name)
        return make

    ns = namespace(steps=[making("web"), making("db")])
"""


def lay_out_python_steps(repo):
    """Each step makes the words in its text file, by adding them to `repo.notes`."""
    repo.lay_out("unused/dev")
    for name, text in {".pulumi-pipeline.yaml": CONFIG, "web.txt": "", "db.txt": "", "../notes": ""}.items():
        repo.write(name, text)
    repo.define(STEPS)


def reviewed(forge, files, **more):
    """A pull request that is previewed and approved."""
    pull = forge.open(files, **more)
    assert forge.preview(pull).code == 0
    forge.approve(pull)
    return pull


def plan_id_in(text):
    return re.search(r"set to `(\d+-[0-9a-f]{12})`", text)[1]


class FakeEngine:
    """Stands for the engine and the backend. A stack has a resource for each `.txt` file in its folder."""

    def __init__(self, repo, monkeypatch, *steps):
        repo.lay_out(*steps)
        commit = repo.push()
        self.made = {name: set() for name in steps}
        self.history = {name: [self._update(commit)] for name in steps}
        # The steps that a deploy defers, and those that fail in any run but a diff.
        self.waiting, self.failing = set(), set()
        # Whether a gate refuses every deploy, and the Python steps that deploys have run.
        self.is_frozen, self.ran = False, []
        self.drift = {}
        self.requests = []
        monkeypatch.setattr(job, "perform", partial(job.perform, run=self._run))
        monkeypatch.setattr(Inventory, "load", lambda *_: None)
        monkeypatch.setattr(Inventory, "summary", lambda *_: pytest.fail("There is no state to read."))
        monkeypatch.setattr(History, "_as_recorded", lambda history: iter(self.history[history._stack.id]))
        monkeypatch.setattr(Deployed, "for_selection", lambda pipeline, _: Deployed(pipeline))
        monkeypatch.setattr(Deployed, "why_pending", lambda _, stack: sorted(self._to_do(stack)))

    @property
    def deploys(self):
        return [each for each in self.requests if each.action == "deploy"]

    def _update(self, commit, result="succeeded"):
        return Update(kind="update", result=result, time=datetime.now(UTC), commit=commit)

    def _to_do(self, stack):
        return {file.stem for file in stack.project.directory.glob("*.txt")} ^ self.made[stack.id]

    def _plan(self, stack):
        names = sorted(self._to_do(stack))
        return step(
            stack.id, *(change("delete" if name in self.made[stack.id] else "create", name) for name in names)
        )

    def _run(self, pipeline, request, listener):
        self.requests.append(request)
        commit, selection = pipeline.git.run("rev-parse", "HEAD"), request.selection
        if request.action == "deploy":
            steps = list(self._deploy(pipeline, request.approved, commit))
        elif request.action == "drift":
            steps = list(map(self._drifted, pipeline.stacks))
        elif selection.changed:
            paths = paths_since(pipeline.git, find_base(pipeline.git, selection.since)[0])
            changed = {name for path in paths for name in pipeline.owners(path)}
            steps = list(map(self._plan, pipeline.stacks_among(sorted(changed))))
            steps += map(step, changed & pipeline.python.keys())
        else:
            stacks = pipeline.stacks.values()
            named = (
                each
                for each in stacks
                if matches_any(selection.steps, each.id) or (selection.pending and self._to_do(each))
            )
            steps = list(map(self._plan, named))
        done = report(*steps, action=request.action, commit=commit)
        return replace(done, ok=not done.exit_code)

    def _deploy(self, pipeline, approved, commit):
        plans = {
            each.id: self._plan(pipeline.stacks[each.id]) if each.id in pipeline.stacks else each
            for each in approved.steps
        }
        if self.is_frozen:
            gates = (GateResult("freeze", "refused", ("It is Friday.",)),)
            yield from (replace(plan, status="refused", gates=gates) for plan in plans.values())
            return
        if reasons := [found.reason for each in approved.steps for found in objections(each, plans[each.id])]:
            gates = (GateResult("approved", "refused", tuple(reasons)),)
            yield from (replace(plan, status="refused", gates=gates) for plan in plans.values())
            return
        for name, plan in plans.items():
            if name in self.waiting:
                yield replace(plan, status="deferred", reason="It waits.")
            elif name in pipeline.python:
                self.ran.append(name)
                yield replace(plan, applied=True)
            elif name in self.failing:
                self.history[name].insert(0, self._update(commit, "failed"))
                yield replace(plan, status="failed", error="It broke.", applied=True)
            else:
                self.made[name] ^= {each.name for each in plan.resources}
                self.history[name].insert(0, self._update(commit))
                yield replace(plan, applied=True)

    def _drifted(self, name):
        if name in self.failing:
            return step(name, status="failed", error="It broke.")
        found = (
            (change("update", values={"size": self.drift[name]}, before={"size": 1}),)
            if name in self.drift
            else ()
        )
        return step(name, drift=Drift(changed=found))
