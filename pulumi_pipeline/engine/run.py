"""One run, from the request to the report. Every front comes through here.

One loop hands orders to workers and records their results on the board. Each phase of a run is that loop,
with another table of what to do for a step in each state.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import islice

from pulumi_pipeline.cutover import phases as cutover
from pulumi_pipeline.engine import orders
from pulumi_pipeline.engine.board import Board
from pulumi_pipeline.engine.ordering import default_parallel, in_lanes, with_preferences
from pulumi_pipeline.engine.orders import Order, Work, carry_out
from pulumi_pipeline.engine.ready_queue import Queue
from pulumi_pipeline.engine.selector import Choice, Selector, learn_upstream
from pulumi_pipeline.engine.validate import check_request, check_targets, reviewed_steps
from pulumi_pipeline.extensions.context import check_it_ran
from pulumi_pipeline.extensions.prints import routing_prints
from pulumi_pipeline.gates.approved import steps_left_out
from pulumi_pipeline.gates.registry import Gates
from pulumi_pipeline.model.errors import PipelineError, StepStopped
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.masking import masked
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import MUTATIONS, Request
from pulumi_pipeline.pulumi_cli.cli import Unready
from pulumi_pipeline.rollout.waiting import Waiter
from pulumi_pipeline.sandboxes.entry import check_are_copies, entered
from pulumi_pipeline.steps import kinds
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Applied, Result, Runner, Snapshot, StepRun, failure
from pulumi_pipeline.steps.stack.followup import follow_up
from pulumi_pipeline.steps.states import BEING_CHECKED, STATES, UNAPPLIED, UNPLANNED, WENT_WRONG, State
from pulumi_pipeline.system.interrupt import Interrupt, interruptible
from pulumi_pipeline.workspace.graph.cycles import check_no_cycle
from pulumi_pipeline.workspace.graph.order import Waits, in_order, reach
from pulumi_pipeline.workspace.graph.selection import is_within
from pulumi_pipeline.workspace.pipeline import Pipeline

Phase = Mapping[State, Work]

_ADMITTING: Phase = {"new": orders.admit}
_PLANNING: Phase = {"new": orders.admit, "optional": orders.admit, "queued": orders.plan}
_PREPARING: Phase = {"planned": orders.prepare, "deferred": orders.prepare}
_APPLYING: Phase = {
    "planned": orders.check,
    "deferred": orders.check,
    "unneeded": orders.check,
    "ready": orders.apply,
    "stale": orders.replan,
    "applied": orders.verify,
    "verified": orders.finish,
}
_DELETING: Phase = {**_APPLYING, "awaiting": orders.resume}
_JUDGING: Phase = dict.fromkeys(("planned", "deferred", "failed"), orders.judge)


def run(
    pipeline: Pipeline,
    request: Request,
    listener: Listener,
    runner_for: Callable[[RunContext, str], Runner] = kinds.runner_for,
    choice: Choice | None = None,
) -> Report:
    """Select the steps, plan and gate them, ask once, apply them, and return the report.

    It raises `PipelineError` only before anything was changed.
    """
    check_request(request, attended=listener.attended, own_gates=pipeline.extensions.gates)
    with (
        Interrupt().listening() as interrupt,
        routing_prints(),
        entered(pipeline, request, lambda diff: run(pipeline, diff, Listener(), runner_for)) as inside,
        closing(RunContext(inside.pipeline, inside.request, listener, interrupt)) as context,
    ):
        return _Run(context, runner_for).carry_out(choice or inside.choice)


class _Run:
    def __init__(self, context: RunContext, runner_for: Callable[[RunContext, str], Runner]) -> None:
        self._context = context
        self._request = request = context.request
        self._runner_for = runner_for
        self._board = Board(context)
        self._parallel_is_set = bool(request.parallel or context.pipeline.config.parallel)
        self._parallel = request.parallel or context.pipeline.config.parallel or default_parallel()
        # The first step that went wrong. Nothing new starts after it.
        self._stopped_by: StepRun | None = None
        self._told_of_interrupt = False
        # The steps that have had their one chance of an early preview.
        self._looked_ahead: set[str] = set()
        self._announced: dict[str, tuple[State, Applied | None]] = {}

    def carry_out(self, choice: Choice | None) -> Report:
        """Take the run through its phases. An interrupt ends it early, and still gives a report."""
        try:
            self._select(choice)
            if self._board.steps:
                self._gates = Gates(self._context)
                self._plan()
                self._judge()
                if self._request.mutates and self._may_apply():
                    self._apply()
        except StepStopped:
            if not self._context.interrupt.requested:
                raise
        self._end_unstarted("skipped", "It wasn't started.")
        return self._board.report()

    def _select(self, choice: Choice | None) -> None:
        """Put the selected steps on the board, or those of `choice` if the caller has already selected."""
        board, request, pipeline = self._board, self._request, self._context.pipeline
        deployed = self._context.deployed
        self._selector = Selector(deployed, request.selection, board.graph, deployed.edges.add_edges)
        choice = choice or self._selector.select(request.action, reviewed_steps(pipeline, request))
        board.notes += choice.notes
        check_targets(pipeline, request, choice.why.keys())
        check_no_cycle(pipeline.new_graph(), choice.why)
        if request.approved:
            # A step that the review left out stays so, unless its producers now give it cause.
            self._add(choice.why, steps_left_out(request.approved))
        else:
            plans_programs = request.action in ("diff", "deploy")
            between = self._selector.steps_between(choice.why) if plans_programs else set()
            self._add(choice.why.keys() | between, choice.conditional | between)

    def _add(self, names: Collection[str], optional: Collection[str] = ()) -> None:
        """Check these steps and put them on the board, whether they were selected or found by a plan."""
        board, context, action = self._board, self._context, self._request.action
        if self._request.in_sandbox:
            check_are_copies(context.pipeline, names)
        for name in sorted(names):
            state: State = "optional" if name in optional else "new"
            runner = self._runner_for(context, name)
            board.steps[name] = StepRun(
                name, runner, state, name in optional, context.pipeline.is_protected(name)
            )
        for name in sorted(names):
            board.notes += board.steps[name].runner.check_can_run(board.steps)
        board.graph.add(context.pipeline.environment_edges(names))
        if action in MUTATIONS or (self._parallel == 1 and action == "diff" and len(board.steps) > 1):
            self._learn_order()
        if action in ("destroy", "refresh"):
            # These run no program, so the deployed edges are all that there will be.
            check_no_cycle(board.graph, board.steps)
        if names and (hook := context.pipeline.extensions.before_run):
            try:
                check_it_ran(hook("diff" if self._request.dry else action, list(map(StepId, board.order()))))
            except (Exception, SystemExit) as error:
                problem = f"The before_run hook stopped the run: {type(error).__name__}: {error}"
                raise PipelineError(problem) from None

    def _learn_order(self) -> None:
        """Add the deployed edges to the graph, with those of unselected steps, which also set the order."""
        board, add_edges = self._board, self._context.deployed.edges.add_edges
        if len(board.steps) > 1:
            learn_upstream(board.graph, board.steps, add_edges)
        elif self._request.action != "exec":  # Its command may be what repairs a state that can't be read.
            add_edges(board.graph, board.steps)

    def _plan(self) -> None:
        """Admit and plan every step, then leave out those that wait for a held or failed one."""
        board = self._board
        if self._request.mutates:
            for gate in self._gates.ask_of_run(board.snapshot()):
                if gate.verdict == "refused":
                    self._context.listener.refused_early(gate)
        self._work(_ADMITTING, self._all_at_once())
        self._work(_PLANNING, self._all_at_once(self._likely_edges()), self._after_planning)
        self._context.interrupt.check()
        if not self._stopped_by:
            if self._request.action == "deploy":
                self._learn_order()
            check_no_cycle(board.graph, board.steps)
        self._stopped_by = None
        board.block_what_waits()

    def _after_planning(self, queue: Queue, step: StepRun, result: Result) -> None:
        """Look for a cycle after a step's preview, and add any steps that its plan brings into the run."""
        board, selection = self._board, self._request.selection
        if isinstance(result.error, Unready):
            raise result.error
        # Now, so that a cycle doesn't wait for a slow preview elsewhere to be reported.
        if step.id in (above := reach(result.waits_for or (), queue.waits_of)):
            check_no_cycle(board.graph, above)
        if selection.upstream and result.edges:
            found = reach([step.id], board.graph.producers) - board.steps.keys()
            self._add(added := [name for name in found if is_within(selection, name)])
            for name in added:
                queue.put(name)
        if step.state == "planned" and cutover.may_need(step) and not self._request.approved:
            self._add(
                added := list(self._selector.consumers_to_cut_over([step.id]) - board.steps.keys()), added
            )
            for name in added:
                queue.put(name)
        if step.state == "failed":
            self._context.listener.step_ended(masked(step.report()))
        if step.state == "failed" and self._stops_the_run(step) and not self._is_behind_a_hold(step):
            self._stopped_by = step

    def _stops_the_run(self, step: StepRun) -> bool:
        """Tell whether a step has ended in a way after which nothing new may start."""
        is_passed_over = step.state == "failed" and self._request.keep_going and not step.is_refused
        return self._request.mutates and step.state in WENT_WRONG and not is_passed_over

    def _is_behind_a_hold(self, step: StepRun) -> bool:
        """Tell whether a step waits for a held one. It will be blocked, so its failure stops nothing."""
        earlier = reach([step.id], self._board.waits().__getitem__)
        return any(self._board.steps[name].state == "held" for name in earlier)

    def _judge(self) -> None:
        """Ask the gates about the whole run, and about each step's plan."""
        board = self._board
        board.gates = self._gates.ask_of_run(board.snapshot())
        self._work(_JUDGING, self._all_at_once())
        self._context.interrupt.check()
        board.notes += self._gates.notes()
        if any(gate.verdict == "refused" for gate in board.gates):
            board.end_all(set(UNAPPLIED) - {"optional"}, Result("refused"))

    def _may_apply(self) -> bool:
        """Tell whether the plans may be applied. If no gate has refused, show them and ask the user."""
        board, listener = self._board, self._context.listener
        refusals = [f"the {gate.name} gate refused" for gate in board.gates if gate.verdict == "refused"]
        wrong = [_what_went_wrong(step) for step in board.steps.values() if self._stops_the_run(step)]
        if causes := refusals or wrong:
            self._end_unstarted("skipped", f"Nothing was applied, since {causes[0]}.")
        if causes or not board.in_state("planned", "deferred"):
            return False
        listener.planned(plan := board.report())
        if self._request.yes or not listener.attended or listener.confirm_plan(plan):
            return True
        self._end_unstarted("declined", "The plan was declined.")
        return False

    def _apply(self) -> None:
        """Apply the plans. With `--wait`, go on with the steps that wait each time a bake ends."""
        board, waits = self._board, self._waits_to_apply()
        new = [step.id for step in board.in_state(*_PREPARING) if step.planned.new_stack_in]
        self._work(_PREPARING, Queue(dict.fromkeys(new, ()), new), self._after_applying)
        self._apply_and_delete(waits)
        waiter = Waiter(self._context)
        while not self._stopped_by and (again := waiter.sit_out(board.snapshot())) is not None:
            for name, result in again.items():
                board.record(name, result)
            self._apply_and_delete(self._waits_to_apply())
        if self._stopped_by:
            state: State = "cancelled" if self._stopped_by.state == "declined" else "skipped"
            self._end_unstarted(state, f"It wasn't started, since {_what_went_wrong(self._stopped_by)}.")
        if self._request.action == "deploy":
            board.notes += follow_up(self._context, board.snapshot())

    def _apply_and_delete(self, waits: Waits) -> None:
        """Apply the steps in order, and then carry out any delayed deletes in reverse order."""
        board = self._board
        self._work(_APPLYING, Queue(waits, self._priority(waits), self._lanes()), self._after_applying)
        if board.in_state("awaiting") and not (self._stopped_by or self._context.interrupt.requested):
            waits = in_lanes(board.with_promotion(board.waits_to_delete()), self._lanes())
            self._work(_DELETING, Queue(waits, self._priority(waits), self._lanes()), self._after_applying)

    def _after_applying(self, queue: Queue, step: StepRun, result: Result) -> None:
        """Update the queue after a result of the apply, and announce the step if it has ended."""
        board = self._board
        if result.waits_for:
            try:
                self._learn_order()
                check_no_cycle(board.graph, board.steps)
                queue.rearrange(self._waits_to_apply(), self._lanes())
            except PipelineError as error:
                board.record(step.id, failure(error))
                step = board.steps[step.id]
        elif result.waits_for is not None and self._lane_of(step) and step.id not in queue.lanes:
            queue.rearrange(self._waits_to_apply(), self._lanes())
        if result.waits_for or step.state in ("held", "failed"):
            board.block_what_waits()
        if self._stops_the_run(step):
            self._stopped_by = self._stopped_by or step
        # A step that is found to be still waiting has nothing new to show.
        is_news = self._announced.get(step.id) != (step.state, step.applied)
        if (
            is_news
            and step.state not in _APPLYING
            and (step.applied or step.state not in ("skipped", "awaiting"))
        ):
            self._announced[step.id] = step.state, step.applied
            self._context.listener.step_ended(masked(step.report(board.graph.producers(step.id))))

    def _work(
        self, phase: Phase, queue: Queue, then: Callable[[Queue, StepRun, Result], None] = lambda *_: None
    ) -> None:
        """Run the loop for one phase, until no step has work left in it. `then` follows each result.

        A step keeps its worker from one order to the next, until it ends or has to wait.
        """
        board = self._board
        running: dict[Future[Result], StepRun] = {}
        previewing: dict[Future[Result], StepRun] = {}
        # They start together, since a snapshot is a copy of the whole board.
        starting: list[StepRun] = []

        def hand_out(step: StepRun, has_advanced: bool = True) -> None:
            if step.state in phase and has_advanced and not self._is_called_off(step):
                starting.append(step)
            else:
                queue.end(step.id)

        def submit(work: Work, step: StepRun, run: Snapshot) -> Future[Result]:
            return pool.submit(interruptible(carry_out), work, Order(step, run, self._gates, self._context))

        def spare_workers() -> int:
            return self._parallel - len(running) - len(previewing) - len(starting)

        with ThreadPoolExecutor(self._parallel) as pool:
            try:
                while True:
                    while spare_workers() and (name := queue.take()):
                        hand_out(board.steps[name])
                    snapshot = board.publish(step.id for step in (*running.values(), *starting))
                    for step in starting:
                        running[submit(phase[step.state], step, snapshot)] = step
                    starting.clear()
                    for step in islice(self._to_preview_early(queue, snapshot), spare_workers()):
                        queue.pause(step.id)
                        previewing[submit(orders.preview_early, step, snapshot)] = step
                    if not (running or previewing):
                        return
                    self._context.listener.still_running(queue.waiting() if phase is _APPLYING else {})
                    done, _ = wait([*running, *previewing], timeout=0.2, return_when=FIRST_COMPLETED)
                    self._notice_interrupt()
                    for future in done:
                        if future in previewing:
                            future.result()
                            queue.resume(previewing.pop(future).id)
                            continue
                        before, result = running.pop(future), future.result()
                        board.record(before.id, result)
                        if result.waits_for is not None:
                            queue.put(before.id, result.waits_for)
                        then(queue, board.steps[before.id], result)
                        if result.waits_for is None:
                            # Deletes that a new plan still delays would only be planned again and again.
                            is_delayed = (before.state, result.state) == ("stale", "awaiting")
                            hand_out(board.steps[before.id], result.state != before.state and not is_delayed)
            except PipelineError:
                # The run is over, so don't sit out the other previews.
                for step in (*running.values(), *previewing.values()):
                    step.runner.place.clock.expire()
                raise

    def _to_preview_early(self, queue: Queue, run: Snapshot) -> Iterator[StepRun]:
        """Yield the steps that are sure to be planned again, and wait only for the checks of other steps."""
        in_check = {name for name in run.at_work if run.steps[name].state in BEING_CHECKED}
        for name in queue.waiting_only_for(in_check) if self._request.action == "deploy" else ():
            if name in self._looked_ahead:
                continue
            self._looked_ahead.add(name)
            step = run.steps[name]
            is_stale = step.state == "deferred" or (step.state == "planned" and run.producers_surprised(step))
            has_inputs = all(
                each.id in in_check or run.has_ended_well(each.id) for each in run.producers(name)
            )
            if is_stale and has_inputs and not self._is_called_off(step):
                yield step

    def _is_called_off(self, step: StepRun) -> bool:
        """Tell whether a step gets no more work, because of an interrupt or another step's failure.

        An applied step is always checked. A partly applied one continues, unless there is an interrupt.
        """
        if step.state in BEING_CHECKED:
            return False
        has_begun = step.applied is not None and step.state != "awaiting"
        return self._context.interrupt.requested or (self._stopped_by is not None and not has_begun)

    def _all_at_once(self, earlier_and_later: Iterable[tuple[str, str]] = ()) -> Queue:
        """Return a queue in which no step waits. Producers only come first when workers are short."""
        board = self._board
        waits = with_preferences(board.graph.waits(board.steps), earlier_and_later)
        return Queue(dict.fromkeys(board.steps, ()), self._priority(waits))

    def _likely_edges(self) -> list[tuple[str, str]]:
        """Return deployed edges that let a diff with many steps start its edited producers first.

        A consumer that started before its producer would be previewed twice, if the outputs change.
        """
        places = min(self._parallel, os.cpu_count() or 1)
        is_crowded = self._request.action == "diff" and self._parallel > 1 and len(self._board.steps) > places
        return self._context.deployed.edges_behind_edits(self._board.steps) if is_crowded else []

    def _lanes(self) -> dict[str, str]:
        return {step.id: lane for step in self._board.steps.values() if (lane := self._lane_of(step))}

    def _lane_of(self, step: StepRun) -> str | None:
        """Return the lane in which a step must wait for its turn. One that needs no apply has none."""
        return None if self._parallel_is_set or step.planned.is_up_to_date else step.runner.lane

    def _waits_to_apply(self) -> Waits:
        board = self._board
        waits = board.after_users(board.waits()) if self._request.action == "destroy" else board.waits()
        return in_lanes(board.with_promotion(waits), self._lanes())

    def _priority(self, waits: Waits) -> list[str]:
        return self._board.order() if self._parallel == 1 else list(in_order(waits))

    def _notice_interrupt(self) -> None:
        if self._context.interrupt.requested and not self._told_of_interrupt:
            self._told_of_interrupt = True
            self._context.listener.stopping()

    def _end_unstarted(self, state: State, reason: str) -> None:
        """Give a final state to each step that the run didn't get to."""
        if self._context.interrupt.requested:
            state, reason = "cancelled", "The run was interrupted."
        self._board.end_all(UNAPPLIED if self._request.mutates else UNPLANNED, Result(state, reason))


def _what_went_wrong(step: StepRun) -> str:
    return f"{step.id} failed" if step.state == "failed" else f"{step.id} was {STATES[step.state].status}"
