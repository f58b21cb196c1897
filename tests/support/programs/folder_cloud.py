"""What the tests' Pulumi programs import: a provider whose cloud is a folder of JSON files."""

import json
import os
import time
import uuid
from pathlib import Path
from urllib.parse import quote

import pulumi
from pulumi import dynamic

FORCES_REPLACEMENT = {"zone"}


def _folder():
    return Path(os.environ["CLOUD"])


def _file(identity):
    return _folder() / "objects" / quote(identity, safe="")


def _wait():
    time.sleep(float(os.environ.get("CLOUD_WAIT", 0)))


def _call(operation, key):
    """Notes the call, then waits or fails as the test has arranged."""
    with (_folder() / "calls").open("a") as calls:
        calls.write(f"{operation} {key}\n")
    _wait()
    name = quote(f"{operation} {key}", safe="")
    while (_folder() / "stalled" / name).exists():
        time.sleep(0.05)
    if (_folder() / "failing" / name).exists():
        raise Exception(f"the cloud refused to {operation} {key}")


def _settings(props):
    return {name: value for name, value in props.items() if name not in ("uid", "__provider")}


class Provider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props):
        _call("create", props["key"])
        uid = uuid.uuid4().hex[:8]
        identity = props.get("fixed_id") or f"{props['key']}#{uid}"
        self._store(identity, props)
        return dynamic.CreateResult(identity, {**props, "uid": uid})

    def diff(self, identity, old, new):
        _wait()
        old, new = _settings(old), _settings(new)
        changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        replaces = sorted(changed & FORCES_REPLACEMENT)
        return dynamic.DiffResult(
            bool(changed), replaces, delete_before_replace=bool(new.get("delete_first"))
        )

    def update(self, identity, old, new):
        _call("update", new["key"])
        self._store(identity, new)
        return dynamic.UpdateResult({**new, "uid": old["uid"]})

    def read(self, identity, props):
        _call("read", props["key"])
        if not _file(identity).exists():
            return dynamic.ReadResult("", {})
        return dynamic.ReadResult(identity, {**props, **json.loads(_file(identity).read_text())})

    def delete(self, identity, props):
        _call("delete", props["key"])
        _file(identity).unlink(missing_ok=True)

    def _store(self, identity, props):
        """`vanishes` is a create that doesn't take; `kept_as` is a value that the cloud rewrites."""
        if not props.get("vanishes"):
            _file(identity).write_text(json.dumps(_settings(props) | props.get("kept_as", {})))


class Thing(dynamic.Resource, module="cloud", name="Thing"):
    def __init__(self, name, opts=None, **props):
        key = f"{pulumi.get_project()}/{pulumi.get_stack()}/{name}"
        super().__init__(Provider(), name, {**props, "key": key, "uid": None}, opts)


def Group(name):
    """A resource that starts no provider, for tests that only need something to be there."""
    return pulumi.ComponentResource("cloud:index:Group", name)


def previewing():
    """A call that a preview makes, so that a test can stall one."""
    if pulumi.runtime.is_dry_run():
        _call("read", "in a preview")


def reads(project, stack=None):
    """A reference whose name no reader of source can work out."""
    return pulumi.StackReference("/".join([pulumi.get_organization(), project, stack or pulumi.get_stack()]))
