"""Checks a request for what is wrong with it before anything runs."""

from collections.abc import Collection, Iterable

from pulumi_pipeline.extensions.team_gate import TeamGate
from pulumi_pipeline.gates.registry import NOT_WAIVABLE, WAIVABLE
from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.model.sandbox import check_sandbox_name
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.workspace.pipeline import Pipeline

_LONGEST_SANDBOX_SECONDS = 3650 * 86400


def check_request(request: Request, *, attended: bool, own_gates: Iterable[TeamGate] = ()) -> None:
    """Raise an error if the request selects nothing, or has flags that are wrong or don't go together."""
    selection = request.selection
    _check_sandbox(request)
    is_whole_sandbox = request.in_sandbox and request.action == "destroy"
    if selection.is_empty and not (request.approved or is_whole_sandbox) and request.action != "drift":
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


def _check_sandbox(request: Request) -> None:
    if request.sandbox is not None:
        check_sandbox_name(request.sandbox)
    elif request.until is not None:
        raise PipelineError("--until is for a sandbox.", "Add --sandbox NAME.")
    if request.until is not None and not 0 < request.until <= _LONGEST_SANDBOX_SECONDS:
        raise PipelineError("--until must be over 0, and at most ten years.", "For no end, leave it out.")
    if request.sandbox and request.revert_on_failure:
        raise PipelineError("A sandbox can't be reverted.", "Drop --revert-on-failure, or --sandbox.")
    if request.sandbox and request.expired:
        raise PipelineError("--sandbox was given together with --expired.", "Give one or the other.")
    if (
        request.in_sandbox
        and request.action == "destroy"
        and (request.selection != Selection() or request.targets)
    ):
        raise PipelineError(
            "A sandbox is destroyed whole, so this takes no other selection.", "Drop the rest."
        )
    if request.sandbox and request.selection.pending:
        raise PipelineError(
            "--pending is about the base, and not a sandbox.", "Name the stacks, or use --changed."
        )
    for step in request.approved.steps if request.approved else ():
        if step.sandbox != request.sandbox:
            raise PipelineError(
                f"The reviewed plan's sandbox is {step.sandbox or 'none'}.",
                "Give the deploy the same --sandbox as the diff had.",
            )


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
    """Return the steps of the `--approved` plan, less its finished removals, or None without a plan.

    Raise if the plan isn't from a diff or a dry deploy, or names a step that is gone.
    """
    report = request.approved
    if report is None:
        return None
    if not (report.action == "diff" or (report.action == "deploy" and report.dry)):
        raise PipelineError(
            f"--approved takes the report of a diff, and this one is of a {report.action}.",
            "Make one with: pulumi-pipeline diff --report plan.json, and a selection.",
        )
    # A removal that is done has left no step.
    removed = pipeline.config.removed
    steps = {
        each.id for each in report.steps if each.id in pipeline.stacks or not matches_any(removed, each.id)
    }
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
