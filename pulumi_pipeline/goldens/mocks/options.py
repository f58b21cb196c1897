"""A registration's options, after what the engine does to them: inheritance, then transforms."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.struct_pb2 import Struct
from pulumi.runtime.proto import alias_pb2, resource_pb2

from pulumi_pipeline.goldens.mocks.server import call_back
from pulumi_pipeline.goldens.urns import AliasSpec, is_urn
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.values import Secret, from_wire
from pulumi_pipeline.pulumi_cli.relay.structs import from_struct


def decode(properties: Struct) -> Any:
    return from_wire(from_struct(properties), Secret)


def effective(request: Any, parent_options: Any, transforms: Iterable[Any]) -> tuple[Any, Any]:
    """Return the resource's inputs and options, with inheritance and transforms applied."""
    given = {field.name for field, _ in request.ListFields()}
    inherited = parent_options or resource_pb2.TransformResourceOptions()
    # The SDK hands providers down too, but knows nothing of those that a transform gave to a parent.
    providers = {**inherited.providers, **request.providers}
    by_package = providers.get(request.type.partition(":")[0]) if request.custom or request.remote else None
    options = resource_pb2.TransformResourceOptions(
        protect=request.protect if "protect" in given else inherited.protect,
        retain_on_delete=request.retainOnDelete if "retainOnDelete" in given else inherited.retain_on_delete,
        delete_before_replace=request.deleteBeforeReplace,
        ignore_changes=request.ignoreChanges,
        replace_on_changes=request.replaceOnChanges,
        additional_secret_outputs=request.additionalSecretOutputs,
        aliases=[*(alias_pb2.Alias(urn=urn) for urn in request.aliasURNs), *request.aliases],
        depends_on=request.dependencies,
        deleted_with=request.deletedWith,
        provider=request.provider or by_package or "",
        providers={} if request.custom else providers,
        version=request.version,
    )
    if hasattr(options, "import"):  # Older SDKs don't let a transform see it.
        setattr(options, "import", request.importId)
    if "replacement_trigger" in given and hasattr(options, "replacement_trigger"):
        options.replacement_trigger.CopyFrom(request.replacement_trigger)
    inputs = request.object
    for transform in transforms:
        question = resource_pb2.TransformRequest(
            type=request.type,
            name=request.name,
            custom=request.custom,
            parent=request.parent,
            properties=inputs,
            options=options,
        )
        answer = resource_pb2.TransformResponse.FromString(call_back(transform, question))
        inputs = answer.properties
        if answer.HasField("options"):
            options = answer.options
    return inputs, options


def transformed_lookup(request: Any, transforms: Iterable[Any]) -> tuple[Any, str]:
    """Return a lookup's arguments and its provider's reference, with transforms applied."""
    arguments, options = request.args, resource_pb2.TransformInvokeOptions(provider=request.provider)
    for transform in transforms:
        question = resource_pb2.TransformInvokeRequest(token=request.tok, args=arguments, options=options)
        answer = resource_pb2.TransformInvokeResponse.FromString(call_back(transform, question))
        arguments = answer.args
        if answer.HasField("options"):
            options = answer.options
    return arguments, options.provider


def trigger_of(options: Any) -> Any:
    trigger = getattr(options, "replacement_trigger", None)
    return decode(Struct(fields={"": trigger}))[""] if trigger and trigger.WhichOneof("kind") else None


def aliases_of(options: Any, urn: str) -> tuple[str | AliasSpec, ...]:
    for alias in options.aliases:
        if (text := alias.urn or alias.spec.parentUrn) and not is_urn(text):
            raise PipelineError(
                f"An alias of {urn} has {text!r} in place of a URN, which Pulumi refuses.",
                "For a former name, set the alias's `name`.",
            )
    return tuple(alias.urn or _spec(alias.spec) for alias in options.aliases)


def _spec(spec: Any) -> AliasSpec:
    return AliasSpec(spec.name, spec.type, spec.stack, spec.project, spec.parentUrn, spec.noParent)
