"""The state machine: a random sequence of what teams do, played on a world that has a backend and a cloud.

After every move, the cloud has seen no delete of an object that another stack's object used. At the end, with
the faults cleared, `deploy --pending` leaves the cloud as a fresh deploy would.
"""

import random
from collections import Counter

from tests.cutover.machine import programs

MOVES = {
    "edit": 5,
    "revert": 2,
    "move": 1,
    "deploy": 4,
    "deploy_with_a_failure": 4,
    "deploy_and_be_killed": 2,
    "deploy_beside_a_teammate": 1,
    "destroy": 1,
    "hold": 1,
    "release": 1,
    "bare_up": 1,
    "another_clone": 1,
}


class Machine:
    moves = MOVES

    def __init__(self, world, seed, size):
        self.world, self.dice, self.size = world, random.Random(seed), size
        self.scopes = programs.scopes_of(size)
        self.versions = [programs.first_programs(self.dice, size)]
        self.held, self.destroyed, self.entries = set(), set(), []
        # For each version that the cloud has matched, the uids that it had then.
        self.uids = {}
        self.expected_uids = None
        self.number = 0
        self.story, self.seen = [], Counter()

    @property
    def items(self):
        return self.versions[-1]

    def play(self, length):
        self.world.start(self.items, self.scopes)
        self.check("the first deploy")
        for move in ["edit", *self.dice.choices(list(self.moves), list(self.moves.values()), k=length - 1)]:
            self.number += 1
            self.check(f"{move} {getattr(self, move)() or ''}")
        self.finish()

    def check(self, what):
        self.story.append(what)
        story = "\n".join(self.story)
        assert self.world.deletes_in_use == [], story
        if self.has_converged():
            self.uids[len(self.versions)] = {each["uid"] for each in self.world.objects}

    def has_converged(self):
        return programs.as_it_is(self.world.objects) == programs.as_a_fresh_deploy(self.items)

    def finish(self):
        for scope in sorted(self.held):
            self.world.release(scope)
        self.world.clear_faults()
        # A stack that was destroyed on purpose is never pending.
        words = ["--all"] if self.destroyed else ["--pending"]
        # A stack is pending only once its producer has changed, so each level may take a run.
        for _ in range(self.size + 1):
            code = self.world.run("deploy", words)
            self.check(f"deploy {words[0]}: exit {code}")
            assert code == 0, "\n".join((*self.story, self.world.said))
            if not self.world.pending():
                break
            words = ["--pending"]
        story = "\n".join(self.story)
        assert self.world.pending() == [], story
        assert programs.as_it_is(self.world.objects) == programs.as_a_fresh_deploy(self.items), story
        if self.expected_uids:
            self.seen["went back to the same objects"] += 1
            assert {each["uid"] for each in self.world.objects} == self.expected_uids, story

    def commit(self):
        """Push the programs, with a `moved` entry for each item that another stack's state still has."""
        holders = self.world.holders()
        self.entries = sorted(
            (scope, item.scope, name)
            for name, item in self.items.items()
            for scope in holders.get(name, ())
            if scope != item.scope
        )
        self.expected_uids = None
        self.world.commit(self.items, self.entries)

    def is_moving(self):
        holders = self.world.holders()
        return any(source in holders.get(name, ()) for source, _, name in self.entries)

    def edit(self):
        if self.is_moving():
            return "nothing, during a move"
        before = self.items
        self.versions.append(programs.edited(self.dice, before, self.size, self.number))
        self.commit()
        return self.describe(before)

    def describe(self, before):
        return {
            name: self.items.get(name)
            for name in before | self.items
            if before.get(name) != self.items.get(name)
        }

    def move(self):
        # The manual says to finish other changes first.
        if not self.has_converged() or self.world.pending() or self.destroyed:
            return "nothing, during another change"
        before = self.items
        self.versions.append(programs.moved(self.dice, before, self.size))
        self.commit()
        return self.describe(before)

    def revert(self):
        if len(self.versions) == 1:
            return "nothing"
        before, earlier = self.items, self.versions[-2]
        is_a_move = any(
            name in earlier and earlier[name].scope != item.scope for name, item in before.items()
        )
        if is_a_move and self.world.is_halfway():
            return "nothing, with a replace or an update half done"
        self.uids.pop(len(self.versions), None)
        self.versions.pop()
        self.commit()
        uids = self.uids.get(len(self.versions))
        if uids and uids <= {each["uid"] for each in self.world.objects} and not self.destroyed:
            self.expected_uids = uids
        return self.describe(before)

    def selection(self):
        dice, scope = self.dice, self.dice.choice(self.scopes)
        step = ["--step", f"{scope}/dev"]
        some = [word for each in dice.sample(self.scopes, 2) for word in ("--step", f"{each}/dev")]
        own = [name for name, item in self.items.items() if item.scope == scope]
        target = [*step, "--target", dice.choice(own)] if own and not self.entries else step
        first = ["--step", "a/dev", "--downstream"]
        words = dice.choice(
            (step, [*step, "--downstream"], first, first, some, target, ["--all"], ["--pending"])
        )
        if words[0] == "--step":
            # A consumer that goes alone follows what its producer exports, which may be the newer object.
            self.expected_uids = None
        return [*words, *(["--keep-going"] if dice.random() < 0.2 else [])]

    def deploy(self, trouble=None):
        words, after = self.selection(), self.dice.randint(0, 3)
        code = self.world.run("deploy", words, trouble, after)
        self.seen[f"exit {code}"] += 1
        return f"{' '.join(words)}{f' after {after} calls' if trouble else ''}: exit {code}"

    def deploy_with_a_failure(self):
        return self.deploy("fail")

    def deploy_and_be_killed(self):
        said = self.deploy("kill")
        if self.dice.random() < 0.8:
            self.world.clear_faults()
        return said

    def deploy_beside_a_teammate(self):
        """The teammate deploys the last stack with bare Pulumi, after the run has made its plan."""
        if self.is_moving():
            return "nothing, during a move"
        self.expected_uids = None
        return self.deploy("teammate")

    def destroy(self):
        if self.is_moving():
            return "nothing, during a move"
        scope = self.dice.choice(self.scopes)
        own = sorted(name for name, holders in self.world.holders().items() if scope in holders)
        more = self.dice.choice(([], ["--downstream"], ["--target", self.dice.choice(own)] if own else []))
        words = ["--step", f"{scope}/dev", *more]
        before = len(self.world.objects)
        code = self.world.run("destroy", words)
        if "--target" not in more and (code != 3 or len(self.world.objects) != before):
            self.destroyed.add(scope)
        self.expected_uids = None
        if self.entries:
            self.commit()
        return f"{' '.join(words)}: exit {code}"

    def hold(self):
        scope = self.dice.choice(self.scopes)
        if scope not in self.held:
            self.held.add(scope)
            self.world.hold(scope)
        return scope

    def release(self):
        for scope in sorted(self.held):
            self.world.release(scope)
        self.held.clear()

    def bare_up(self):
        """Bare Pulumi deletes at once, so only a stack that nobody reads is safe with it."""
        if self.is_moving():
            return "nothing, during a move"
        self.expected_uids = None
        return self.world.bare_up(self.scopes[-1])

    def another_clone(self):
        self.world.another_clone()
