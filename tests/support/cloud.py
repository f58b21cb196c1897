"""The tests' side of the folder that `folder_cloud` and the `folder` plugin treat as a cloud."""

import json
import time
from urllib.parse import quote

FAULTS = ("stalled", "passing", "failing", "slow", "dying")
THROTTLED = "api error ThrottlingException: Rate exceeded"


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class Cloud:
    """A key is `<project>/<stack>/<name>`. A call is an operation and a key: `create network/dev/main`.

    For the plugin, a fault's call may be a glob, and `check` and `diff` are calls too, though unrecorded.
    """

    def __init__(self, folder):
        self.folder = folder
        for name in ("objects", *FAULTS):
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name in ("calls", "deletes-in-use"):
            (folder / name).touch()

    def _files(self):
        return {json.loads(file.read_text())["key"]: file for file in (self.folder / "objects").iterdir()}

    @property
    def objects(self):
        return set(self._files())

    @property
    def contents(self):
        """Every object, sorted by key. While one is being replaced, two have the same key."""
        found = (json.loads(file.read_text()) for file in (self.folder / "objects").iterdir())
        return sorted(found, key=lambda each: each["key"])

    def add(self, name, **values):
        """An object made by hand, for the plugin to read or import. Its key and id are its name."""
        made = {"key": name, "name": name, "uid": f"uid-{name}", "revision": "first", "region": "north"}
        (self.folder / "objects" / quote(name, safe="")).write_text(json.dumps(made | values))

    def __getitem__(self, key):
        return json.loads(self._files()[key].read_text())

    def edit(self, key, **values):
        self._files()[key].write_text(json.dumps(self[key] | values))

    def delete(self, key):
        self._files()[key].unlink()

    @property
    def calls(self):
        return (self.folder / "calls").read_text().splitlines()

    @property
    def mutations(self):
        return [call for call in self.calls if not call.startswith("read ")]

    def forget_calls(self):
        (self.folder / "calls").write_text("")

    @property
    def deletes_in_use(self):
        """Each attempt to delete an object that others used or mentioned, as its key and a list of theirs."""
        lines = (self.folder / "deletes-in-use").read_text().splitlines()
        return [tuple(json.loads(line)) for line in lines]

    def _arrange(self, fault, call, times=None, **details):
        draft = self.folder / "fault"
        draft.write_text(json.dumps({"times": times, **details}))
        draft.replace(self.folder / fault / quote(call, safe=""))

    def fail(self, call, message=None, times=None):
        """The plugin's `message` may quote an input, as `{password}`."""
        self._arrange("failing", call, times, message=message)

    def throttle(self, call, times):
        self.fail(call, THROTTLED, times)

    def stall(self, call):
        self._arrange("stalled", call)

    def let_pass(self, call, times=1):
        """Let a call through though it is stalled."""
        self._arrange("passing", call, times)

    def unstall(self):
        for file in (self.folder / "stalled").iterdir():
            file.unlink()

    def slow(self, call, seconds):
        self._arrange("slow", call, seconds=seconds)

    def die_after(self, call):
        """The plugin does the call once, and ends before it answers."""
        self._arrange("dying", call, times=1)

    def mend(self):
        """Stalled calls go on, and none fails any more."""
        for fault in FAULTS:
            for file in (self.folder / fault).iterdir():
                file.unlink(missing_ok=True)

    def wait_for(self, *calls):
        wait_until(lambda: set(calls) <= set(self.calls), calls)
