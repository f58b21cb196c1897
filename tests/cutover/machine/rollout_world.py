"""The model's world with two environments, checks that can fail, and a clock.

It judges by what it has seen itself: when a stack's objects changed, and when its check passed. It never
reads the product's records.
"""

from dataclasses import replace
from datetime import timedelta

import msgspec

from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.workspace.config.keys import Config, Settings
from pulumi_pipeline.workspace.pipeline import Pipeline
from tests.cutover.machine import programs
from tests.cutover.machine.model_pulumi import EPOCH, Backend, Killed, name_of
from tests.cutover.machine.model_world import ModelWorld, flag

ENVIRONMENTS = ("dev", "prod")
CHECKED, BAKED, BOTH = Settings(verify="check"), Settings(bake="1h"), Settings(verify="check", bake="1h")
HOUR = timedelta(hours=1)


def in_production(items):
    """Give fixed names that are production's own."""
    return {
        name: replace(
            item, fixed_name=item.fixed_name and f"live{item.fixed_name[1:].replace('queue', 'bus')}{name[0]}"
        )
        for name, item in items.items()
    }


class WatchedBackend(Backend):
    """One environment. Both have the world's clock, and tell it of each change to the cloud."""

    def __init__(self, world, stack):
        self.world = world
        super().__init__(world.scopes, stack)

    @property
    def ticks(self):
        return self.world.ticks

    @ticks.setter
    def ticks(self, value):
        self.world.ticks = value

    def save(self, name, values):
        super().save(name, values)
        self.world.saw_change(values)

    def delete(self, scope, name):
        doomed = self.objects.get(name)
        super().delete(scope, name)
        if doomed:
            self.world.saw_delete(doomed)


class RolloutWorld(ModelWorld):
    """`settings` is by step, and is set before `start`. `backend` is that of the last stack named."""

    # The commit that the programs are in, where a subclass keeps commits.
    head = None

    def __init__(self, monkeypatch):
        super().__init__(monkeypatch)
        self.settings, self.extensions = {}, Extensions()
        self.promotion = {"prod": ("dev",)}
        monkeypatch.setattr("pulumi_pipeline.rollout.clock.now", lambda: self.now)
        monkeypatch.setattr("pulumi_pipeline.rollout.clock.sleep_until", self.sleep_until)
        monkeypatch.setattr("pulumi_pipeline.rollout.command.why_it_fails", self.check)

    def start(self, items, scopes):
        self.scopes, self.ticks = scopes, 0
        self.backends = {name: WatchedBackend(self, name) for name in ENVIRONMENTS}
        self.cache, self.held, self.said = {}, set(), ""
        self.is_dead, self.before_up, self.updating = False, None, None
        # The steps whose checks fail, and how many more checks run before the runner dies in one.
        self.broken, self.checks_to_live = set(), None
        self.changed, self.passed, self.checks, self.ups, self.early = {}, {}, [], [], []
        # By step, the program that it runs and those that it has proven. By id, who used it till when.
        self.running, self.has_proven, self.used, self.wanted = {}, set(), {}, {}
        self.commit(items, [])
        for name in ENVIRONMENTS:
            for scope in scopes:
                self.enter(name)
                ModelWorld.bare_up(self, scope, self.digests(scope).stamp(self.head, targeted=False))
                self.running[f"{scope}/{name}"] = self.digests(scope)
        self.enter("dev")

    def enter(self, name):
        self.backend, self.programs = self.backends[name], self.programs_of[name]

    def commit(self, items, entries):
        super().commit(items, entries)
        live = in_production(items)
        self.programs_of = {
            "dev": self.programs,
            "prod": {each: programs.program_of(live, each) for each in self.scopes},
        }
        estate = self.pipeline.estate
        stacks = {
            f"{scope}/{name}": Stack(f"{scope}/{name}", name, project)
            for scope, project in estate.projects.items()
            for name in ENVIRONMENTS
        }
        config = Config(settings=self.settings, promotion=self.promotion)
        self.pipeline = Pipeline(
            msgspec.structs.replace(estate, stacks=stacks, config=config), self.extensions
        )

    @property
    def objects(self):
        return list(self.backends["dev"].objects.values())

    @property
    def deletes_in_use(self):
        return [each for backend in self.backends.values() for each in backend.deletes_in_use]

    def holders(self):
        return {}

    def run(self, action, words, trouble=None, after=0):
        self.checks_to_live = after if trouble == "die in a check" else None
        return super().run(action, words, trouble, after)

    def arrange(self, trouble, after):
        for name in ENVIRONMENTS:
            self.enter(name)
            super().arrange(trouble, after)

    def clear_faults(self):
        for name in ENVIRONMENTS:
            self.enter(name)
            super().clear_faults()

    # The clock, and the checks.

    @property
    def now(self):
        return EPOCH + timedelta(seconds=2 * self.ticks)

    def let_pass(self, time):
        self.ticks += int(time.total_seconds() + 1) // 2

    def sleep_until(self, moment, interrupt):
        self.let_pass(max(moment - self.now, timedelta()))

    def check(self, command, stack, folder, outputs, place, patience):
        if self.checks_to_live is not None:
            self.checks_to_live -= 1
            if self.checks_to_live < 0:
                self.is_dead = True
                raise Killed
        self.checks.append(stack.id)
        if stack.id in self.broken:
            return "`check` exited with status 1."
        self.passed[stack.id] = self.now
        return None

    def is_proven(self, step, since=None):
        """Tell whether a step has passed its check, and baked, since its last change or a given time."""
        settings, since = self.settings.get(step, Settings()), since or self.changed.get(step, EPOCH)
        seen = self.passed.get(step) if settings.verify else self.now
        return seen is not None and seen >= since + (HOUR if settings.bake else timedelta())

    def saw_change(self, values):
        step = self.updating
        if step is None:
            return
        first = step.replace("/prod", "/dev")
        if first != step and self.promotion and first in self.settings:
            program = self.digests(step[0])
            is_proven = (
                self.is_proven(first)
                if self.running[first] == program
                else (first, program) in self.has_proven
            )
            self.early += [] if is_proven else [f"{step} was promoted"]
        self.changed[step] = self.now

    def saw_delete(self, doomed):
        step = self.updating
        if step is None:
            return
        self.early += (
            [] if self.is_proven(step) else [f"{step} deleted {doomed['name']} before its own proof"]
        )
        for id in (doomed["name"], doomed["uid"]):
            for user, until in self.used.pop(id, {}).items():
                if user != step and not self.is_proven(user, until):
                    self.early.append(f"{step} deleted {doomed['name']} before the proof of {user}")

    def note_uses(self, step):
        """Remember that, until now, the step's live resources have used these ids.

        One that the program has dropped counts until the first `up` without it.
        """
        wanted = {name for name, _, _ in self.programs[step[0]][0]}
        had, self.wanted[step] = self.wanted.get(step), wanted
        for record in self.backend.records(step[0]):
            if had is not None and name_of(record) not in had:
                continue
            inputs = {} if record.get("delete") else record.get("inputs", {})
            for text in (*inputs.get("uses", ()), *inputs.get("mentions", ())):
                for id in (text, text[::-1]):
                    self.used.setdefault(id, {})[step] = self.now

    # What the product asks of Pulumi.

    def locks(self, stack, strict=False):
        self.enter(stack.name)
        return super().locks(stack, strict)

    def ask(self, stack, *arguments):
        before, named = self.backend.stack, flag(arguments, "stack")
        self.enter(named[0].rpartition("/")[2] if named else stack.name)
        try:
            if arguments[1] in ("export", "history"):
                return super().ask(stack, *arguments)
            rows = []
            for name in ENVIRONMENTS:
                self.enter(name)
                rows += msgspec.json.decode(
                    super().ask(stack, *arguments).replace(b"/dev", f"/{name}".encode())
                )
            return msgspec.json.encode(rows)
        finally:
            self.enter(before)

    def import_state(self, stack, *arguments, given):
        self.enter(stack.name)
        super().import_state(stack, *arguments, given=given)

    def preview(self, previewer, patches):
        self.enter(previewer.stack.name)
        return super().preview(previewer, patches)

    def up(self, stack, flags, place, terms, begun):
        self.enter(stack.name)
        if self.is_proven(stack.id):
            self.has_proven.add((stack.id, self.running[stack.id]))
        self.note_uses(stack.id)
        self.updating, self.running[stack.id] = stack.id, self.digests(stack.scope)
        self.ups.append(stack.id)
        try:
            return super().up(stack, flags, place, terms, begun)
        finally:
            self.updating = None

    def mark(self, stack, verb, flags, place):
        self.enter(stack.name)
        return super().mark(stack, verb, flags, place)
