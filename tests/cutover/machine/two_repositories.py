"""The state machine with a second repository in the backend. It has the last stack, and only bare Pulumi."""

import json
from typing import ClassVar

from msgspec.structs import replace

from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.workspace.pipeline import Pipeline
from tests.cutover.machine import programs
from tests.cutover.machine.machine import MOVES, Machine
from tests.cutover.machine.model_world import ModelWorld, flag
from tests.cutover.machine.real_world import RealWorld, source_of
from tests.support.sandbox import Sandbox

NO_PROGRAM = ((), ())


class TwoRepositories(Machine):
    moves: ClassVar = {name: weight for name, weight in MOVES.items() if name != "move"} | {"bare_up": 4}

    def __init__(self, world, seed, size):
        super().__init__(world, seed, size)
        *self.scopes, self.theirs = self.scopes
        world.theirs = self.theirs

    def play(self, length):
        # The world starts with every stack, and the moves choose only among ours.
        start = self.world.start
        self.world.start = lambda items, scopes: start(items, [*scopes, self.theirs])
        try:
            super().play(length)
        finally:
            del self.world.start

    def bare_up(self):
        self.expected_uids = None
        return self.world.bare_up(self.theirs)

    def finish(self):
        """The two teams take turns, until neither has anything left to do."""
        self.release()
        self.world.clear_faults()
        words = ["--all"] if self.destroyed else ["--pending"]
        was_refused = False
        for _ in range(2 * self.size + 2):
            code = self.world.run("deploy", words)
            self.check(f"deploy {words[0]}: exit {code}")
            is_refused = code == 3 and f"/{self.theirs}/dev" in self.world.said
            assert code == 0 or is_refused, "\n".join((*self.story, self.world.said))
            self.seen["refused" if is_refused else "waited" if self.world.pending() else "finished"] += 1
            said = self.bare_up()
            self.check(f"bare_up {said}")
            if is_refused and (was_refused or said not in ("ok", "exit 0")):
                # Their new program needs an output that we add, or has a removed one's value from elsewhere.
                self.check(f"their stack is emptied: {self.world.empty_theirs()}")
            words, was_refused = words if is_refused else ["--pending"], is_refused
            if self.has_converged() and not self.world.pending():
                return
        story = "\n".join((*self.story, self.world.said))
        assert programs.as_it_is(self.world.objects) == programs.as_a_fresh_deploy(self.items), story
        assert self.world.pending() == [], story


class ModelWithTwo(ModelWorld):
    """Only the backend shows the scope `theirs`. Running its program through us is an error."""

    theirs = None
    ignore_edges: ClassVar = {}

    def commit(self, items, entries):
        super().commit(items, entries)
        estate = self.pipeline.estate
        projects = {scope: each for scope, each in estate.projects.items() if scope != self.theirs}
        stacks = {step: each for step, each in estate.stacks.items() if each.scope != self.theirs}
        config = replace(estate.config, ignore_edges=self.ignore_edges)
        self.pipeline = Pipeline(
            replace(estate, config=config, projects=projects, stacks=stacks), Extensions()
        )

    def empty_theirs(self):
        program, self.programs[self.theirs] = self.programs[self.theirs], NO_PROGRAM
        said = self.bare_up(self.theirs)
        self.programs[self.theirs] = program
        return said

    def locks(self, stack, strict=False):
        return super().locks(_by_project(stack), strict)

    def ask(self, stack, *arguments):
        answer = super().ask(_by_project(stack), *arguments)
        if projects := flag(arguments, "project"):
            return json.dumps(
                [row for row in json.loads(answer) if f"/{projects[0]}/" in row["name"]]
            ).encode()
        return answer

    def preview(self, previewer, patches):
        assert previewer.stack.project.name != self.theirs
        return super().preview(previewer, patches)


def _by_project(stack):
    return replace(stack, project=replace(stack.project, scope=stack.project.name))


class _BothRepositories:
    """Stands for an estate, and sends what concerns one scope to a folder outside its repository."""

    def __init__(self, estate, scope):
        self._ours, self._scope = estate, scope
        self._theirs = Sandbox(estate.base, "theirs")

    def __getattr__(self, name):
        return getattr(self._ours, name)

    def _of(self, step):
        return self._theirs if step.partition("/")[0] == self._scope else self._ours

    def add_scope(self, scope, program, vault):
        if scope != self._scope:
            return self._ours.add_scope(scope, program, vault=vault)
        self._theirs.write(f"deploy/{scope}/Pulumi.yaml", f"name: {scope}\nruntime: python\n")
        return self.write_program(scope, program)

    def write_program(self, scope, program):
        self._of(scope).write_program(scope, program)

    def pulumi(self, step, *arguments, **options):
        return self._of(step).pulumi(step, *arguments, **options)

    def up(self, *steps):
        self._ours.up(*steps[:-1])
        self._theirs.create_stack(steps[-1])
        self.pulumi(steps[-1], "up", "--yes", "--skip-preview")

    def clone(self, person):
        return _BothRepositories(self._ours.clone(person), self._scope)


class RealWithTwo(RealWorld):
    def start(self, items, scopes):
        self.estate, self.items = _BothRepositories(self.estate, self.theirs), items
        super().start(items, scopes)

    def commit(self, items, entries):
        self.items = items
        super().commit(items, entries)

    def empty_theirs(self):
        self.estate.write_program(self.theirs, "")
        said = self.bare_up(self.theirs)
        self.estate.write_program(
            self.theirs, source_of(programs.program_of(self.items, self.theirs), self.theirs)
        )
        return said
