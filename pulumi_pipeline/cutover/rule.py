"""The rule for deletes: an object goes only on evidence that no deployed stack still uses it.

`ruling` is the one place that decides. The `output-in-use` gate gives its refusals, and the engine follows
its waits. `may_delete` asks it again, of the backend as it is then, as the last act before Pulumi deletes.
"""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property

from msgspec.structs import replace

from pulumi_pipeline.cutover import twins
from pulumi_pipeline.cutover.consumer_trial import trial_for
from pulumi_pipeline.cutover.loss import Loss, doomed_records, loss_of
from pulumi_pipeline.cutover.outsiders import IF_ABANDONED, Outsiders
from pulumi_pipeline.cutover.users import User, UserSearch
from pulumi_pipeline.deployed.identity import CloudObject
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.rollout import deletes as rollout
from pulumi_pipeline.rollout.standing import Unproven
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Ruling, Snapshot, StepRun
from pulumi_pipeline.steps.stack.forecast import last_line
from pulumi_pipeline.steps.states import HAS_NO_MORE_TO_DO, UNAPPLIED
from pulumi_pipeline.workspace.graph.order import reach

GATE = "output-in-use"
_log = logging.getLogger(__name__)
# A consumer in one of these states is in the run, and the run won't apply it.
_LEFT_BEHIND = ("failed", "held", "blocked")


class Deletes:
    """The deletes of one plan of one stack. What they take away is worked out once, before the apply."""

    def __init__(self, context: RunContext, step: StepRun) -> None:
        assert step.plan is not None
        self._context = context
        self._deployed = context.deployed
        self._step = step
        self._plan = step.plan
        self._stack = context.pipeline.stacks[step.id]
        self._destroys = context.destroys(step.id)
        self._destroys_all = self._destroys and not context.request.targets
        self._is_off = context.pipeline.config.settings_for(step.id).cutover is False and not self._destroys
        self._is_waived = GATE in context.request.allow
        deletes = [change for change in self._plan.resources if change.destructive and not change.retained]
        can_wait = step.planned.can_delay_deletes
        self._waiting = [change for change in deletes if can_wait and change.delete_can_wait]
        self._at_once = [change for change in deletes if not (can_wait and change.delete_can_wait)]

    @property
    def has_any_at_once(self) -> bool:
        """Whether some can't be held back once the apply has started."""
        return bool(self._at_once)

    @property
    def were_exported(self) -> bool:
        """Whether the stack's outputs stand for one of the objects, or may have until lately."""
        return any(loss.was_exported for loss in self._losses if loss)

    def ruling(self, run: Snapshot, *, is_first: bool = True) -> Ruling:
        """Decide who the deletes wait for, and what refuses them.

        The first ruling on a plan may preview consumers, and trusts the run to destroy those that it has.
        """
        waiting, at_once = self._losses
        waits, refusals, warnings = set[str](), list[str](), list[str]()
        unproven = self._own_lacks(run) if is_first else []
        for loss in filter(None, (waiting, at_once)):
            users = self._users(loss, run, is_first)
            behind_outsiders = self._outsiders.behind_outsiders(users)
            for user in users:
                other = run.steps.get(user.stack)
                if self._destroys and other and other.is_active:
                    is_after, is_before = self._order_of(user.stack, run)
                    waits |= set() if is_after or is_before else {user.stack}
                    if is_first or is_after:
                        continue
                said = f"{self._outsiders.describe(user.stack)} {user.how}"
                if loss is waiting:
                    why_not = self._why_no_wait(loss, user.stack, other, behind_outsiders)
                else:
                    why_not = self._why_at_once(user.stack)
                if why_not is None:
                    waits.add(user.stack)
                    if user.stack in self._outsiders:
                        warnings.append(f"{said}. The deletes wait until it has been deployed.")
                elif self._is_off or self._outsiders.only_warns_of(user.stack):
                    warnings.append(f"{said}, and will be without it.")
                else:
                    refusals.append(f"{said}{why_not}")
            refusals += self._unread(loss)
        if waiting and self._context.request.action != "destroy":
            waits |= rollout.still_to_check(self._context, self._step.id, run)
            unproven += rollout.downstream(self._context, waiting, waits)
        waived = tuple(each for each in unproven if each.gate in self._context.request.allow)
        unproven = [each for each in unproven if each not in waived]
        if self._waiting:
            waits |= followers(self._context, run, self._step.id, waits)
        waits |= {each.step for each in unproven}
        refusals += self._twins(run, waits)
        waits.discard(self._step.id)
        _log.debug("%s: deletes wait for %s; refused: %s", self._step.id, sorted(waits), refusals)
        refused = tuple(dict.fromkeys(refusals))
        return Ruling(tuple(sorted(waits)), refused, tuple(warnings), self, tuple(unproven), waived)

    def ruling_afresh(self, run: Snapshot) -> Ruling:
        self._context.read_backend_again(self._step.id)
        return self.ruling(run, is_first=False)

    def may_delete(self, run: Snapshot) -> bool:
        """Ask the backend as it is now. What can't be told is a no, and the deletes then wait."""
        if self._is_waived:
            return True
        try:
            ruling = self.ruling_afresh(run.latest())
        except PipelineError as error:
            _log.debug("%s: its deletes wait, since the backend can't be asked: %s", self._step.id, error)
            return False
        return not (ruling.waits_for or ruling.refusals)

    def _order_of(self, user: str, run: Snapshot) -> tuple[bool, bool]:
        """Tell whether edges make the run destroy all of a user after this stack, or reach it before.

        A producer that has a copy of its consumer's id can't go first, and would stop the destroy for good.
        """
        is_destroyed = self._context.destroys(user) and not self._context.request.targets
        is_after = is_destroyed and user in reach([self._step.id], run.graph.producers)
        return is_after, user in reach([self._step.id], run.graph.consumers)

    def _own_lacks(self, run: Snapshot) -> list[Unproven]:
        """The stack's own check and bake. Its history can't be asked again once its `up` has begun."""
        if self._destroys or not self._waiting:
            return []
        return [*rollout.own(self._context, self._step), *rollout.untried(self._context, self._step, run)]

    @cached_property
    def _outsiders(self) -> Outsiders:
        return Outsiders(self._context, self._stack)

    @cached_property
    def _losses(self) -> tuple[Loss | None, Loss | None]:
        return self._loss_of(self._waiting), self._loss_of(self._at_once)

    def _loss_of(self, changes: Sequence[ResourceChange]) -> Loss | None:
        if not (records := doomed_records(self._deployed, self._stack, changes)):
            return None
        self._context.look_outside(self._stack)
        readers, inventory = self._context.readers(), self._deployed.inventory
        others = (inventory.summary(stack) for stack in readers.readable if stack.id != self._step.id)
        return loss_of(self._deployed, self._stack, self._plan, records, others)

    def _users(self, loss: Loss, run: Snapshot, is_first: bool) -> list[User]:
        context = self._context
        may_try, can_wait = is_first and not self._destroys_all, loss is self._losses[0]
        trial = trial_for(context, self._step, run, can_wait=can_wait) if may_try else None
        search = UserSearch(self._deployed, context.readers(), loss, context.cleared, trial)
        return self._outsiders.among_users(loss, search.users())

    def _why_no_wait(
        self, loss: Loss, user: str, other: StepRun | None, behind_outsiders: set[str]
    ) -> str | None:
        """Return the end of a refusal, if the deletes can't wait for this user of them.

        `behind_outsiders` has the stacks that no run of ours can move until another team has deployed.
        """
        is_let_go = self._is_waived or self._outsiders.only_warns_of(user)
        if user in behind_outsiders and not is_let_go:
            return None
        if user in self._outsiders:
            return ", and this run can't move it."
        if other is None or other.state in ("skipped", "unsupported"):
            return f", and this run doesn't move it. {self._how_to_take_along(user)}"
        if other.state in _LEFT_BEHIND and is_let_go:
            return f", and is {other.state}."
        if other.state == "done" and self._step.applied:
            return (
                f", even after its deploy, so {loss.names} still stands. Take out that use, which an "
                f"`ignoreChanges` or a copied id may keep, and run: {self._command(user)}"
            )
        return None

    def _why_at_once(self, user: str) -> str:
        if self._destroys and user in self._outsiders:
            return f". It must first be deployed without that use. {IF_ABANDONED}"
        if self._stack.removed:
            return ". Take out that use, or list that stack under `removed` too."
        if self._destroys:
            return f". Take out that use first, or destroy it too: {self._command(user)}"
        if self._step.planned.can_delay_deletes:
            cause = "it is deleted before it is replaced. Rename the new one, or first take out the use"
        else:
            cause = f"this `up` can't hold back its deletes: {self._step.planned.unbound}"
        return f", and would be without it, since {cause}. To accept that gap, pass: --allow {GATE}"

    def _is_reader(self, user: str) -> bool:
        return user in self._context.readers().downstream_of([self._step.id])

    def _how_to_take_along(self, user: str) -> str:
        needs = f"It doesn't read {self._step.id}, so declare that under `needs`, to deploy it afterwards. "
        return f"{'' if self._is_reader(user) else needs}Take it along: {self._command(user)}"

    def _command(self, user: str) -> str:
        """Return the command that does what this run does, with the step's consumers and this user too."""
        request = self._context.request
        verb = "deploy" if request.verb == "diff" else request.verb
        steps = [self._step.id] if self._is_reader(user) else [self._step.id, user]
        return command(verb, steps, "--downstream", sandbox=request.sandbox)

    def _unread(self, loss: Loss) -> Iterator[str]:
        if self._is_off or not loss.was_exported:
            return
        for name, error in self._context.unread_beside(self._stack).items():
            if not self._outsiders.only_warns_of(name):
                yield f"Whether {name} uses {loss.names} can't be told: {last_line(error)}"

    def _twins(self, run: Snapshot, waits: set[str]) -> Iterator[str]:
        inventory, stack, doomed = self._deployed.inventory, self._stack, self._doomed
        if not doomed:
            return
        plans = {each.id: each.plan for each in run.steps.values() if each.state in UNAPPLIED and each.plan}
        estate = self._context.readers().readable
        yield from twins.live_twins(inventory, stack, doomed, estate, plans | {stack.id: self._plan})
        last = {(change.type, change.id) for change in self._plan.resources if change.delete_can_wait}
        doomed = [each for each in doomed if (each.type, each.id) in last]
        yield from twins.renamed_without_alias(stack, doomed, self._step)
        # Its own deletes would wait, so any later step would create the object while it still stands.
        later = reach([stack.id], run.graph.consumers) & run.steps.keys() - {stack.id} if waits else ()
        for old, new in (
            pair for name in sorted(later) for pair in twins.made_again(doomed, run.steps[name])
        ):
            yield (
                f"{new.step} would create {new.name} over {old.name} ({old.type}), whose delete must wait "
                f"for {some(sorted(waits))}. To keep the object, list it under `moved`."
            )

    @cached_property
    def _doomed(self) -> list[CloudObject]:
        records = [record for loss in self._losses if loss for record in loss.records]
        return twins.doomed_objects(self._deployed.inventory, self._stack, records) if records else []


def ruling(context: RunContext, step: StepRun, run: Snapshot) -> Ruling:
    """Rule on a step's plan. A stack that a deploy removes also waits for each reader that the run has."""
    found = _ruling_on_objects(context, step, run)
    if not context.pipeline.is_removed(step.id):
        return found
    readers = (run.steps.get(name) for name in sorted(context.readers().by_producer.get(step.id, ())))
    active = (each.id for each in readers if each and each.is_active)
    return replace(found, waits_for=tuple(sorted({*found.waits_for, *active})))


def _ruling_on_objects(context: RunContext, step: StepRun, run: Snapshot) -> Ruling:
    """A Python step has no objects, so only its followers can be waited for."""
    if step.plan is None or not any(change.destructive for change in step.plan.resources):
        return Ruling()
    if step.id not in context.pipeline.stacks:
        can_wait = step.planned.can_delay_deletes and step.plan.waiting_deletes
        return Ruling(tuple(sorted(followers(context, run, step.id, set()))) if can_wait else ())
    with context.phase(step.id, "checking consumers"), step.runner.place.clock.ticking(False):
        return Deletes(context, step).ruling(run)


def followers(context: RunContext, run: Snapshot, step: str, users: set[str]) -> set[str]:
    """Return the steps in the run that still change, and that the backend can't speak for.

    Those are the steps that declare this one or read it through ESC, and the Python steps downstream of any
    step that is waited for.
    """
    graph, stacks = run.graph, context.pipeline.stacks
    unrecorded = {
        consumer
        for consumer in graph.consumers(step)
        if any(
            edge.producer == step and (edge.declared or edge.origin == "environment")
            for edge in graph.edges_into(consumer)
        )
    }
    python = reach(unrecorded | users, graph.consumers) - stacks.keys()
    found = (run.steps[name] for name in (unrecorded | python) & run.steps.keys() - {step})
    return {
        each.id
        for each in found
        if each.state not in HAS_NO_MORE_TO_DO and (each.plan is None or each.plan.has_changes)
    }
