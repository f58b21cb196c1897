"""The service's answers. Paths and fields are those of Pulumi's `httpstate/client` and `apitype`."""

import os
import re
from base64 import b64decode, b64encode

import yaml

from tests.support.service.records import ORGANIZATIONS, USER, Refused, begin, end, resource_count, running

_STACK = r"/api/stacks/([^/]+/[^/]+/[^/]+)"
_UPDATE = _STACK + r"/update/(\w+)"
_ESC = r"/api/(?:esc|preview)/environments/([^/]+)"
_PAGE = 100
_routes = []


def route(method, path):
    def add(answer):
        _routes.append((method, re.compile(path), answer))
        return answer

    return add


class Api:
    """Each answer takes the request, and then the groups of its path."""

    def __init__(self, records, url):
        self._records = records
        self._url = url
        # Previews and opened environments leave no record.
        self._proposed = {}
        self._opened = {}

    def answer(self, request):
        for method, path, answer in _routes:
            if method == request.method and (found := path.fullmatch(request.path)):
                if path.pattern.startswith(_STACK) and not self._is_visible(found[1]):
                    raise Refused(404, f"Not Found: Stack '{found[1]}' not found")
                return answer(self, request, *found.groups())
        raise Refused(404, "Not Found")

    def _is_visible(self, name):
        return name in self._records and not self._records[name]["hidden"]

    @route("GET", "/api/user")
    def user(self, request):
        return {"githubLogin": USER, "organizations": [{"githubLogin": name} for name in ORGANIZATIONS]}

    @route("GET", "/api/user/organizations/default")
    def default_organization(self, request):
        return {"GitHubLogin": USER}

    @route("GET", "/api/capabilities")
    def capabilities(self, request):
        return {"capabilities": []}

    @route("GET", r"/api/orgs/([^/]+)/policygroups")
    def policy_groups(self, request, organization):
        packs = len(self._records.setting(f"policies {organization}", []))
        return {"policyGroups": [{"name": "default", "isOrgDefault": True, "numEnabledPolicyPacks": packs}]}

    @route("GET", "/api/user/stacks")
    def list_stacks(self, request):
        wanted, rows = request.query, []
        for name in self._records:
            stack, row = self._records[name], _names(name)
            tag = stack["tags"].get(wanted.get("tagName"))
            if (
                stack["hidden"]
                or wanted.get("organization", row["orgName"]) != row["orgName"]
                or wanted.get("project", row["projectName"]) != row["projectName"]
                or ("tagName" in wanted and (tag is None or wanted.get("tagValue", tag) != tag))
            ):
                continue
            if stack["updates"]:
                # The CLI takes a last update at time 0 for one in progress.
                row |= {"lastUpdate": stack["updates"][0]["endTime"], "resourceCount": resource_count(stack)}
            rows.append(row)
        start = int(wanted.get("continuationToken", 0))
        more = {"continuationToken": str(start + _PAGE)} if rows[start + _PAGE :] else {}
        return {"stacks": rows[start : start + _PAGE], **more}

    @route("POST", r"/api/stacks/([^/]+)/([^/]+)")
    def create_stack(self, request, organization, project):
        name = f"{organization}/{project}/{request.json['stackName']}"
        if organization not in ORGANIZATIONS:
            raise Refused(404, f"Not Found: Organization '{organization}' not found")
        if name in self._records:
            raise Refused(409, f"Conflict: Stack '{name}' already exists")
        state = request.json.get("state") or {}
        fields = {"tags": request.json.get("tags") or {}, "config": request.json.get("config")}
        self._records.add(name, deployment=state.get("deployment") or {}, **fields)
        return {}

    @route("GET", _STACK)
    def stack(self, request, name):
        stack = self._records[name]
        update = running(stack)
        return _names(name) | {
            "id": stack["id"],
            "tags": stack["tags"],
            "config": stack.get("config"),
            "version": len(stack["updates"]),
            "activeUpdate": stack["updates"][0]["id"] if stack["updates"] else "",
            "currentOperation": update
            and {"kind": update["kind"], "author": update["author"], "started": update["startTime"]},
        }

    @route("DELETE", _STACK)
    def remove_stack(self, request, name):
        if resource_count(self._records[name]) and request.query.get("force") != "true":
            raise Refused(400, "Bad Request: Stack still contains resources.")
        del self._records[name]

    @route("PATCH", _STACK + "/tags")
    def set_tags(self, request, name):
        with self._records.editing(name) as stack:
            stack["tags"] = request.json or {}

    @route("PUT", _STACK + "/config")
    def set_config(self, request, name):
        with self._records.editing(name) as stack:
            stack["config"] = request.json

    @route("GET", _STACK + "/export")
    def export(self, request, name):
        deployment = self._records[name]["deployment"]
        # A state names the service that holds its key, and a copied estate has another port.
        if (deployment.get("secrets_providers") or {}).get("type") == "service":
            deployment["secrets_providers"]["state"]["url"] = self._url
        return {"version": 3, "deployment": deployment}

    @route("GET", _STACK + "/downstreamreferences")
    def readers(self, request, name):
        """It names hidden stacks too. Whether the real service does isn't known."""
        found = []
        for reader in self._records:
            resources = self._records[reader]["deployment"].get("resources") or ()
            if any(
                each["type"] == "pulumi:pulumi:StackReference" and each["id"] == name for each in resources
            ):
                found.append(
                    dict(zip(("organization", "routingProject", "name"), reader.split("/"), strict=True))
                )
        return {"referencedStacks": found}

    @route("POST", _STACK + "/import")
    def import_(self, request, name):
        with self._records.editing(name) as stack:
            update = begin(stack, "import")
            stack["deployment"] = request.json["deployment"]
            end(stack, "succeeded")
        return {"updateId": update["id"]}

    @route("GET", _STACK + "/updates")
    def history(self, request, name):
        updates = self._records[name]["updates"]
        size, page = int(request.query.get("pageSize", len(updates))), int(request.query.get("page", 1))
        return {"updates": updates[size * (page - 1) : size * page]}

    @route("GET", _STACK + "/updates/latest")
    def latest(self, request, name):
        if not (updates := self._records[name]["updates"]):
            raise Refused(404, "Not Found")
        return {"info": updates[0]}

    @route("POST", _STACK + "/(preview|update|refresh|destroy)")
    def propose(self, request, name, kind):
        identity, sent = os.urandom(8).hex(), request.json
        fields = {"kind": kind, "config": sent["config"], **sent["metadata"]}
        self._proposed[identity] = None if sent["options"]["dryRun"] else fields
        policies = self._records.setting(f"policies {name.partition('/')[0]}", [])
        return {"updateID": identity, "requiredPolicies": policies}

    @route("POST", _UPDATE)
    def start(self, request, name, identity):
        version = 0
        if fields := self._proposed[identity]:
            with self._records.editing(name) as stack:
                version = begin(stack, id=identity, **fields)["version"]
                stack["tags"] = request.json.get("tags") or {}
        return {"version": version, "token": identity}

    @route("GET", _UPDATE)
    def outcome(self, request, name, identity):
        (update,) = (each for each in self._records[name]["updates"] if each["id"] == identity)
        return {"status": update["result"], "events": []}

    @route("POST", _UPDATE + "/(?:renew_lease|events/batch)")
    def carry_on(self, request, name, identity):
        """The history's counts come from the update's last event."""
        for event in request.json.get("events", ()) if self._proposed.get(identity) else ():
            if summary := event.get("summaryEvent"):
                with self._records.editing(name) as stack:
                    (update,) = (each for each in stack["updates"] if each["id"] == identity)
                    update["resourceChanges"] = summary["resourceChanges"]
        return {"token": identity}

    @route("PATCH", _UPDATE + "/checkpoint")
    def checkpoint(self, request, name, identity):
        with self._records.editing(name) as stack:
            _check_running(stack, identity)
            stack["deployment"] = request.json["deployment"]

    @route("POST", _UPDATE + "/(complete|cancel)")
    def complete(self, request, name, identity, how):
        if how == "cancel" or self._proposed[identity]:
            with self._records.editing(name) as stack:
                _check_running(stack, identity)
                end(stack, "failed" if how == "cancel" else request.json["status"])

    @route("POST", _STACK + "/encrypt")
    def encrypt(self, request, name):
        """No cipher: it only has to differ each time, hide the text, and open in no other stack."""
        text = b64decode(request.json["plaintext"] or "").hex()
        return {"ciphertext": _encode(f"{self._records[name]['id']} {os.urandom(4).hex()} {text}".encode())}

    @route("POST", _STACK + "/decrypt")
    def decrypt(self, request, name):
        return {"plaintext": self._plaintext(name, request.json["ciphertext"])}

    @route("POST", _STACK + "/batch-decrypt")
    def batch_decrypt(self, request, name):
        ciphertexts = request.json["ciphertexts"] or ()
        return {"plaintexts": {each: self._plaintext(name, each) for each in ciphertexts}}

    @route("POST", _STACK + "/decrypt/log-(?:batch-)?decryption")
    def log_decryption(self, request, name):
        pass

    def _plaintext(self, name, ciphertext):
        parts = b64decode(ciphertext).decode("latin-1").split(" ")
        if parts[0] != self._records[name]["id"]:
            raise Refused(400, "Bad Request: Message authentication failed")
        return _encode(bytes.fromhex(parts[2]))

    @route("POST", _ESC + "/(.+)/open")
    def open_environment(self, request, organization, opened):
        """A stack's `environment` is sent as the environment `yaml`."""
        values = {}
        for name in yaml.safe_load(request.body)["imports"] if opened == "yaml" else [opened]:
            if (more := self._records.setting(f"environment {organization}/{name}")) is None:
                raise Refused(404, f"Not Found: Environment '{name}' not found")
            values = _merged(values, more)
        identity = os.urandom(8).hex()
        self._opened[identity] = _esc_value(values)["value"]
        return {"id": identity}

    @route("GET", _ESC + r"/.+/open/(\w+)")
    def opened_environment(self, request, organization, identity):
        return {"properties": self._opened[identity]}


def _names(name):
    return dict(zip(("orgName", "projectName", "stackName"), name.split("/"), strict=True))


def _encode(content):
    return b64encode(content).decode()


def _check_running(stack, identity):
    if (running(stack) or {}).get("id") != identity:
        raise Refused(409, "Conflict: The Update has already completed")


def _merged(below, above):
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {name: _merged(below.get(name), value) for name, value in above.items()}
    return above


def _esc_value(value):
    if isinstance(value, dict) and "fn::secret" in value:
        return {"value": value["fn::secret"], "secret": True}
    if isinstance(value, dict):
        return {"value": {name: _esc_value(each) for name, each in value.items()}}
    return {"value": list(map(_esc_value, value)) if isinstance(value, list) else value}
