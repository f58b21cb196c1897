"""Steps that do nothing but what a test scripts, so that the engine runs without Pulumi or git."""

import signal
from collections import Counter
from pathlib import Path

from pulumi_pipeline import step
from pulumi_pipeline.engine.run import run
from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.model.edges import Edge
from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.steps.runner import Applied, Planned, Result
from pulumi_pipeline.workspace.config.keys import Config
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.pipeline import Pipeline


class Script(Listener):
    """What each step needs and does. An event is a method of the runner, and a step: ("apply", "a/x").

    `needs` are declared. `reads` show in a step's plan, and `late_reads` only in one made at its turn.
    `moves` is how often a step's basis has changed. `on` has a function to call at an event.
    The plans of the steps in `up_to_date` say that they need no apply, and those in `exports` get a new
    output that no plan showed. With `has_lanes`, each scope is a lane.
    """

    def __init__(self, needs, reads=None, late_reads=None, failing=(), moves=(), on=None, **extensions):
        self.needs, self.reads, self.late_reads = needs, reads or {}, late_reads or {}
        self.failing, self.moves, self.on, self.extensions = (
            set(failing),
            Counter(moves),
            on or {},
            extensions,
        )
        self.deletes, self.updates, self.has_cutover = set(), set(), False
        self.up_to_date, self.exports, self.has_lanes = set(), set(), False
        self.events = []

    def carry_out(self, selected=None, action="deploy", parallel=1, config=None, request=None, **flags):
        steps = [
            step(*name.split("/"), actions=action, needs=sorted(needed))(print)
            for name, needed in self.needs.items()
        ]
        nowhere = Path("/no-such-repository")
        estate = Estate(nowhere, nowhere, Config(**config or {}), {}, {})
        usual = {"yes": not self.attended, "allow": frozenset(["checkout"]), "parallel": parallel}
        selection = Selection(steps=tuple(selected or self.needs), **flags)
        asked = Request(action=action, selection=selection, **usual | (request or {}))
        pipeline = Pipeline(estate, Extensions(steps=steps, **self.extensions))
        return run(pipeline, asked, self, lambda context, name: FakeRunner(context, name, self))

    def step_ended(self, step):
        self.events.append((step.status, step.id))

    def those(self, kind, since=0):
        return [name for each, name in self.events[since:] if each == kind]


def interrupt(context):
    context.interrupt.receive(signal.SIGTERM)


class FakeRunner:
    has_action = True
    only_deletes = False

    def __init__(self, context, name, script):
        self.context, self.name, self.script = context, name, script
        self.place = context.new_environment(name)
        self.lane = name.partition("/")[0] if script.has_lanes else None
        self.has_previewed = self.has_applied = False

    def note(self, kind):
        event = (kind, self.name)
        self.script.events.append(event)
        self.script.on.get(event, lambda context: None)(self.context)
        if event in self.script.failing:
            raise StepFailed("Scripted.")

    def edges(self, *sources):
        return tuple(
            Edge(self.name, each, "plan") for source in sources for each in source.get(self.name, ())
        )

    def planned(self):
        deletes = [ResourceChange("delete", "urn", "type", "db")] if self.name in self.script.deletes else []
        update = (
            [ResourceChange("update", "other", "type", "web")] if self.name in self.script.updates else []
        )
        plan = Plan(tuple(deletes if self.has_applied else deletes + update))
        is_up_to_date = self.name in self.script.up_to_date
        planned = Planned(plan, can_delay_deletes=self.script.has_cutover, is_up_to_date=is_up_to_date)
        return Result("planned", planned=planned)

    def check_can_run(self, steps):
        return ()

    def plan(self, step, run):
        if not self.has_previewed:
            self.has_previewed = True
            self.note("plan")
            return Result("queued", edges=self.edges(self.script.reads), waits_for=frozenset())
        if unplanned := frozenset(each.id for each in run.producers(self.name) if not each.is_planned):
            return Result("queued", waits_for=unplanned)
        return Result("deferred", "Scripted.") if self.script.late_reads.get(self.name) else self.planned()

    def is_stale(self, step, run):
        self.note("compare")
        self.script.moves[self.name] -= 1
        return self.script.moves[self.name] >= 0

    def is_still_up_to_date(self, step, run):
        return self.name in self.script.up_to_date

    def preview_early(self, step, run):
        self.note("early")

    def replan(self, step, run):
        self.note("replan")
        edges = self.edges(self.script.reads, self.script.late_reads)
        read = {edge.producer for edge in edges} & run.steps.keys()
        ahead = frozenset(name for name in read if not run.has_ended_well(name))
        return Result("deferred", "Scripted.", edges=edges, waits_for=ahead) if ahead else self.planned()

    def apply(self, step, run):
        holds = bool(run.still_to_cut_over(step))
        if not self.has_applied:
            self.note("apply")
        if self.name in self.script.deletes and not holds:
            self.note("delete")
        self.has_applied = True
        done = Plan(step.plan.resources, {}, {"id": "new"} if self.name in self.script.exports else {})
        return Result("applied", applied=Applied(done, delays_deletes=holds))

    def verify(self):
        if self.has_applied:
            self.note("verify")

    def finish(self, step):
        self.note("finish")
