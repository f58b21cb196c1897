"""Checks a request for what is wrong with it before anything runs."""

from collections.abc import Collection, Iterable

from pulumi_pipeline.extensions.team_gate import TeamGate
from pulumi_pipeline.gates.registry import NOT_WAIVABLE, WAIVABLE
from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.pipeline.pipeline import Pipeline


def check_request(request: Request, *, attended: bool, own_gates: Iterable[TeamGate] = ()) -> None:
    selection = request.selection
    if selection.is_empty and not request.approved and request.action != "drift":
        raise PipelineError(
            f"Nothing is selected to {request.action}.",
            "Name a stack (--stack NAME), or give --all, --changed or --pending.",
        )
    _check_gates([gate.name for gate in own_gates], request.allow)
    if request.approved and (selection.upstream or selection.downstream):
        raise PipelineError(
            "--approved takes the reviewed steps, and no others.", "Drop --upstream and --downstream."
        )
    if request.remove and request.targets:
        raise PipelineError(
            "--remove needs an empty stack, which --target doesn't leave.", "Drop one of them."
        )
    if request.action == "destroy" and request.mutates and not (attended or request.yes):
        raise PipelineError("destroy needs a typed confirmation, and this is not a terminal.", "Pass --yes.")


def _check_gates(own: Collection[str], allowed: Collection[str]) -> None:
    for gate in sorted({*own} & {*WAIVABLE, *NOT_WAIVABLE}):
        raise PipelineError(f"{gate} is the name of a built-in gate.", "Give the one in tasks.py another.")
    waivable = (*WAIVABLE, *own)
    for gate in sorted({*allowed} - {*waivable}):
        problem = (
            f"The {gate} gate can't be waived." if gate in NOT_WAIVABLE else f"There is no gate {gate!r}."
        )
        guess = "" if gate in NOT_WAIVABLE else did_you_mean(gate, waivable)
        raise PipelineError(problem, guess or f"--allow takes: {', '.join(waivable)}.")


def reviewed_steps(pipeline: Pipeline, request: Request) -> set[str] | None:
    report = request.approved
    if report is None:
        return None
    if not (report.action == "diff" or (report.action == "deploy" and report.dry)):
        raise PipelineError(
            f"--approved takes the report of a diff, and this one is of a {report.action}.",
            "Make one with: pulumi-pipeline diff --report plan.json, and a selection.",
        )
    steps = {step.id for step in report.steps}
    gone = steps - set(pipeline.index.steps)
    if gone:
        raise PipelineError(
            f"The reviewed plan has {some(sorted(gone))}, which is no step now.", "Review it again."
        )
    return steps


def check_targets(pipeline: Pipeline, request: Request, steps: Collection[str]) -> None:
    if request.targets and (len(steps) != 1 or not pipeline.stacks.keys() >= set(steps)):
        raise PipelineError(
            f"--target is for one stack, and the selection has {count(len(steps), 'step')}.",
            "Name one stack.",
        )
