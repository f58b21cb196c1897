"""The `policy` gate refuses a plan that violates a mandatory policy, of a pack or of the organization."""

from collections.abc import Iterable, Iterator

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, warning
from pulumi_pipeline.pulumi_cli.policies import awaits_new_stacks
from pulumi_pipeline.steps.runner import StepRun


class Policy(Gate):
    name = "policy"
    actions = ("diff", "deploy")
    moments = ("plan",)
    waivable = False
    only_stacks = True

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step = subject.step
        if step.plan is None:
            return None
        found = list(self._objections(step))
        is_on = found or self.name in step.gates or self.config.settings_for(step.id).policy_packs
        return found if is_on else None

    def only_warns(self, subject: Subject) -> bool:
        """Refuse in a diff too, as Pulumi's own preview does, since the change could never be deployed."""
        return False

    def _objections(self, step: StepRun) -> Iterator[Objection]:
        violations = step.plan.violations if step.plan else ()
        yield from (Objection(str(each), refuses=each.mandatory) for each in violations)
        if any(each.mandatory for each in violations):
            yield Objection("A mandatory policy can't be waived. Change the program, or the policy.")
        stack = self.pipeline.stacks[step.id] if step.planned.new_stack_in else None
        if stack and awaits_new_stacks(stack) and not self.context.deployed.inventory.summary(stack).exists:
            yield warning(
                f"The organization's policies run only for a stack that exists. A deploy creates {step.id} "
                "empty, and checks them before it applies any step."
            )
