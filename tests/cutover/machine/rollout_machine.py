"""The state machine with failing checks and a clock among its moves. Nothing is promoted or deleted early."""

from datetime import timedelta
from typing import ClassVar

from tests.cutover.machine import programs
from tests.cutover.machine.machine import Machine
from tests.cutover.machine.rollout_world import BAKED, BOTH, CHECKED, ENVIRONMENTS, HOUR, in_production


class RolloutMachine(Machine):
    moves: ClassVar = {
        "edit": 4,
        "revert": 1,
        "deploy": 8,
        "deploy_with_a_failure": 2,
        "deploy_and_be_killed": 1,
        "deploy_and_die_in_a_check": 1,
        "break_a_check": 2,
        "mend_the_checks": 1,
        "let_time_pass": 4,
        "hold": 1,
        "release": 1,
        "another_clone": 1,
    }

    def play(self, length):
        self.steps = [f"{scope}/{name}" for scope in self.scopes for name in ENVIRONMENTS]
        chosen = {step: self.dice.choice((CHECKED, BAKED, BOTH, BOTH, None)) for step in self.steps}
        self.world.settings = {step: settings for step, settings in chosen.items() if settings}
        self.story.append(str({step: (each.verify, each.bake) for step, each in self.world.settings.items()}))
        super().play(length)

    def check(self, what):
        if what == "the first deploy":
            self.world.let_pass(2 * HOUR)
            assert self.world.run("deploy", ["--pending"]) == 0, self.world.said
        super().check(what)
        assert self.world.early == [], "\n".join((*self.story, *self.world.early))

    def finish(self):
        """With the checks mended, a schedule finishes the roll-out in both environments."""
        world = self.world
        self.release()
        self.mend_the_checks()
        world.clear_faults()
        for _ in range(4 * self.size + 2):
            code = world.run("deploy", ["--pending"])
            self.check(f"deploy --pending: exit {code} {world.said}")
            assert code == 0, "\n".join(self.story)
            if not world.pending():
                break
            self.seen["waited"] += 1
            world.let_pass(HOUR + timedelta(seconds=2))
        story = "\n".join(self.story)
        assert world.pending() == [], story
        for name, items in (("dev", self.items), ("prod", in_production(self.items))):
            objects = list(world.backends[name].objects.values())
            assert programs.as_it_is(objects) == programs.as_a_fresh_deploy(items), story

    def selection(self):
        dice = self.dice
        step = ["--step", dice.choice(self.steps)]
        first = ["--step", f"a/{dice.choice(ENVIRONMENTS)}", "--downstream"]
        one = ["--step", f"*/{dice.choice(ENVIRONMENTS)}"]
        words = dice.choice(
            (step, [*step, "--downstream"], first, one, ["--all"], ["--pending"], ["--pending"])
        )
        return [*words, *(flag for flag in ("--keep-going", "--wait") if dice.random() < 0.15)]

    def revert(self):
        if len(self.versions) > 1:
            before = self.versions.pop()
            self.commit()
            return self.describe(before)
        return "nothing"

    def deploy_and_die_in_a_check(self):
        return self.deploy("die in a check")

    def break_a_check(self):
        self.world.broken.add(step := self.dice.choice(self.steps))
        return step

    def mend_the_checks(self):
        self.world.broken.clear()

    def let_time_pass(self):
        self.world.let_pass(time := timedelta(minutes=self.dice.choice((20, 45, 61))))
        return time
