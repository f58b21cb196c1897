"""The `sandbox` gate refuses whatever would let a copy harm a real stack."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import product

from msgspec.structs import replace

from pulumi_pipeline.deployed.identity import CloudObject, planned_objects, recorded_objects, same_object
from pulumi_pipeline.gates.gate import Gate, Objection, Subject, warning
from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.sandbox import Copy
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import backend_identity
from pulumi_pipeline.pulumi_cli.names import by_hand
from pulumi_pipeline.pulumi_cli.operations.recording import Recording
from pulumi_pipeline.pulumi_cli.state.digest_sets import may_contain
from pulumi_pipeline.pulumi_cli.state.export import Deployment, export
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.system.parallel import parallel_map


class Sandbox(Gate):
    name = "sandbox"
    actions = ("diff", "deploy", "destroy")
    moments = ("admission", "plan")
    only_stacks = True

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        # The run's own inventory has each copy under its base's id.
        self._real = Inventory()
        self._objects: dict[str, list[CloudObject]] = {}

    def only_warns(self, subject: Subject) -> bool:
        return super().only_warns(subject) and not subject.step.protected

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, stack = subject.step, self.pipeline.stacks[subject.step.id]
        if stack.sandbox is None:
            return None
        if self.request.action == "destroy":
            return self._shared_with_base(stack, None) if subject.moment == "admission" else None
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
            *(self._shared_with_base(stack, changed) if changed else ()),
            *self._collisions(step.id, step.plan, step.planned.recording),
            *_not_redirected(step.id, stack.sandbox, step.planned.basis.reads),
            *_retained(step.id, step.plan),
        ]

    def _collisions(self, step: str, plan: Plan, recording: Recording | None) -> Iterator[Objection]:
        """Object to each import, and to each resource that would get a real object's name."""
        changes = {change.urn: change for change in plan.resources}
        for op in ("create", "import", "replace", "update"):
            for new in planned_objects(step, plan, recording, op):
                change, alike = changes.get(new.urn), self._real_objects(self.pipeline.stacks[step], new.type)
                what = f"{step} would {op} {new.name} ({new.type})"
                if imported := change and change.options.get("import"):
                    owner = next(
                        (f", which {real.step} manages" for real in alike if real.id == imported), ""
                    )
                    yield Objection(
                        f"{what} with the `import` id {imported}{owner}. Destroying the sandbox would delete "
                        "it. Read it with `.get()`, or import it only in the base stack.",
                        waivable=False,
                    )
                    continue
                for real in alike:
                    path = same_object(new, real, name_is_enough=True)
                    # An update matters only if it gives the resource that name.
                    if path and (op != "update" or (change and path.partition(".")[0] in change.properties)):
                        yield Objection(
                            f"{what} with the same `{path}` as {real.id}, which the base {real.step} "
                            "manages. It would fail, or take that object over. Let Pulumi generate the name, "
                            "or put the stack's name in it. If they really are two objects, pass: "
                            "--allow sandbox"
                        )
                        break

    def _real_objects(self, copy: Stack, kind: str) -> list[CloudObject]:
        """Return the objects of a type in the real stacks that a copy could collide with.

        Those are the bases of all the copies, which must be readable, and every other stack that shares the
        backend or the name of this one's base.
        """
        base = _base_of(copy)
        bases = {each.id: each for each in map(_base_of, _copies(self.pipeline.stacks.values()))}
        nearby = {
            step: stack
            for step, stack in self.pipeline.real_stacks.items()
            if stack.name == base.name or backend_identity(stack) == backend_identity(base)
        }
        stacks = nearby | bases
        with self.lock:
            self._real.load(stacks.values())
            for step, stack in stacks.items():
                try:
                    if step not in self._objects and may_contain(self._real.summary(stack).owns, kind):
                        self._objects[step] = recorded_objects(stack, self._real.state(stack))
                except StepFailed as error:
                    if step in bases or stack.name == base.name:
                        problem = f"What the base {step} manages can't be read: {error.message}"
                        raise PipelineError(problem, error.hint) from None
            return [each for step in stacks for each in self._objects.get(step, ()) if each.type == kind]

    def _shared_with_base(self, stack: Stack, urns: Collection[str] | None) -> Iterator[Objection]:
        """Object to each object that is in the copy's state and in a real stack's too.

        Only the resources in `urns` are checked. A destroy passes None, to check all.
        """
        copied = recorded_objects(stack, self.context.deployed.inventory.state(stack))
        ours = [each for each in copied if urns is None or each.urn in urns]
        for kind in dict.fromkeys(each.type for each in ours):
            theirs = attempt(partial(self._real_objects, stack, kind))
            if isinstance(theirs, PipelineError):
                yield Objection(
                    f"Whether {stack.id} shares an object with its base can't be told: {theirs.message} "
                    "Try again, or pass: --allow sandbox",
                    stops_step_alone=urns is None,
                )
                return
            for own, real in product(ours, theirs):
                if same_object(own, real):
                    owner = "its base" if real.step == _base_of(stack).id else real.step
                    yield Objection(
                        f"{stack.id} and {owner} both manage {own.id} ({own.type}), so this would reach the "
                        "base. Take it out of the copy's state: "
                        + by_hand(stack, "state", "delete", own.urn),
                        stops_step_alone=urns is None,
                    )


def _copies(stacks: Iterable[Stack]) -> list[Stack]:
    return [stack for stack in stacks if stack.sandbox]


def _base_of(stack: Stack) -> Stack:
    assert stack.sandbox
    return replace(stack, id=stack.sandbox.record.step, name=stack.sandbox.record.base, sandbox=None)


def _not_redirected(step: str, copy: Copy, reads: Iterable[str]) -> Iterator[Objection]:
    """Warn of each reference that should have read a copy, and read its base."""
    for name in sorted(reads):
        if copy.redirect(name) != name:
            yield warning(
                f"{step} reads {name}, and that reference couldn't be redirected to {copy.redirect(name)}. "
                "It is made inside a packaged component, or the program ran without the relay."
            )


def _retained(step: str, plan: Plan) -> Iterator[Objection]:
    """Warn of the new resources that would outlive the sandbox."""
    kept = [
        each.name for each in plan.all_resources if each.op == "create" and each.options.get("retainOnDelete")
    ]
    if kept:
        yield warning(
            f"{step} marks {some(kept)} `retainOnDelete`, so destroying the sandbox leaves that behind."
        )


def sandboxes_reading(context: RunContext, step: str) -> Iterator[Objection]:
    """Warn of each sandbox's copy that reads this step.

    The `output-in-use` gate shows these. They only warn, since a sandbox must never block its base.
    """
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
