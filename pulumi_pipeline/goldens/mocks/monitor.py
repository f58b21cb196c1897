"""Stands where Pulumi's engine would: records what a program registers, and answers it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pulumi.runtime.proto import engine_pb2, resource_pb2

from pulumi_pipeline.goldens.mocks.cloud import MockCloud
from pulumi_pipeline.goldens.mocks.mask import Mask
from pulumi_pipeline.goldens.mocks.options import (
    aliases_of,
    decode,
    effective,
    transformed_lookup,
    trigger_of,
)
from pulumi_pipeline.goldens.mocks.server import Handler
from pulumi_pipeline.goldens.records import Kind, Recording, Resource
from pulumi_pipeline.goldens.urns import ROOT_TYPE, Urn, former_urns
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.values import Secret, has_secret, reveal, to_wire
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE

# Features that change how values travel, or that leave a program waiting for the engine.
_UNSUPPORTED = ("OUTPUT_VALUES", "BYTE_STRING", "INVOKE_DEPENDS_ON", "INVOKE_PARENT")


class Monitor:
    def __init__(
        self, stack: Stack, cloud: MockCloud, stack_outputs: Callable[[str], dict[str, Any]]
    ) -> None:
        self.outputs: dict[str, Any] = {}
        self.finished = False
        """Whether the program got as far as its outputs."""
        self.log: list[str] = []
        self.logged_error = False
        self._cloud = cloud
        self._stack_outputs = stack_outputs
        self._root = Urn(stack.name, stack.project.name, ROOT_TYPE, f"{stack.project.name}-{stack.name}")
        self._lock = threading.Lock()
        self._resources: dict[str, Resource] = {}
        self._aliases: dict[str, tuple[str, ...]] = {}
        self._states: dict[str, dict[str, Any]] = {}
        self._options: dict[str, Any] = {}
        self._transforms: dict[str, list[Any]] = {}
        self._stack_transforms: list[Any] = []
        self._lookup_transforms: list[Any] = []
        self._passing: list[Any] = []
        """Values that nothing else keeps, for the secrets in them."""

    def handlers(self) -> dict[str, Handler]:
        return {
            "Log": self._log,
            "GetDeploymentInfo": self._list_features,
            "SupportsFeature": self._confirm_feature,
            "RegisterResource": self._register,
            "RegisterResourceOutputs": self._register_outputs,
            "ReadResource": self._read,
            "Invoke": self._look_up,
            "Call": self._look_up,
            "ExistsResource": self._confirm_existence,
            "RegisterStackTransform": lambda callback, _: self._stack_transforms.append(callback),
            "RegisterStackInvokeTransform": lambda callback, _: self._lookup_transforms.append(callback),
        }

    def values_seen(self) -> list[Any]:
        given = [[resource.inputs, resource.replacement_trigger] for resource in self._resources.values()]
        return [given, self._states, self._passing, self.outputs]

    def recording(self, mask: Mask) -> Recording:
        resources = tuple(
            replace(
                resource,
                inputs=mask.value(resource.inputs),
                replacement_trigger=mask.value(resource.replacement_trigger),
                import_id=mask.value(resource.import_id),
                read_id=mask.value(resource.read_id),
            )
            for _, resource in sorted(self._resources.items())
        )
        root, outputs = self._root, mask.value(self.outputs)
        return Recording(project=root.project, stack=root.stack, resources=resources, outputs=outputs)

    def _log(self, request: Any, _: Any) -> None:
        self.logged_error |= request.severity == engine_pb2.ERROR
        if request.severity != engine_pb2.DEBUG:
            self.log.append(request.message)

    def _list_features(self, _: Any, response: Any) -> None:
        features = resource_pb2.ResourceMonitorFeature.items()
        response.supportedFeatures.extend(code for name, code in features if not name.endswith(_UNSUPPORTED))

    def _confirm_feature(self, request: Any, response: Any) -> None:
        response.hasSupport = request.id != "outputValues"

    def _register(self, request: Any, response: Any) -> None:
        if request.type == ROOT_TYPE:
            response.urn = str(self._root)
            return
        urn, parent = self._place(request)
        response.urn = str(urn)
        inherited = [*request.transforms, *self._transforms.get(request.parent, ())]
        transforms = [*inherited, *self._stack_transforms]
        if transforms:  # One may quote a secret as it fails, or make it plain.
            self._passing.append(decode(request.object))
        properties, options = effective(request, self._options.get(request.parent), transforms)
        self._transforms[str(urn)], self._options[str(urn)] = inherited, options
        aliases = aliases_of(options, str(urn))
        inputs = decode(properties)
        # A dynamic provider's pickled code, which differs between Python versions.
        inputs.pop("__provider", None)
        handed_on = {*map(_provider_urn, options.providers.values())} if request.remote else set()
        resource = Resource(
            urn=str(urn),
            kind=_kind(request),
            parent=parent,
            provider=_provider_urn(options.provider) if request.custom or request.remote else None,
            providers=tuple(sorted(filter(None, handed_on))),
            aliases=tuple(sorted(former_urns(urn, parent, aliases, self._aliases))),
            own_aliases=aliases,
            protect=options.protect,
            retain_on_delete=options.retain_on_delete,
            delete_before_replace=options.delete_before_replace,
            ignore_changes=tuple(sorted(set(options.ignore_changes))),
            replacement_trigger=trigger_of(options),
            import_id=getattr(options, "import", request.importId) or None,
            inputs=inputs,
        )
        self._add(resource)
        if resource.kind != "component":
            state = self._answer(resource, resource.import_id, options.additional_secret_outputs)
            response.id = state["id"] if request.custom else ""
            response.object.update(to_wire(state["state"]))

    def _register_outputs(self, request: Any, _: Any) -> None:
        outputs = decode(request.outputs)
        if request.urn == str(self._root):
            self.outputs, self.finished = outputs, True
        else:
            self._states.setdefault(request.urn, {"id": "", "state": outputs})

    def _read(self, request: Any, response: Any) -> None:
        urn, parent = self._place(request)
        resource = Resource(
            urn=str(urn),
            kind="read",
            parent=parent,
            provider=_provider_urn(request.provider),
            read_id=request.id,
            inputs=decode(request.properties),
        )
        self._add(resource)
        if request.type == REFERENCE_TYPE:
            outputs = self._stack_outputs(request.id)
            secret_names = sorted(name for name, value in outputs.items() if has_secret(value))
            state = {"name": request.id, "outputs": outputs, "secretOutputNames": secret_names}
            self._states[resource.urn] = {"id": request.id, "state": state}
        else:
            state = self._answer(resource, request.id, request.additionalSecretOutputs)["state"]
        response.urn = resource.urn
        response.properties.update(to_wire(state))

    def _look_up(self, request: Any, response: Any) -> None:
        if request.tok == "pulumi:pulumi:getResource":
            urn = request.args["urn"]
            result = {"urn": urn, **self._states.get(urn, {"id": "", "state": {}})}
        else:
            self._passing.append(decode(request.args))
            properties, provider = transformed_lookup(request, self._lookup_transforms)
            arguments = decode(properties)
            self._passing.append(arguments)
            result = self._cloud.look_up(request.tok, arguments, self._region(_provider_urn(provider)))
            self._passing.append(result)
        getattr(response, "return").update(to_wire(result))

    def _confirm_existence(self, request: Any, response: Any) -> None:
        response.exists = bool(self._cloud.look_up(request.type, {"id": request.id}, None).get("exists"))

    def _place(self, request: Any) -> tuple[Urn, str | None]:
        parent = Urn.parse(request.parent) if request.parent else self._root
        urn = self._root._replace(chain=parent.chain).child(request.type, request.name)
        return urn, None if parent.chain == ROOT_TYPE else request.parent

    def _add(self, resource: Resource) -> None:
        with self._lock:
            earlier = self._resources.setdefault(resource.urn, resource)
            self._aliases[resource.urn] = resource.aliases
        if earlier is not resource:
            raise PipelineError(
                f"{resource.urn} is registered twice, which Pulumi refuses.", "Give one of them another name."
            )

    def _answer(self, resource: Resource, existing_id: str | None, secret_names: Any) -> dict[str, Any]:
        state = self._cloud.create(resource, existing_id, self._region(resource.provider))
        identifier = str(reveal(state.pop("id")))
        state |= {name: Secret(state[name]) for name in secret_names if state.get(name) is not None}
        self._states[resource.urn] = {"id": identifier, "state": state}
        return self._states[resource.urn]

    def _region(self, provider: str | None) -> str | None:
        resource = self._resources.get(provider or "")
        return reveal(resource.inputs).get("region") if resource else None


def _kind(request: Any) -> Kind:
    if request.custom:
        return "provider" if request.type.startswith("pulumi:providers:") else "managed"
    return "remote" if request.remote else "component"


def _provider_urn(reference: str) -> str | None:
    return reference.rpartition("::")[0] or None
