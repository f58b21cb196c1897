"""`sandbox`: a copy never harms its base."""

from collections.abc import Collection, Iterable, Iterator
from functools import cached_property

from msgspec.structs import replace

from pulumi_pipeline.deployed.fixed_names import Held, shared_name
from pulumi_pipeline.gates.gate import Gate, Objection, Subject, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan, PlannedResource
from pulumi_pipeline.model.sandbox import Copy
from pulumi_pipeline.model.values import Values, unmask
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.event_types import is_provider, local_name
from pulumi_pipeline.pulumi_cli.names import by_hand
from pulumi_pipeline.pulumi_cli.operations.recording import Recording
from pulumi_pipeline.pulumi_cli.state.claims import claims_in
from pulumi_pipeline.pulumi_cli.state.export import Deployment, export, properties, resources_of
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.system.parallel import parallel_map


class Sandbox(Gate):
    name = "sandbox"
    actions = ("diff", "deploy", "destroy")
    moments = ("admission", "plan")
    only_stacks = True

    def only_warns(self, subject: Subject) -> bool:
        return super().only_warns(subject) and not subject.step.protected

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, stack = subject.step, self.pipeline.stacks[subject.step.id]
        if stack.sandbox is None:
            return None
        if self.request.action == "destroy":
            return _shared_with_base(stack, None) if subject.moment == "admission" else None
        if step.protected:
            reason = (
                f"{step.id} is protected, and a copy would have its config and secrets. Select other stacks. "
                "If it came along as a prerequisite, pass --exclusive, and the sandbox reads it as it is."
            )
            return [Objection(reason, waivable=False)]
        if step.plan is None:
            return None
        changed = {change.urn for change in step.plan.resources if change.id}
        return [
            *(_shared_with_base(stack, changed) if changed else ()),
            *self._collisions(step.id, step.plan, step.planned.recording),
            *_not_redirected(step.id, stack.sandbox, step.planned.basis.reads),
            *_retained(step.id, step.plan),
        ]

    def _collisions(self, step: str, plan: Plan, recording: Recording | None) -> Iterator[Objection]:
        changes = {change.urn: change for change in plan.resources}
        providers = {
            each.name: _inputs(each, recording) for each in plan.all_resources if is_provider(each.type)
        }
        for resource in plan.all_resources:
            if resource.op not in ("create", "import", "replace", "update"):
                continue
            with self.lock:
                change, alike = changes.get(resource.urn), self._objects_of_bases[resource.type]
            what = f"{step} would {resource.op} {resource.name} ({resource.type})"
            if imported := change and change.options.get("import"):
                owner = next((f", which {held.step} holds" for held in alike if held.id == imported), "")
                yield Objection(
                    f"{what} with the `import` id {imported}{owner}. Destroying the sandbox would delete "
                    "it. Read it with `.get()`, or import it only in the base stack.",
                    waivable=False,
                )
                continue
            provider = providers.get(resource.options.get("provider", ""), {})
            for held in alike:
                path = shared_name(resource.type, _inputs(resource, recording), provider, held)
                # An update matters only if it gives the resource that name.
                if path and (
                    resource.op != "update" or (change and path.partition(".")[0] in change.properties)
                ):
                    yield Objection(
                        f"{what} with the same `{path}` as {held.id}, which the base {held.step} holds. It "
                        "would fail, or take that object over. Let Pulumi generate the name, or put the "
                        "stack's name in it. If they really are two objects, pass: --allow sandbox"
                    )
                    break

    @cached_property
    def _objects_of_bases(self) -> dict[str, list[Held]]:
        """By type. The bases of all the copies count, since a branch may move a resource between projects."""
        held: list[Held] = []
        copies = [stack for stack in self.pipeline.stacks.values() if stack.sandbox]
        for stack, found in zip(copies, parallel_map(_objects_of_base, copies), strict=True):
            if isinstance(found, PipelineError):
                raise PipelineError(
                    f"What the base {stack.id} holds can't be read: {found.message}", found.hint
                )
            held += found
        return grouped((each.type, each) for each in held)


def _inputs(resource: PlannedResource, recording: Recording | None) -> Values:
    """Events mask the secrets, which the relay saw."""
    registered = recording.registrations.get(local_name(resource.urn)) if recording else None
    return dict(unmask(dict(resource.inputs), registered.inputs)) if registered else resource.inputs


def _base_of(stack: Stack) -> Stack:
    assert stack.sandbox
    return replace(stack, name=stack.sandbox.record.base, sandbox=None)


def _objects_of_base(stack: Stack) -> list[Held]:
    resources = resources_of(_base_of(stack), reveal=True)
    providers = {
        f"{each.urn}::{each.id}": properties(each.inputs) for each in resources if is_provider(each.type)
    }
    return [
        Held(stack.id, each.type, each.id, properties(each.inputs), providers.get(each.provider, {}))
        for each in resources
        if each.custom and each.id and not each.external
    ]


def _shared_with_base(stack: Stack, urns: Collection[str] | None) -> Iterator[Objection]:
    """Objects that a copy has taken over all the same: of these resources, or of all for a destroy."""
    ours = claims_in(export(stack) or Deployment(), stack.env).unpack()
    base = attempt(lambda: export(_base_of(stack))) if ours else None
    if isinstance(base, PipelineError):
        yield Objection(
            f"Whether {stack.id} shares an object with its base can't be told: {base.message} "
            "Try again, or pass: --allow sandbox",
            stops_step_alone=urns is None,
        )
        return
    of_base = claims_in(base or Deployment(), stack.env).unpack()
    theirs = grouped(((claim.type, claim.id), dict(claim.place)) for claim in of_base)
    for claim in ours:
        places = theirs[claim.type, claim.id] if urns is None or claim.urn in urns else []
        if any(all(place.get(fact, value) == value for fact, value in claim.place) for place in places):
            yield Objection(
                f"{stack.id} and its base both hold {claim.id} ({claim.type}), so this would reach the base. "
                f"Take it out of the copy's state: {by_hand(stack, 'state', 'delete', claim.urn)}",
                stops_step_alone=urns is None,
            )


def _not_redirected(step: str, copy: Copy, reads: Iterable[str]) -> Iterator[Objection]:
    for name in sorted(reads):
        if copy.redirect(name) != name:
            yield warning(
                f"{step} reads {name}, and that reference couldn't be redirected to {copy.redirect(name)}. "
                "It is made inside a packaged component, or the program ran without the relay."
            )


def _retained(step: str, plan: Plan) -> Iterator[Objection]:
    kept = [
        each.name for each in plan.all_resources if each.op == "create" and each.options.get("retainOnDelete")
    ]
    if kept:
        yield warning(
            f"{step} marks {some(kept)} `retainOnDelete`, so destroying the sandbox leaves that behind."
        )


def sandboxes_reading(context: RunContext, step: str) -> Iterator[Objection]:
    """For `output-in-use`. A sandbox never stands in the way of its base."""
    copies, references = context.without_files.copies, context.pipeline.references
    for stack, state in zip(copies, parallel_map(export, copies), strict=True):
        names = state.references if isinstance(state, Deployment) else ()
        if stack.sandbox and any(
            each.id == step for name in names for each in references.candidates(stack, name)
        ):
            yield warning(
                f"The copy of {stack.id} in the sandbox {stack.sandbox.record.sandbox} reads {step}, and may "
                "need what this takes away."
            )
