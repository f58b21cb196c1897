"""Property values as Pulumi sends them to a provider."""

import json

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
_SIGNATURE, _SECRET = "4dabf18193072939515e22adb298388d", "1b47061264138c4ac30d75fd1eb44270"


def is_secret(value):
    return isinstance(value, dict) and value.get(_SIGNATURE) == _SECRET


def secret(value):
    return value if is_secret(value) else {_SIGNATURE: _SECRET, "value": value}


def plain(value):
    if is_secret(value):
        return plain(value["value"])
    if isinstance(value, dict):
        return {name: plain(each) for name, each in value.items()}
    if isinstance(value, list):
        return [plain(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def secret_like(value, model):
    """`value`, secret wherever `model` is."""
    if is_secret(model):
        return secret(value)
    if isinstance(value, dict) and isinstance(model, dict):
        return {name: secret_like(each, model.get(name)) for name, each in value.items()}
    if isinstance(value, list) and isinstance(model, list):
        return [secret_like(each, model[at] if at < len(model) else None) for at, each in enumerate(value)]
    return value


def differences(old, new, path=()):
    """Each changed leaf, as its path and ADD, DELETE or UPDATE."""
    if isinstance(old, list) and isinstance(new, list):
        old, new = dict(enumerate(old)), dict(enumerate(new))
    elif not (isinstance(old, dict) and isinstance(new, dict)):
        if old != new or type(old) is not type(new) or new == UNKNOWN:
            yield path, "UPDATE"
        return
    for name in old | new:
        if name in old and name in new:
            yield from differences(old[name], new[name], (*path, name))
        else:
            yield (*path, name), "ADD" if name in new else "DELETE"


def path_text(path):
    parts = (f".{part}" if str(part).isidentifier() else f"[{json.dumps(part)}]" for part in path)
    return "".join(parts).removeprefix(".")
