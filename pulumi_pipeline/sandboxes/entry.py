"""Turns a run with `--sandbox` or `--expired` into an ordinary run, on a pipeline of copies.

A copy keeps its base's step id, so the base's `settings`, declared edges and files apply to it unchanged.
"""

import getpass
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.engine.selector import Choice, Selector
from pulumi_pipeline.engine.validate import reviewed_steps
from pulumi_pipeline.model.edges import Edge
from pulumi_pipeline.model.errors import PipelineError, StepStopped
from pulumi_pipeline.model.ids import check_stack_name
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.report import Report, StepReport
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.model.sandbox import Record
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud, is_legacy
from pulumi_pipeline.pulumi_cli.config_file import service_keeps_config
from pulumi_pipeline.pulumi_cli.names import organization_of
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.repository.holds import current_person
from pulumi_pipeline.sandboxes.copies import with_last_config
from pulumi_pipeline.sandboxes.search import Sandbox, as_copy, find_sandboxes, repository_of
from pulumi_pipeline.workspace.config.keys import Config
from pulumi_pipeline.workspace.discovery.stack_file import read_stack_file
from pulumi_pipeline.workspace.graph.order import Graph
from pulumi_pipeline.workspace.pipeline import Pipeline

# Carries out another request on the bases, unseen.
Run = Callable[[Request], Report]


class InSandbox(NamedTuple):
    pipeline: Pipeline
    request: Request
    # None outside a sandbox, where the run makes its own.
    choice: Choice | None


@contextmanager
def entered(pipeline: Pipeline, request: Request, run: Run) -> Iterator[InSandbox]:
    """Yield the pipeline, request and steps that the run is to use. Outside a sandbox they are unchanged."""
    if not request.in_sandbox:
        yield InSandbox(pipeline, request, None)
    elif request.action == "destroy":
        with tempfile.TemporaryDirectory() as scratch:
            yield _to_destroy(pipeline, request, Path(scratch))
    else:
        yield _to_deploy(pipeline, request, run)


def check_are_copies(pipeline: Pipeline, steps: Iterable[str]) -> None:
    """Raise unless each step is a copy. A copy has its base's id, so a slip would act on the base."""
    for step in steps:
        if step not in pipeline.stacks or not pipeline.stacks[step].sandbox:
            raise PipelineError(f"Internal error: {step} is not in the sandbox.", "Please report it.")


def labelled(step: StepReport, pipeline: Pipeline) -> StepReport:
    """Return a step's report with the name of its sandbox, if it is a copy."""
    copy = pipeline.stacks[step.id].sandbox
    return replace(step, sandbox=copy.record.sandbox if copy else None)


def _to_deploy(pipeline: Pipeline, request: Request, run: Run) -> InSandbox:
    """Select among the bases, and return a pipeline in which their copies take their places."""
    deployed = Deployed.for_request(pipeline, replace(request, sandbox=None))
    pipeline, choice = deployed.pipeline, _select(deployed, request, run)
    bases = [pipeline.stacks[step] for step in choice.why]
    assert request.sandbox
    found = find_sandboxes(pipeline.estate, request.sandbox, bases) if bases else []
    sandbox = found[0] if found else Sandbox(request.sandbox)
    earlier = {stack.id: stack for stack in sandbox.copies if stack.id in pipeline.stacks}
    record = _new_record(pipeline, sandbox, request.until)
    needs = pipeline.new_graph().waits(pipeline.stacks)
    copies = earlier | {base.id: _copy_of(pipeline, base, record, needs[base.id]) for base in bases}
    copies = {step: _with_members(stack, copies.values()) for step, stack in copies.items()}
    if bases:
        _check_names_are_free(pipeline, (copies[step] for step in choice.why if step not in earlier))
        choice.notes += _notes(pipeline, record, copies, choice.why)
    # The hooks would take a copy's outputs for its base's.
    extensions = replace(pipeline.extensions, on_outputs=None, on_destroy=None)
    inside = Pipeline(pipeline.estate.with_stacks(copies.values()), extensions)
    inside.real_stacks = pipeline.stacks
    # With no selection left, nothing can bring a base into the run.
    return InSandbox(inside, replace(request, selection=Selection()), choice)


def _select(deployed: Deployed, request: Request, run: Run) -> Choice:
    """Choose the bases to copy, following the edges in their states and their source."""
    pipeline = deployed.pipeline

    def find_edges(graph: Graph, steps: Iterable[str]) -> None:
        steps = list(steps)
        graph.add(pipeline.source_edges(steps)[0])
        deployed.edges.add_edges(graph, steps)

    selector = Selector(deployed, request.selection, pipeline.new_graph(), find_edges)
    choice = selector.select(request.action, reviewed_steps(pipeline, request))
    loose_ends = pipeline.source_edges(choice.why)[1] if request.selection.upstream else []
    if any(end.kind == "unresolved" for end in loose_ends):
        # Only a plan can tell what these read, and the members must be known before any is planned.
        planned = run(Request(action="diff", selection=request.selection, parallel=request.parallel))
        if planned.interrupted:
            raise StepStopped("Interrupted.")
        choice.add((step.id for step in planned.steps), lambda step: "read by a plan")
    if python := sorted(choice.why.keys() & pipeline.python.keys()):
        choice.notes.append(f"Left out, since a Python step would act on the base: {some(python)}.")
    # Such advice is about a real stack, and would read as being about a copy.
    notes = [note for note in choice.notes if note not in choice.orphans]
    return Choice({step: why for step, why in choice.why.items() if step not in python}, set(), notes)


def _new_record(pipeline: Pipeline, sandbox: Sandbox, seconds: float | None) -> Record:
    """Return a record with the fields that all the copies of this run have in common."""
    now = datetime.now(UTC)
    return Record(
        sandbox=sandbox.name,
        project="",
        scope="",
        base="",
        repository=repository_of(pipeline.estate),
        who=sandbox.who or (str(current_person(pipeline.git)) if pipeline.git else getpass.getuser()),
        created=sandbox.created or now,
        updated=now,
        until=sandbox.until if seconds is None else now + timedelta(seconds=seconds),
    )


def _copy_of(pipeline: Pipeline, base: Stack, record: Record, needs: Iterable[str]) -> Stack:
    """Return the sandbox's copy of a base, or raise if its config can't be copied."""
    content = read_stack_file(pipeline.estate, base)
    if (
        is_cloud(base)
        and not (content.get("config") or content.get("environment"))
        and service_keeps_config(base)
    ):
        raise PipelineError(
            f"The config of {base.id} is kept in Pulumi Cloud, and only a stack file can be copied.",
            "Leave that stack out of the selection. The sandbox then reads it as it is.",
        )
    record = replace(
        record, project=base.project.name, scope=base.scope, base=base.name, needs=tuple(sorted(needs))
    )
    stack = as_copy(replace(base, organization=organization_of(base)), record)
    check_stack_name(stack.name)
    return stack


def _with_members(stack: Stack, copies: Iterable[Stack]) -> Stack:
    """Return the copy with each name by which its program may refer to the base of another copy."""
    assert stack.sandbox
    names = set()
    for other in copies:
        if other.sandbox and backend_identity(other) == backend_identity(stack):
            organization, base = other.organization or "organization", other.sandbox.record.base
            names.add(f"{organization}/{other.project.name}/{base}")
            if not is_cloud(stack) and (other.project.name == stack.project.name or is_legacy(stack)):
                names |= {base, f"{organization}/{base}"}
    return replace(stack, sandbox=replace(stack.sandbox, members=frozenset(names)))


def _check_names_are_free(pipeline: Pipeline, new: Iterable[Stack]) -> None:
    stacks, inventory = list(new), Inventory()
    inventory.load(stacks)
    for stack in stacks:
        if f"{stack.scope}/{stack.name}" in pipeline.stacks or inventory.summary(stack).exists:
            raise PipelineError(
                f"The copy of {stack.id} would be {stack.name}, which is another stack already.",
                "Give the sandbox another name.",
            )


def _notes(
    pipeline: Pipeline, record: Record, copies: dict[str, Stack], chosen: Collection[str]
) -> Iterator[str]:
    """Yield a note for each copy that reads a base, although the sandbox has a copy of that base."""
    for edge in pipeline.environment_edges(chosen):
        if edge.producer in copies:
            yield (
                f"{edge.consumer} reads {edge.producer} through an ESC environment. That can't be "
                "redirected, so it reads the base."
            )
    others, inventory = [stack for step, stack in copies.items() if step not in chosen], Inventory()
    inventory.load(others)
    behind = [
        stack.id
        for stack in others
        if stack.sandbox
        and any(stack.sandbox.redirect(name) != name for name in inventory.summary(stack).references)
    ]
    if behind:
        again = command("deploy", behind, sandbox=record.sandbox)
        yield f"Still reading the base of a stack that the sandbox has: {some(behind)}. Run: {again}"


def _to_destroy(pipeline: Pipeline, request: Request, scratch: Path) -> InSandbox:
    """Return a pipeline of the copies in the named sandbox, or in all that have expired."""
    estate, config = pipeline.estate, pipeline.config
    sandboxes = [each for each in find_sandboxes(estate, request.sandbox) if request.sandbox or each.expired]
    stacks: dict[str, Stack] = {}
    edges = []
    for sandbox in sandboxes:
        # Several sandboxes may each have a copy of one stack.
        ids = {
            each.id: f"{each.scope}/{each.name}" if request.expired else each.id for each in sandbox.copies
        }
        for stack in sandbox.copies:
            assert stack.sandbox
            step = ids[stack.id]
            edges += [Edge(step, ids[need], "config") for need in stack.sandbox.record.needs if need in ids]
            stack = replace(stack, id=step)
            stacks[step] = (
                with_last_config(stack, scratch / str(len(stacks))) if stack.is_without_file else stack
            )
    # The rest of the config is about the bases.
    kept = Config(origin=config.origin, parallel=config.parallel, settings=config.settings)
    extensions = replace(pipeline.extensions, steps=(), on_outputs=None, on_destroy=None)
    inside = Pipeline(replace(estate, config=kept, stacks=stacks), extensions)
    inside.declared, inside.real_stacks = edges, pipeline.stacks
    nothing = f"There is no sandbox {request.sandbox}." if request.sandbox else "No sandbox has expired."
    choice = Choice({step: [] for step in stacks}, set(), [] if stacks else [nothing])
    return InSandbox(inside, replace(request, remove=True, keep_going=True), choice)
