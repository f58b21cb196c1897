"""The roll-out's state machine with the `revert` verb, `--revert-on-failure` and `removed` among its moves.

Two more invariants hold. Going back while the old objects stand ends with exactly those objects, and
`--revert-on-failure` deletes only what its own run made.
"""

from dataclasses import replace
from typing import ClassVar

from tests.cutover.machine.rollout_machine import RolloutMachine


class BackMachine(RolloutMachine):
    moves: ClassVar = RolloutMachine.moves | {
        "release_an_edit": 4,
        "revert_some": 3,
        "revert_all": 5,
        "remove": 1,
    }
    # The last commit at which dev had nothing left to do, and its objects' uids then.
    good = None

    def check(self, what):
        super().check(what)
        world = self.world
        assert world.lost_unasked == [], "\n".join(self.story)
        if self.has_converged() and not any(step.endswith("/dev") for step in world.pending()):
            self.good = world.head, self.uids_in_dev()

    def uids_in_dev(self):
        return {each["uid"] for each in self.world.objects}

    def finish(self):
        self.world.revert_holds.clear()
        super().finish()
        assert {step[0] for step in self.world.gone} == self.world.removed, "\n".join(self.story)

    def commit(self):
        """Leave the removed stacks, and every use of them, out of the programs."""
        removed = self.world.removed
        kept = {name: item for name, item in self.items.items() if item.scope not in removed}
        for name, item in kept.items():
            uses = (replace(use, via=None) if use.via in removed else use for use in item.uses)
            kept[name] = replace(item, uses=tuple(use for use in uses if use.item in kept))
        self.versions[-1] = kept
        super().commit()

    def selection(self):
        return [*super().selection(), *(["--revert-on-failure"] if self.dice.random() < 0.3 else [])]

    def release_an_edit(self):
        return f"{self.edit()}, then deploy {self.deploy(self.dice.choice((None, None, 'fail')))}"

    def remove(self):
        if self.world.removed:
            return "nothing"
        self.world.removed = {scope := self.dice.choice(self.scopes)}
        self.versions, self.good = [self.items], None
        self.commit()
        return scope

    def run_revert(self, words):
        trouble, after = self.dice.choice((None, None, "fail", "kill")), self.dice.randint(0, 3)
        code = self.world.run("revert", words, trouble, after)
        self.world.clear_faults()
        return f"{' '.join(words)}, {trouble} after {after} calls: exit {code}"

    def revert_some(self):
        step = ["--step", self.dice.choice(self.steps)]
        run = ["--run", self.world.report.run]
        choices = (step, [*step, "--downstream"], ["--step", "*/dev"], run, [*run, "--downstream"])
        return self.run_revert(self.dice.choice(choices))

    def revert_all(self):
        """Take dev back to its last good commit, with a first try that may stop halfway."""
        if self.good is None or self.world.removed:
            return "nothing"
        world, (commit, originals) = self.world, self.good
        self.release()
        self.mend_the_checks()
        world.clear_faults()
        are_standing, words = originals <= self.uids_in_dev(), ["--step", "*/dev", "--to", commit]
        self.check(self.run_revert(words))
        code = world.run("revert", words)
        story = "\n".join((*self.story, world.said))
        assert code == 0, story
        if are_standing:
            self.seen["went back to the same objects"] += 1
            assert self.uids_in_dev() == originals, story
        left = [
            f"{scope}/dev"
            for scope in self.scopes
            if world.running[f"{scope}/dev"] != world.files_at(commit, scope)
        ]
        assert left == [], story
        return "again"
