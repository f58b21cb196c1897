"""The cloud's side: its objects, its record of calls, and the faults that a test has arranged."""

import fcntl
import json
import os
import time
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import quote, unquote

FOLDER = Path(os.environ["CLOUD"])


class Refused(Exception):
    pass


@contextmanager
def _locked():
    """Many providers share the folder."""
    with (FOLDER / "calls").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _append(name, line):
    with (FOLDER / name).open("a") as file:
        file.write(f"{line}\n")


def _arranged(kind, call):
    return [file for file in (FOLDER / kind).iterdir() if fnmatchcase(call, unquote(file.name))]


def _take(kind, call):
    """The fault that is due, with one of its times used up."""
    with _locked():
        for file in _arranged(kind, call):
            fault = json.loads(file.read_text())
            if fault["times"] == 1:
                file.unlink()
            elif fault["times"]:
                file.write_text(json.dumps(fault | {"times": fault["times"] - 1}))
            return fault
    return None


@contextmanager
def call(operation, key, inputs):
    name = f"{operation} {key}"
    if operation not in ("check", "diff"):
        _append("calls", name)
    if operation != "check":
        time.sleep(float(os.environ.get("CLOUD_WAIT", 0)))
    if slow := _take("slow", name):
        time.sleep(slow["seconds"])
    while _arranged("stalled", name) and not _take("passing", name):
        time.sleep(0.05)
    if fault := _take("failing", name):
        raise Refused((fault["message"] or "the cloud refused to {call}").format(call=name, **inputs))
    with _locked():
        yield
    if _take("dying", name):
        os._exit(1)


def _file(name):
    return FOLDER / "objects" / quote(name, safe="")


def _everything():
    return [json.loads(file.read_text()) for file in (FOLDER / "objects").iterdir()]


def _used_by(item):
    uses = item.get("uses") or []
    return uses if isinstance(uses, list) else [uses]


def _names(item):
    return {item.get("name"), item.get("uid")}


def find(name):
    return json.loads(_file(name).read_text()) if _file(name).exists() else None


def save(item):
    for used in _used_by(item):
        if not any(used in _names(other) for other in _everything()):
            raise Refused(f"NotFound: {item['key']} uses {used}, which does not exist")
    draft = FOLDER / "draft"
    draft.write_text(json.dumps(item))
    draft.replace(_file(item["name"]))


def remove(name):
    if not (item := find(name)):
        return
    spellings = {text for each in _names(item) if each for text in (each, each[::-1])}
    users = sorted(other["key"] for other in _everything() if _names(item) & set(_used_by(other)))
    soft = [other["key"] for other in _everything() if spellings & set(other.get("mentions") or ())]
    if users or soft:
        _append("deletes-in-use", json.dumps([item["key"], sorted({*users, *soft})]))
    if users:
        raise Refused(f"DependencyViolation: {name} is in use by {', '.join(users)}")
    _file(name).unlink()
