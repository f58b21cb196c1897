"""The state machine on real Pulumi, with two more moves: the `revert` verb, and a stack under `removed`.

Its invariants hold throughout. Going back while the old objects still stand ends with exactly those objects.
"""

import pytest

from tests.cutover.machine.machine import Machine
from tests.cutover.machine.real_world import RealWorld
from tests.support.seeds import seeds_on_backends


class GoingBack(Machine):
    def play(self, length):
        self.world.start(self.items, self.scopes)
        self.check("the first deploy")
        for move in [*["revert_a_bad_release"] * length, "remove_the_last_stack"]:
            self.number += 1
            getattr(self, move)()
            self.finish()

    def run(self, verb, words, troubles):
        trouble, after = self.dice.choice(troubles), self.dice.randint(0, 3)
        code = self.world.run(verb, words, trouble, after)
        self.check(f"{verb} {' '.join(words)}, {trouble} after {after} calls: exit {code}")
        self.world.clear_faults()
        return code

    def uids_now(self):
        return {each["uid"] for each in self.world.objects}

    def revert_a_bad_release(self):
        """Deploy an edit, perhaps halfway, go back with the verb, and then revert the commit too."""
        estate, originals = self.world.estate, self.uids_now()
        good = estate.git("rev-parse", "HEAD")
        self.story.append(f"edit {self.edit()}")
        code = self.run("deploy", ["--pending"], ("fail", "fail", "kill", None))
        are_standing = originals <= self.uids_now()
        runs = estate.cli("history --json").report["runs"]
        # A killed update leaves no record, and a refused run has none.
        has_run = code in (0, 1) and runs[0]["action"] == "deploy" and runs[0]["commit"] != good
        by_run = has_run and self.dice.random() < 0.5
        words = ["--run", runs[0]["id"], "--downstream"] if by_run else ["--all", "--to", good]
        if self.run("revert", words, ("fail", "kill", None, None)) != 0:
            assert self.run("revert", words, (None,)) == 0, "\n".join((*self.story, self.world.said))
        self.story.append(f"git revert {self.revert()}")
        assert self.has_converged(), "\n".join(self.story)
        if are_standing:
            assert self.uids_now() == originals, "\n".join(self.story)

    def remove_the_last_stack(self):
        """No stack reads the last one. Its producers are edited in the same commit."""
        world, scope = self.world, self.scopes[-1]
        self.story.append(f"edit {self.edit()}")
        self.versions.append({name: item for name, item in self.items.items() if item.scope != scope})
        world.scopes = self.scopes = self.scopes[:-1]
        world.estate.git("rm", "-rq", f"deploy/{scope}")
        world.estate.configure(removed=[f"{scope}/*"])
        self.run("deploy", ["--pending"], ("fail", None))


@pytest.mark.parametrize(("seed", "on_service"), seeds_on_backends(2))
def test_going_back_and_removing(estate, seed):
    GoingBack(RealWorld(estate), seed, size=3).play(1)

    assert set(estate.cli("status --json").steps) == {"a/dev", "b/dev"}
