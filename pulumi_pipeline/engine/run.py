"""One run, from the request to the report. Every front comes through here."""

from collections.abc import Collection

from pulumi_pipeline.engine.applying import Applier, set_aside_behind
from pulumi_pipeline.engine.followup import follow_up
from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.judging import Judge
from pulumi_pipeline.engine.planning import Planner
from pulumi_pipeline.engine.python_calls import check_values_can_be_had
from pulumi_pipeline.engine.select import Choice, Selector, learn_upstream
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.engine.validate import check_request, check_steps, reviewed_steps
from pulumi_pipeline.estate.cycles import check_no_cycle
from pulumi_pipeline.estate.graph import in_order
from pulumi_pipeline.estate.source import environment_edges
from pulumi_pipeline.extensions.context import check_it_ran, routing_prints
from pulumi_pipeline.gates.approved import left_out
from pulumi_pipeline.model.errors import PipelineError, StepStopped
from pulumi_pipeline.model.ids import StepId, stack_of
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import MUTATIONS, Request
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.pipeline.pipeline import Pipeline
from pulumi_pipeline.stacks.inventory import side_by_side


def run(pipeline: Pipeline, request: Request, listener: Listener) -> Report:
    """Select, plan, gate, ask once, apply. Raises `PipelineError` only before anything was changed."""
    check_request(request, attended=listener.attended)
    state = RunState(pipeline, request, listener)
    with state.interrupt.listening(), routing_prints():
        try:
            try:
                _carry_out(state)
            except StepStopped:
                if not state.interrupt.requested:
                    raise
            _close_unstarted(state, "The run was interrupted.")
            return state.report()
        finally:
            state.close()


def _carry_out(run: RunState) -> None:
    _select(run)
    if not run.jobs:
        return
    _call_before_run(run)
    judge = Judge(run)
    if run.request.mutates:
        for gate in judge.judge_run([job.id for job in run.active()]).values():
            if gate.verdict == "refused":
                run.listener.refused_early(gate)
        _note_starting_point(run)
    Planner(run, judge.admit).plan()
    run.interrupt.check()
    _judge_plans(run, judge)
    blocker = _find_blocker(run)
    if not run.request.mutates:
        return
    if blocker or not run.active():
        _close_unstarted(run, f"Nothing was applied, since {blocker}.")
    elif _is_confirmed(run):
        applier = Applier(run, judge)
        applier.apply()
        if stopper := applier.stopped_by:
            _close_unstarted(run, f"It wasn't started, since {stopper.id} {_went_wrong(stopper)}.")
        follow_up(run)
    else:
        run.declined = True
        _close_unstarted(run, "The plan was declined.")


def _select(run: RunState) -> None:
    pipeline, request, deployed = run.pipeline, run.request, run.deployed.edges
    selector = Selector(run.deployed, request.selection, run.graph, deployed.add_edges)
    choice: Choice = selector.select(request.action, reviewed_steps(pipeline, request))
    run.notes += choice.notes
    if request.approved:
        # A step that the review left out stays so, unless its producers now give it cause.
        choice.conditional = left_out(request.approved)
    run.notes += check_steps(pipeline, request, choice.why.keys())
    for step in sorted(choice.why):
        run.add_job(step, conditional=step in choice.conditional)
    check_values_can_be_had(run)
    check_no_cycle(pipeline.new_graph(), run.jobs)
    stacks = [pipeline.stacks[step] for step in run.jobs if step in pipeline.stacks]
    run.graph.add(pipeline.keep(environment_edges(pipeline.estate, stacks)))
    if request.action in MUTATIONS or (run.parallel == 1 and request.action == "diff" and len(run.jobs) > 1):
        _learn_order(run, run.jobs)
    if request.action in ("destroy", "refresh"):
        # These run no program, so the deployed edges are all that there will be.
        check_no_cycle(run.graph, run.jobs)


def _learn_order(run: RunState, steps: Collection[str]) -> None:
    """Order holds through steps that aren't selected, so their edges count too."""
    add_edges = run.deployed.edges.add_edges
    if len(steps) > 1:
        learn_upstream(run.graph, steps, add_edges)
    else:
        add_edges(run.graph, steps)


def _call_before_run(run: RunState) -> None:
    hook = run.pipeline.extensions.before_run
    try:
        if hook:
            action = "diff" if run.request.dry else run.request.action
            check_it_ran(hook(action, [StepId(step) for step in run.order()]))
    except (Exception, SystemExit) as error:
        raise PipelineError(f"The before_run hook stopped the run: {type(error).__name__}: {error}") from None


def _note_starting_point(run: RunState) -> None:
    """What each stack's files and history are before its plan, so that its turn can tell if they moved."""
    jobs = [job for job in run.jobs.values() if job.pulumi]
    stacks = [run.pipeline.stacks[job.id] for job in jobs]
    side_by_side(lambda stack: run.deployed.inventory.history(stack).newest(), stacks)
    if run.request.action == "deploy" and run.pipeline.git:
        for job, stack in zip(jobs, stacks, strict=True):
            job.digests = run.deployed.files.digests(stack)


def _judge_plans(run: RunState, judge: Judge) -> None:
    if run.request.action == "deploy" and all(job.planned for job in run.jobs.values()):
        _learn_order(run, run.jobs)
        check_no_cycle(run.graph, run.jobs)
    waits = run.waits()
    for step in in_order(waits):
        set_aside_behind(run.jobs[step], [run.jobs[earlier] for earlier in sorted(waits[step])])
    if run.request.action == "drift":
        return
    run.gates = judge.judge_run([job.id for job in run.active()])
    judge.note_unread_holds()
    for job in run.active():
        if job.planned and job.status != "refused":
            judge.judge_all(job)


def _find_blocker(run: RunState) -> str | None:
    """Mark what the gates refused, and say what keeps the whole run from being applied, if anything."""
    refusing = [gate.name for gate in run.gates.values() if gate.verdict == "refused"]
    for job in run.active():
        if (job.refused or refusing) and job.status not in ("failed", "cancelled"):
            job.end("refused")
    if refusing:
        return f"the {refusing[0]} gate refused"
    wrong = [job for job in run.active() if job.status in ("failed", "cancelled", "refused")]
    unplanned = [job for job in run.active() if not job.planned]
    return next((f"{job.id} {_went_wrong(job)}" for job in (*wrong, *unplanned)), None)


def _went_wrong(job: Job) -> str:
    return "failed" if job.status == "failed" else f"was {job.status or 'not planned'}"


def _is_confirmed(run: RunState) -> bool:
    request, listener = run.request, run.listener
    listener.planned(run.report())
    if request.yes or not listener.attended:
        return True
    steps = [job.id for job in run.active()]
    what = steps[0] if len(steps) == 1 else count(len(steps), "step")
    if request.action != "destroy":
        return listener.confirm(f"{request.action.capitalize()} {what}?", ("y", "yes"))
    name = steps[0] if len(steps) == 1 else ",".join(sorted({stack_of(step) for step in steps}))
    return listener.confirm(f"This destroys {what}. To go on, type {name}:", (name,))


def _close_unstarted(run: RunState, reason: str) -> None:
    """Give a status to each step that the run ended without."""
    stopped = run.interrupt.requested or run.declined
    for job in run.jobs.values():
        unfinished = not job.planned or (run.request.mutates and job.done is None)
        if unfinished and job.status in (None, "deferred", "ok"):
            job.end(
                "cancelled" if stopped else "skipped",
                "The run was interrupted." if run.interrupt.requested else reason,
            )
