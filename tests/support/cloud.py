"""The tests' side of the folder that `folder_cloud` treats as a cloud."""

import json
import time
from urllib.parse import quote


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class Cloud:
    """A key is `<project>/<stack>/<name>`. A call is an operation and a key: `create network/dev/main`."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("objects", "stalled", "failing"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        (folder / "calls").touch()

    def _files(self):
        return {json.loads(file.read_text())["key"]: file for file in (self.folder / "objects").iterdir()}

    @property
    def objects(self):
        return set(self._files())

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

    def fail(self, call):
        (self.folder / "failing" / quote(call, safe="")).touch()

    def stall(self, call):
        (self.folder / "stalled" / quote(call, safe="")).touch()

    def mend(self):
        """Stalled calls go on, and none fails any more."""
        for file in [*(self.folder / "stalled").iterdir(), *(self.folder / "failing").iterdir()]:
            file.unlink()

    def wait_for(self, *calls):
        wait_until(lambda: set(calls) <= set(self.calls), calls)
