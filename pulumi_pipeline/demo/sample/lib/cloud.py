"""Resources whose cloud is a folder of JSON files. Edit or delete one of those files to make drift."""

import json
import os
from contextlib import suppress
from pathlib import Path

import pulumi
from pulumi import dynamic

FORCES_REPLACEMENT = {"zone", "subnet"}


def _file(identity):
    return Path(os.environ["DEMO_CLOUD"], f"{identity}.json")


def _settings(props):
    return {name: value for name, value in props.items() if name != "__provider"}


def _users(identity):
    """The objects that hold this one's id."""
    for file in sorted(_file(identity).parent.glob("*.json")):
        with suppress(FileNotFoundError):  # Another stack may be deleting it.
            if f'"{identity}"' in file.read_text():
                yield file.stem


class Provider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props):
        identity = f"{props['name']}-{os.urandom(3).hex()}"
        self.update(identity, {}, props)
        return dynamic.CreateResult(identity, props)

    def diff(self, identity, old, new):
        old, new = _settings(old), _settings(new)
        changed = {name for name in old.keys() | new.keys() if old.get(name) != new.get(name)}
        return dynamic.DiffResult(bool(changed), sorted(changed & FORCES_REPLACEMENT))

    def update(self, identity, old, new):
        _file(identity).write_text(json.dumps(_settings(new), indent=2, sort_keys=True) + "\n")
        return dynamic.UpdateResult(new)

    def read(self, identity, props):
        if not _file(identity).exists():
            return dynamic.ReadResult("", {})
        return dynamic.ReadResult(identity, props | json.loads(_file(identity).read_text()))

    def delete(self, identity, props):
        if users := ", ".join(_users(identity)):
            raise RuntimeError(f"{identity} can't be deleted: it is in use by {users}")
        _file(identity).unlink(missing_ok=True)


class _Resource(dynamic.Resource):
    def __init__(self, name, opts=None, **props):
        full_name = f"{pulumi.get_stack()}-{pulumi.get_project()}-{name}"
        super().__init__(Provider(), name, props | {"name": full_name}, opts)


class Network(_Resource, module="cloud", name="Network"):
    pass


class Subnet(_Resource, module="cloud", name="Subnet"):
    pass


class Database(_Resource, module="cloud", name="Database"):
    pass


class Cluster(_Resource, module="cloud", name="Cluster"):
    pass


class Service(_Resource, module="cloud", name="Service"):
    pass
