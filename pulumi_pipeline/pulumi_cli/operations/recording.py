"""What the relay records of a preview, and the constraints that bind an `up` to it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.generated_names import Renames, generated_in, renamed
from pulumi_pipeline.model.plan import Plan, PlannedResource
from pulumi_pipeline.model.report import STACK_TYPE, ResourceChange
from pulumi_pipeline.model.values import RESOURCE_SIGNATURE, SIGNATURE, Values, admits, reveal, shown
from pulumi_pipeline.pulumi_cli.event_types import is_provider, local_name

# How each kind of `Stop` is worded. Any other is the name of one of Pulumi's operations.
_ACTS = {
    "change option": "change `{part}` of {resource}",
    "set input": "set another value of {part} on {resource}",
    "set output": "export another value of {part}",
    "use changed state": "work on {resource}, whose state has changed",
    "only read": "replace {resource} by one that it only reads",
    "delete old copy": "delete an old copy of {resource}",
    "delete replaced": "delete the old {resource}",
    "replace in doubt": "replace {resource} in an order that a new value decides",
    "create again": "create {resource} again",
    "do less": "do less to {resource}",
}


class Registration(Struct, frozen=True):
    """A resource as the program asked for it, before its provider checked it."""

    inputs: Values
    # The options that decide whether the resource is deleted.
    options: Mapping[str, Any]


class Recording(Struct, frozen=True):
    """What a program asked of Pulumi in one preview."""

    # By `local_name`. The resources of a packaged component are missing, since they don't pass the relay.
    registrations: Mapping[str, Registration]
    outputs: Values
    # Pulumi's own update plan, if it was asked for.
    update_plan: bytes | None = None
    # From the names that this preview generated to those that its plan shows.
    names: Renames = {}
    # By local name, the inputs that were different in the preview before, with nothing else changed.
    volatile: Mapping[str, frozenset[str]] = {}
    # The URN and the id, as the state had them, of each resource that the preview refreshed.
    refreshed: frozenset[tuple[str, str]] = frozenset()
    # By local name, how many registrations had been asked for when Pulumi answered this one.
    # `registrations` is in the order of asking.
    asked_before_answer: Mapping[str, int] = {}

    def after(self, earlier: "Recording") -> "Recording":
        """Return this recording, with each input that differs from the earlier one's marked as volatile.

        An example is a token that is new in each run. If that changes the resource, the plan shows it.
        """
        volatile = dict(earlier.volatile)
        for key in self.registrations.keys() & earlier.registrations.keys():
            before = renamed(dict(earlier.registrations[key].inputs), earlier.names)
            now = renamed(dict(self.registrations[key].inputs), self.names)
            volatile[key] = volatile.get(key, frozenset()) | frozenset(differing(before, now))
        return replace(self, volatile=volatile)


class ApplyConstraints(Struct, frozen=True):
    """What an `up` is bound to: its plan's deletes and replaces, or exactly its operations and values."""

    plan: Plan
    recording: Recording
    strictness: Literal["none", "deletes", "exact"]
    # The `up` creates and updates, but deletes nothing that can wait.
    delays_deletes: bool
    # Asked once, as the last act before Pulumi deletes, and only if the plan has a delete that can wait.
    # False delays them as `delays_deletes` does. A `PipelineError` prevents them too, and fails the `up`.
    may_delete: Callable[[], bool] | None = None


class Stop(Struct, frozen=True):
    """What an operation was about to do beyond its plan. Its text completes "it was about to"."""

    act: str
    resource: str = ""
    # The name of an option, an input or an output.
    part: str = ""

    def __str__(self) -> str:
        words = _ACTS.get(self.act, "{act} {resource}")
        return words.format(act=self.act, resource=self.resource, part=self.part)


def local_name_of(kind: str, name: str, parent: str) -> str:
    """Return the `local_name` of a resource that has no URN yet."""
    above = parent.split("::")[2] if parent else STACK_TYPE
    return f"{kind}::{name}" if above == STACK_TYPE else f"{above}${kind}::{name}"


def staying(plan: Plan) -> dict[str, PlannedResource]:
    """Return, by local name, the existing objects that the plan neither deletes nor replaces."""
    return {
        local_name(each.urn): each
        for each in plan.all_resources
        if each.op in ("same", "update") and each.id and not is_provider(each.type)
    }


def staying_in_packages(plan: Plan, recording: Recording) -> list[PlannedResource]:
    """Return the `staying` resources that a packaged component registers, past the relay."""
    return [each for key, each in staying(plan).items() if key not in recording.registrations]


def with_generated(
    plan: Plan, registrations: Mapping[str, Registration], seeds: Mapping[str, str] = {}
) -> Plan:
    """Add to each create and replace the names that its provider generated, and their seed."""
    inputs = {each.urn: each.inputs for each in plan.all_resources}

    def marked(change: ResourceChange) -> ResourceChange:
        if change.op not in ("create", "replace") or is_provider(change.type):
            return change
        given = registrations.get(local_name(change.urn))
        found = generated_in(change.name, inputs.get(change.urn, {}), given.inputs if given else None)
        return replace(change, generated=found, seed=seeds.get(change.urn))

    return replace(plan, resources=tuple(map(marked, plan.resources)))


def differing(previewed: Values, now: Values) -> list[str]:
    """Return the names whose values differ from the preview's. A value that was unknown matches any."""
    expected, actual = _comparable(dict(previewed)), _comparable(dict(now))
    return [
        name
        for name in sorted(expected.keys() | actual.keys())
        if not admits(expected.get(name), actual.get(name))
    ]


def _comparable(value: Any) -> Any:
    """Drop nulls, which only some SDKs send, and reduce a reference to a resource to its URN."""
    value = shown(reveal(value))
    if isinstance(value, list):
        return list(map(_comparable, value))
    if not isinstance(value, dict):
        return value
    if value.get(SIGNATURE) == RESOURCE_SIGNATURE:
        return value.get("urn")
    return {key: _comparable(item) for key, item in value.items() if item is not None}
