"""`new-stack`: the wrong login makes every stack look new."""

from pulumi_pipeline.gates.gate import Gate, Subject
from pulumi_pipeline.gates.verdicts import Objection, warning


class NewStack(Gate):
    name = "new-stack"
    actions = ("diff", "deploy")
    moments = ("plan",)

    def check(self, subject: Subject) -> list[Objection] | None:
        step, reviewed = subject.step, self.context.reviewed.get(subject.step.id)
        backend = step.planned.new_stack_in
        if backend is None or step.error:
            return None
        seen = f"{step.id} is not in {backend}, and would be created there."
        if not step.protected or (reviewed and reviewed.new_stack_in == backend):
            return [warning(seen)]
        return [
            Objection(
                f"{seen} With the wrong login, that builds a second copy of a protected stack. Check with "
                "`pulumi whoami --verbose`. If it really is new, pass: --allow new-stack"
            )
        ]
