"""Works out what a plan's deletes take away, and which of the stack's outputs may have passed that on."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import takewhile

from msgspec import Struct

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.labels import first_found, labels_of, texts_of
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import Values, has_sealed
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.event_types import name_in
from pulumi_pipeline.pulumi_cli.state.digest_sets import may_contain
from pulumi_pipeline.pulumi_cli.state.export import Resource, Summary, properties

# Deleting one of these only drops a value from the state.
_ONLY_A_VALUE = re.compile(r"(random|tls|null|time|std):")


class Exports(Struct, frozen=True):
    """A stack's outputs, split by whether they may stand for an object that is to be deleted."""

    # By output, the texts that may. An output that is still sealed has none to list.
    suspect: Mapping[str, frozenset[str]] = {}
    clear: frozenset[str] = frozenset()

    @classmethod
    def of(
        cls, outputs: Values, is_suspect: Callable[[str, str], bool], *, sealed_is_suspect: bool
    ) -> "Exports":
        """Split outputs by a test, which is given an output's name and one of its texts."""
        texts = {name: frozenset(texts_of(value)) for name, value in outputs.items()}
        suspect = {
            name: found
            for name, value in outputs.items()
            if (found := frozenset(text for text in texts[name] if is_suspect(name, text)))
            or (sealed_is_suspect and has_sealed(value))
        }
        return cls(suspect, frozenset().union(*texts.values()).difference(*suspect.values()))


class Loss(Struct, frozen=True):
    """The objects that some of a plan's changes delete."""

    stack: Stack
    records: tuple[Resource, ...] = ()
    # Each label of those objects, with the name of its resource. See `Labels` for the two kinds.
    unique: Mapping[str, str] = {}
    common: Mapping[str, str] = {}
    exports: Exports = Exports()
    # The stack's last update stopped halfway, so its outputs may have stood for these objects until then.
    was_exported_before: bool = False
    # The stacks that its deletes have waited for since its last whole update.
    awaited: frozenset[str] = frozenset()

    @property
    def names(self) -> str:
        return some(dict.fromkeys(name_in(each.urn) for each in self.records))

    @property
    def was_exported(self) -> bool:
        return bool(self.exports.suspect) or self.was_exported_before

    @property
    def ids(self) -> frozenset[tuple[str, str]]:
        return frozenset((each.type, each.id) for each in self.records)


def doomed_records(deployed: Deployed, stack: Stack, changes: Iterable[ResourceChange]) -> list[Resource]:
    """Return the state's records of the objects that these changes delete.

    A plan's id may be masked, or come from a refresh. Where it finds no record, the URN decides.
    """
    changes = [change for change in changes if not _ONLY_A_VALUE.match(change.type)]
    records = (
        [each for each in deployed.inventory.state(stack).resources if each.is_managed] if changes else []
    )
    known = {(each.type, each.id) for each in records}
    ids = {(change.type, change.id) for change in changes}
    urns = {(change.urn, change.old_copy) for change in changes if (change.type, change.id) not in known}
    return [each for each in records if (each.type, each.id) in ids or (each.urn, each.delete) in urns]


def loss_of(
    deployed: Deployed, stack: Stack, plan: Plan, records: list[Resource], estate: Iterable[Summary]
) -> Loss:
    """Describe the loss of these records. `estate` has the summaries of all the other stacks."""
    state = deployed.inventory.state(stack)
    doomed = {(each.type, each.id) for each in records}
    staying = [each for each in state.resources if each.id and (each.type, each.id) not in doomed]
    staying_ids, others = {each.id for each in staying if each.is_managed}, list(estate)
    # A replace keeps the addresses that follow from a fixed name, and the new object answers to those.
    successors = {each.urn for each in records}
    kept = {text for each in staying if each.urn in successors for text in texts_of(properties(each.outputs))}
    unique: dict[str, str] = {}
    common: dict[str, str] = {}
    for record in records:
        labels = labels_of(record)
        borrowed = {
            text
            for text in _from_other_resources(record)
            if text in staying_ids or any(may_contain(each.owns, text) for each in others)
        }
        unique |= dict.fromkeys(labels.unique - borrowed - staying_ids - kept, name_in(record.urn))
        common |= dict.fromkeys(labels.common - borrowed - kept, name_in(record.urn))
    explained = {text for each in staying for text in texts_of([each.id, properties(each.outputs)])}
    changes, ids = plan.output_changes, {each.id for each in records} & common.keys()
    is_restoring = any(change.op == "restore" for change in plan.resources)
    # A program may have encoded an id beyond recognition, but then the output is unknown in this plan.
    opaque = {*changes.possible, *changes.removed, *(changes.changed if is_restoring else ())}

    def is_suspect(name: str, text: str) -> bool:
        if first_found(unique, [text]):
            return True
        if text in texts_of(plan.outputs.get(name)):
            return text not in staying_ids and any(
                re.search(rf"(^|[/:]){re.escape(id)}$", text) for id in ids
            )
        return bool(first_found(common, [text])) or (name in opaque and text not in explained)

    exports = Exports.of(state.outputs, is_suspect, sealed_is_suspect=True)
    since = takewhile(
        lambda each: not each.succeeded or each.targeted, deployed.inventory.history(stack).changes()
    )
    awaited = frozenset(step for each in since if each.run for step in each.run.awaited.splitlines())
    return Loss(stack, tuple(records), unique, common, exports, deployed.was_left_halfway(stack), awaited)


def _from_other_resources(record: Resource) -> list[str]:
    """Return the input texts that other resources gave. A bucket's policy has the bucket's name as its id."""
    inputs = properties(record.inputs)
    dependent = (name for name, urns in (record.property_dependencies or {}).items() if urns)
    return texts_of([inputs.get(name) for name in dependent])
