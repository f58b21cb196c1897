"""The provider's methods. Each takes its request, and gives its response, as protobuf's JSON."""

import base64
import hashlib
import json
import os

from . import store
from .protos import register
from .values import UNKNOWN, differences, path_text, plain, secret, secret_like

COMPUTED = ("uid", "revision", "region", "token")
FORCE_REPLACEMENT = ("name", "zone")
# Only a YAML program is held to these.
DECLARED = ("name", "zone", "size", "uses", "tags", "spec", "value", "password", "replace_on", "with_token")


def _key(request):
    stack, project, _, name = request["urn"].removeprefix("urn:pulumi:").split("::", 3)
    return f"{project}/{stack}/{name}"


def _inputs(properties):
    return {name: value for name, value in properties.items() if name not in (*COMPUTED, "key", "__defaults")}


def _outputs(item, model):
    outputs = secret_like({name: value for name, value in item.items() if name != "key"}, model)
    return outputs | {name: secret(outputs[name]) for name in ("password", "token") if name in outputs}


def _diff(old, new, replacing, ignored=()):
    changes = [
        (path, kind)
        for path, kind in differences(old, new)
        if not any(path_text(path[:length]) in ignored for length in range(1, len(path) + 1))
    ]
    return {
        "changes": "DIFF_SOME" if changes else "DIFF_NONE",
        "diffs": sorted({path[0] for path, _ in changes}),
        "replaces": sorted({path[0] for path, _ in changes if path[0] in replacing}),
        "hasDetailedDiff": True,
        "detailedDiff": {
            path_text(path): {"kind": f"{kind}_REPLACE" if path[0] in replacing else kind}
            for path, kind in changes
        },
    }


def _random():
    return os.urandom(4).hex()


class Provider:
    region = "north"

    def GetPluginInfo(self, request):
        return {"version": "1.0.0"}

    def GetSchema(self, request):
        anything, text = {"$ref": "pulumi.json#/Any"}, {"type": "string"}
        item = {
            "inputProperties": dict.fromkeys(DECLARED, anything),
            "properties": dict.fromkeys(DECLARED, anything) | dict.fromkeys(COMPUTED, text),
        }
        config = {"region": text, "profile": text}
        schema = {
            "name": "folder",
            "version": "1.0.0",
            "config": {"variables": config},
            "provider": {"inputProperties": config},
            "resources": {"folder:index:Item": item},
        }
        return {"schema": json.dumps(schema)}

    def CheckConfig(self, request):
        return {"inputs": request.get("news", {})}

    def DiffConfig(self, request):
        return _diff(plain(request.get("olds", {})), plain(request.get("news", {})), ["region"])

    def Configure(self, request):
        self.region = plain(request.get("args", {})).get("region", self.region)
        return {"acceptSecrets": True, "supportsPreview": True}

    def Cancel(self, request):
        return {}

    def Invoke(self, request):
        name = plain(request["args"])["name"]
        with store.call("read", name, {}):
            item = store.find(name)
        return {"return": _outputs(item, {}) if item else {}}

    def Check(self, request):
        old, new = request.get("olds", {}), request.get("news", {})
        with store.call("check", _key(request), plain(new)):
            new["__defaults"] = [] if "name" in new else ["name"]
        if "name" not in new:
            suffix = hashlib.sha256(base64.b64decode(request.get("randomSeed", ""))).hexdigest()[:7]
            generated = f"{request['urn'].rpartition('::')[2]}-{suffix}"
            new["name"] = old["name"] if old.get("__defaults") else generated
        if "password" in new:
            new["password"] = secret(new["password"])
        return {"inputs": new}

    def Diff(self, request):
        old, new = plain(request.get("olds", {})), plain(request.get("news", {}))
        with store.call("diff", _key(request), new):
            replacing = [*FORCE_REPLACEMENT, *new.get("replace_on", [])]
            diff = _diff(_inputs(old), _inputs(new), replacing, request.get("ignoreChanges", []))
        # As in bridged providers: two objects can't share a fixed name, so the old one goes first.
        keeps_fixed_name = not new.get("__defaults") and new.get("name") == old.get("name")
        first = bool(diff["replaces"] and (keeps_fixed_name or new.get("delete_first")))
        return diff | {"deleteBeforeReplace": first}

    def Create(self, request):
        given, preview = request["properties"], request.get("preview")
        item = _inputs(plain(given)) | {"key": _key(request), "region": self.region}
        for name in ("uid", "revision", "token") if item.get("with_token") else ("uid", "revision"):
            item[name] = UNKNOWN if preview else f"{name}-{_random()}"
        if preview:
            return {"properties": _outputs(item, given)}
        with store.call("create", item["key"], item):
            if (existing := store.find(item["name"])) and item.get("takes_over"):
                item["uid"] = existing["uid"]
            elif existing:
                raise store.Refused(f"AlreadyExists: {item['name']} already exists")
            self._save(item)
        return {"id": item["name"], "properties": _outputs(item, given)}

    def Update(self, request):
        given, old = request["news"], plain(request["olds"])
        kept = [name for name in (*COMPUTED, *request.get("ignoreChanges", [])) if name in old]
        item = _inputs(plain(given)) | {name: old[name] for name in kept} | {"key": _key(request)}
        item["revision"] = UNKNOWN if request.get("preview") else f"revision-{_random()}"
        if not request.get("preview"):
            with store.call("update", item["key"], item):
                if not store.find(request["id"]):
                    raise store.Refused(f"NotFound: {request['id']} does not exist")
                self._save(item)
        return {"properties": _outputs(item, given)}

    def Read(self, request):
        with store.call("read", _key(request), {}):
            item = store.find(request["id"])
        if not item:
            return {}
        given = request.get("inputs", {})
        inputs = _outputs(_inputs(item), given) | {"__defaults": given.get("__defaults", [])}
        outputs = _outputs(item, request.get("properties", {}))
        return {"id": request["id"], "properties": outputs, "inputs": inputs}

    def Delete(self, request):
        with store.call("delete", _key(request), plain(request.get("properties", {}))):
            store.remove(request["id"])
        return {}

    def Construct(self, request):
        monitor, name = request["monitorEndpoint"], request["name"]
        urn = register(monitor, type=request["type"], name=name, parent=request["parent"])
        inputs = request.get("inputs", {})
        register(
            monitor, type="folder:index:Item", name=f"{name}-inner", parent=urn, custom=True, object=inputs
        )
        return {"urn": urn}

    def _save(self, item):
        if not item.get("vanishes"):
            store.save(item | item.get("kept_as", {}))
