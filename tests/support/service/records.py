"""What the service stores. It is all in one folder, so that a copy of an estate has a copy of it."""

import json
import os
import time
from contextlib import contextmanager
from urllib.parse import quote, unquote

USER = "first"
ORGANIZATIONS = (USER, "acme", "globex")


class Refused(Exception):
    """Its arguments are an HTTP status and a message."""


class Records:
    """Stacks by `<organization>/<project>/<stack>`, and the organizations' own settings."""

    def __init__(self, folder):
        self._folder = folder
        (folder / "stacks").mkdir(exist_ok=True)

    def _file(self, name):
        return self._folder / "stacks" / quote(name, safe="")

    def __iter__(self):
        return iter(sorted(unquote(file.name) for file in (self._folder / "stacks").iterdir()))

    def __contains__(self, name):
        return self._file(name).exists()

    def __getitem__(self, name):
        return json.loads(self._file(name).read_text())

    def __delitem__(self, name):
        self._file(name).unlink()

    def add(self, name, **fields):
        blank = {"id": os.urandom(8).hex(), "tags": {}, "deployment": {}, "updates": [], "hidden": False}
        self._file(name).write_text(json.dumps(blank | fields))

    @contextmanager
    def editing(self, name):
        stack = self[name]
        yield stack
        self._file(name).write_text(json.dumps(stack))

    def setting(self, name, default=None):
        file = self._folder / quote(name, safe="")
        return json.loads(file.read_text()) if file.exists() else default

    def set(self, name, value):
        (self._folder / quote(name, safe="")).write_text(json.dumps(value))


def running(stack):
    return next((update for update in stack["updates"] if update["result"] == "in-progress"), None)


def begin(stack, kind, author=USER, **fields):
    """The update in progress is the stack's lock."""
    if running(stack):
        raise Refused(409, "Conflict: Another update is currently in progress.")
    update = {
        "id": os.urandom(8).hex(),
        "kind": kind,
        "author": author,
        "version": len(stack["updates"]) + 1,
        "result": "in-progress",
        "startTime": int(time.time()),
        "endTime": 0,
    }
    stack["updates"].insert(0, update | fields)
    return stack["updates"][0]


def end(stack, result):
    running(stack).update(result=result, endTime=int(time.time()))


def resource_count(stack):
    return len(stack["deployment"].get("resources") or ())
