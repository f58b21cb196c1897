"""Works out a deploy's steps and their order, for a CI system to run on many machines."""

from collections.abc import Collection, Iterable
from itertools import pairwise

from msgspec.structs import replace

from pulumi_pipeline.ci.units import Grouping, group
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.engine.ordering import in_lanes, with_preferences, with_promotion
from pulumi_pipeline.engine.run import run
from pulumi_pipeline.engine.selector import Selector, learn_upstream
from pulumi_pipeline.engine.validate import check_request, reviewed_steps
from pulumi_pipeline.gates.approved import steps_left_out
from pulumi_pipeline.model.edges import Edge
from pulumi_pipeline.model.errors import PipelineError, StepStopped
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import literal_pattern, scope_of
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.report import Report, StepReport
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.steps.stack.requirements import check_stack
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.graph.cycles import check_no_cycle
from pulumi_pipeline.workspace.graph.order import Graph, Waits, in_order, reach
from pulumi_pipeline.workspace.pipeline import Pipeline


def hand_off(pipeline: Pipeline, request: Request, listener: Listener, *, preview: bool) -> Grouping:
    """Group the steps of the deploy in `request` for CI jobs. Nothing is applied."""
    check_request(request, attended=False, own_gates=pipeline.extensions.gates)
    survey = _Survey(pipeline, request)
    if request.approved:
        survey.learn(request.approved)
    elif preview:
        survey.preview(listener)
    waits = survey.waits()
    grouping = group(survey.pipeline, survey.graph, waits, survey.cutovers)
    warnings = (*survey.warnings, *survey.doubts(), *grouping.warnings)
    return replace(grouping, warnings=tuple(dict.fromkeys(warnings)))


class _Survey:
    def __init__(self, pipeline: Pipeline, request: Request) -> None:
        self._deployed = Deployed.for_request(pipeline, request)
        self.pipeline = pipeline = self._deployed.pipeline
        self._request = request
        self.graph = pipeline.new_graph()
        selector = Selector(self._deployed, request.selection, self.graph, self._find_edges)
        choice = selector.select("deploy", reviewed_steps(pipeline, request))
        self._steps = set(choice.why)
        # Each step whose deletes wait, with each consumer that they wait for.
        self.cutovers: set[tuple[str, str]] = set()
        self.warnings = list(choice.notes)
        for stack in pipeline.stacks_among(sorted(self._steps)):
            self.warnings += check_stack(pipeline, request, stack, self._steps)
        learn_upstream(self.graph, self._steps, self._find_edges)
        # Each stack whose state may not show what its program reads now, and why no plan does.
        self._unsure = dict.fromkeys(self._edited(), "not previewed")

    def _find_edges(self, graph: Graph, steps: Iterable[str]) -> None:
        steps = list(steps)
        self._deployed.edges.add_edges(graph, steps)
        graph.add(self.pipeline.environment_edges(steps))

    def _edited(self) -> list[str]:
        deployed = self._deployed
        stacks = self.pipeline.stacks_among(sorted(self._steps))
        changed = parallel_map(
            lambda stack: (
                not deployed.inventory.summary(stack).resources or deployed.files.files_changed(stack)
            ),
            stacks,
        )
        return [stack.id for stack, answer in zip(stacks, changed, strict=True) if answer is not False]

    def preview(self, listener: Listener) -> None:
        selection = self._request.selection
        # These two depend on what every plan shows. Otherwise state speaks for a stack that is as applied.
        if not (selection.upstream or selection.downstream):
            selection = Selection(steps=tuple(map(literal_pattern, self._unsure)), exclusive=True)
        if self._steps and not selection.is_empty:
            plan = run(self.pipeline, replace(self._request, selection=selection, dry=True), listener)
            deletes = any(change.delete_can_wait for step in plan.steps for change in step.resources)
            if deletes and selection != self._request.selection and not plan.interrupted:
                # Only the consumers' own plans tell whether that is a cutover.
                plan = run(self.pipeline, replace(self._request, dry=True), listener)
            if plan.interrupted:
                raise StepStopped("The preview was interrupted.")
            self._steps |= {step.id for step in plan.steps}
            self.learn(plan)

    def learn(self, plan: Report) -> None:
        idle, every_step = steps_left_out(plan), set(self.pipeline.index.steps)
        for step in (step for step in plan.steps if step.id in self._steps):
            if self._request.approved and step.status in ("deferred", "failed", "cancelled"):
                raise PipelineError(
                    f"{step.id} was {step.status} at review, so its job would be refused.",
                    "Review it again, or leave it out with --stack or --step.",
                )
            if step.id in idle:
                self._steps.remove(step.id)
                self._unsure.pop(step.id, None)
            elif step.previewed and step.status != "failed":
                self.graph.drop(step.id, "state")
                self._unsure.pop(step.id, None)
            elif step.id in self.pipeline.stacks:
                self._unsure[step.id] = f"{step.status} in its preview"
                self.warnings.append(_why_unplanned(step))
            self.cutovers |= {(step.id, consumer) for consumer in step.deletes_after}
            known = every_step.intersection(step.needs)
            self.graph.add(self.pipeline.keep(Edge(step.id, other, "plan") for other in known))

    def waits(self) -> dict[str, set[str]]:
        pipeline, python = self.pipeline, self.pipeline.python
        steps = {step for step in self._steps if step not in python or "deploy" in python[step].actions}
        learn_upstream(self.graph, steps, self._find_edges)
        check_no_cycle(self.graph, steps)
        # Source can be wrong, so its edges give way to any other.
        waits = with_preferences(self.graph.waits(steps), self._order_in_source(steps))
        waits = with_promotion(pipeline.config, waits, pipeline.stacks)
        if self._request.parallel or pipeline.config.parallel:
            return waits
        return _one_at_a_time(in_lanes(waits, pipeline.stacks), pipeline.stacks)

    def _order_in_source(self, steps: set[str]) -> list[tuple[str, str]]:
        """Return the (earlier, later) pairs that source shows for stacks whose state may be out of date.

        The order also holds through steps that aren't selected.
        """
        graph = self.graph
        edges, _ = self.pipeline.source_edges(self._unsure)
        learn_upstream(graph, {edge.producer for edge in edges}, self._find_edges)
        return [
            (earlier, edge.consumer)
            for edge in edges
            for earlier in reach([edge.producer], lambda step: () if step in steps else graph.producers(step))
            if earlier in steps and earlier != edge.consumer
        ]

    def doubts(self) -> list[str]:
        by_cause = grouped((cause, step) for step, cause in sorted(self._unsure.items()))
        return [
            f"An edge may be unknown for {some(steps, 10)}: {cause}, and not deployed as its files stand. "
            "Its job could start before a producer's. Declare what it reads under `needs`."
            for cause, steps in by_cause.items()
        ]


def _why_unplanned(step: StepReport) -> str:
    ending = {"failed": "failed", "deferred": "was deferred"}.get(step.status, "ended")
    lines = (step.error or step.reason or "").strip().split("\n")
    return f"The preview of {step.id} {ending}: {lines[-1 if 'Traceback' in (step.error or '') else 0]}"


def _one_at_a_time(waits: Waits, stacks: Collection[str]) -> dict[str, set[str]]:
    """Chain each scope's stacks, because nothing else keeps separate jobs from running them at once."""
    chained = {step: set(earlier) for step, earlier in waits.items()}
    lanes = grouped((scope_of(step), step) for step in in_order(waits) if step in stacks)
    for earlier, later in (pair for lane in lanes.values() for pair in pairwise(lane)):
        chained[later].add(earlier)
    return chained
