"""The machine's real world: the command, real Pulumi and real git, with the folder provider for a cloud."""

import json
import shlex
import shutil
import signal
from contextlib import suppress

import psutil

from tests.cutover.machine import programs
from tests.support.cloud import wait_until

ITEM = "folder:index:Item"
MUTATIONS = "[cud][rpe][edl]*"  # Each create, update and delete.


def source_of(program, scope):
    """Write a stack's program. Each stack exports the ids of all its items, and those that it passes on."""
    own, passed_on = program
    lines = [f'stack_{each} = reads("{each}")' for each in programs.stacks_read(program, scope)]

    def value(at, name, how="soft"):
        text = f"id_{name}" if at == scope else f'stack_{at}.require_output("{name}")'
        return f"{text}.apply(lambda text: text[::-1])" if how == "hidden" else text

    for name, item, uses in own:
        inputs = programs.inputs_of(name, item, [value(*use) for use in uses])
        given = (
            f"{key}=[{', '.join(each)}]" if key in ("uses", "mentions") else f"{key}={each!r}"
            for key, each in inputs.items()
        )
        lines.append(f'id_{name} = Item("{name}", {", ".join(given)}).{"name" if item.fixed_name else "uid"}')
        lines.append(f'export("{name}", id_{name})')
    return "\n".join([*lines, *(f'export("{name}", {value(at, name)})' for at, name in passed_on)])


class RealWorld:
    def __init__(self, estate):
        self.estate, self.cloud, self.said = estate, estate.cloud, ""
        self.teammate, self.clones = None, 0
        self.homes, self._states = {}, None

    def start(self, items, scopes):
        self.scopes = scopes
        for scope in scopes:
            program = source_of(programs.program_of(items, scope), scope)
            self.estate.add_scope(scope, program, vault=not self.estate.service)
        self.estate.up(*(f"{scope}/dev" for scope in scopes))

    @property
    def objects(self):
        return self.cloud.contents

    @property
    def deletes_in_use(self):
        """Leave out uses within one stack, which Pulumi orders by itself."""
        return [
            (key, users)
            for key, users in self.cloud.deletes_in_use
            if any(self.home_of(each) != self.home_of(key) for each in users)
        ]

    def home_of(self, key):
        """A key keeps the name of the stack that made the object, and a move doesn't change it."""
        return self.homes.get(key.rpartition("/")[2], key[0])

    def commit(self, items, entries):
        for scope in self.scopes:
            self.estate.write_program(scope, source_of(programs.program_of(items, scope), scope))
        self.homes |= {name: item.scope for name, item in items.items()}
        moved = [
            {"from": f"{a}/dev", "to": f"{b}/dev", "resources": [f"{ITEM}::{name}"]} for a, b, name in entries
        ]
        self.estate.configure(**({"moved": moved} if moved else {}))

    @property
    def states(self):
        if self._states is None:
            exports = {scope: self.estate.pulumi(f"{scope}/dev", "stack", "export") for scope in self.scopes}
            self._states = {
                scope: json.loads(each.stdout)["deployment"] or {} for scope, each in exports.items()
            }
        return self._states

    def records(self):
        return [
            (scope, each) for scope, state in self.states.items() for each in state.get("resources") or ()
        ]

    def holders(self):
        found = {}
        for scope, record in self.records():
            if record["type"] == ITEM and not record.get("delete"):
                found.setdefault(record["urn"].rpartition("::")[2], set()).add(scope)
        return found

    def is_halfway(self):
        has_pending = any(state.get("pending_operations") for state in self.states.values())
        return has_pending or any(record.get("delete") for _, record in self.records())

    def run(self, action, words, trouble=None, after=0):
        self._states = None
        line, cloud = shlex.join([action, *words, "--yes"]), self.cloud
        if trouble is None:
            done = self.estate.cli(line)
        else:
            cloud.forget_calls()
            # Each call waits here for its turn, so that the trouble comes at the same one every time.
            cloud.stall(MUTATIONS)
            done = self.estate.start("pulumi-pipeline", line)
            if self.let_through(done, 0 if trouble == "teammate" else after):
                getattr(self, f"bring_{trouble}")(done)
            cloud.unstall()
            done.finish()
            cloud.mend()
        self.said = done.text
        assert "Internal error" not in done.text
        return "killed" if done.code == -signal.SIGKILL else done.code

    def let_through(self, run, number):
        """Let so many calls through, and tell whether another is then waiting."""
        for passed in range(number + 1):
            wait_until(
                lambda n=passed: len(self.cloud.mutations) > n or run.process.poll() is not None,
                "a call",
                280,
            )
            if run.process.poll() is not None:
                return False
            if passed < number:
                self.cloud.let_pass(self.cloud.mutations[passed])
        return True

    def bring_fail(self, run):
        self.cloud.fail(MUTATIONS, times=1)

    def bring_kill(self, run):
        """Kill the runner with all that it has started, as when its machine is lost."""
        for process in psutil.process_iter(["environ"]):
            if (process.info["environ"] or {}).get("CLOUD") == self.estate.env["CLOUD"]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        wait_until(lambda: not self.estate.processes, "every process to end")

    def bring_teammate(self, run):
        last = self.scopes[-1]
        self.cloud.let_pass(f"* {last}/dev/*", times=None)
        if not self.cloud.mutations[0].split()[1].startswith(f"{last}/"):
            self.bare_up(last)

    def clear_faults(self):
        """Do as the messages advise: `pulumi cancel`, and a refresh that drops the pending operations."""
        self._states = None
        for scope in self.scopes if self.estate.locks else ():
            self.estate.pulumi(f"{scope}/dev", "cancel", "--yes", check=False)
        for scope, state in self.states.items():
            if state.get("pending_operations"):
                self.estate.pulumi(
                    f"{scope}/dev", "refresh", "--yes", "--skip-preview", "--clear-pending-creates"
                )
        self._states = None

    def pending(self):
        return list(self.estate.cli("list --pending --json").steps)

    def hold(self, scope):
        self.teammate = self.teammate or self.estate.clone("teammate")
        assert self.teammate.cli(f"hold --step {scope}/dev --why testing").code == 0

    def release(self, scope):
        assert self.teammate.cli(f"release --step {scope}/dev").code == 0

    def another_clone(self):
        self.clones += 1
        self.estate = self.estate.clone(f"clone-{self.clones}")
        shutil.rmtree(self.estate.cache / "pulumi-pipeline", ignore_errors=True)

    def bare_up(self, scope):
        self._states = None
        if self.states[scope].get("pending_operations"):
            return "locked"
        self._states = None
        done = self.estate.pulumi(f"{scope}/dev", "up", "--yes", "--skip-preview", check=False)
        return f"exit {done.returncode}"
