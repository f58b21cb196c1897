"""The `ownership` gate refuses to change a step that isn't in `owned_stacks`."""

from pulumi_pipeline.gates.gate import Gate, Objection, Subject
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE


class Ownership(Gate):
    name = "ownership"
    actions = MUTATIONS
    moments = ("admission",)
    waivable = False

    def check(self, subject: Subject) -> list[Objection] | None:
        step, owned = subject.step.id, self.config.owned_stacks
        if not owned:
            return None
        reason = (
            f"{step} is not in owned_stacks. Another repository may manage it, and each would delete the "
            f"other's resources. Change it from there, or add it to owned_stacks in {CONFIG_FILE}."
        )
        return [] if matches_any(owned, step) else [Objection(reason)]
