"""Works out what a plan's deletes take away, and which of the stack's outputs may have passed that on."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import takewhile

from msgspec import Struct

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.labels import first_found, labels_of, texts_of
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import Values, has_sealed
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE, name_in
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
    # The new objects' labels that have an old one's as a part, as `assets.example.com` has `assets.example`.
    longer: frozenset[str] = frozenset()

    def first_found(self, labels: Collection[str], texts: Iterable[str]) -> str | None:
        """Return one of these labels that a text has, other than as a part of a new object's label."""
        return first_found(labels, texts, self.longer)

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

    A plan's id may be masked, or come from a refresh. Where it finds no record, the URN decides. Where it
    finds several, as with two revisions of one task definition, the URN and the `delete` mark narrow them.
    """
    changes = [change for change in changes if not _ONLY_A_VALUE.match(change.type)]
    records = (
        [each for each in deployed.inventory.state(stack).resources if each.is_managed] if changes else []
    )
    by_id = grouped(((each.type, each.id), each) for each in records)
    by_urn = grouped(((each.urn, each.delete), each) for each in records)
    doomed = set()
    for change in changes:
        same_id = by_id.get((change.type, change.id or ""), [])
        same_urn = by_urn.get((change.urn, change.old_copy), [])
        both = [each for each in same_id if each in same_urn]
        doomed |= set(map(_key, both or same_id or same_urn))
    return [each for each in records if _key(each) in doomed]


def _key(record: Resource) -> tuple[str, str, bool]:
    return record.urn, record.id, record.delete


def loss_of(
    deployed: Deployed, stack: Stack, plan: Plan, records: list[Resource], estate: Iterable[Summary]
) -> Loss:
    """Describe the loss of these records. `estate` has the summaries of all the other stacks."""
    state = deployed.inventory.state(stack)
    doomed = set(map(_key, records))
    staying = [each for each in state.resources if each.id and _key(each) not in doomed]
    managed = [(each, labels_of(each).texts) for each in staying if each.is_managed]
    staying_labels = {text for _, labels in managed for text in labels}
    staying_ids, others = {each.id for each, _ in managed}, list(estate)
    # A replace keeps the addresses that follow from a fixed name, and the new object answers to those.
    successors = {each.urn for each in records}
    kept = {text for each in staying if each.urn in successors for text in texts_of(properties(each.outputs))}
    by_urn = grouped((each.urn, each) for each in state.resources)
    by_type = grouped((each.type, text) for each, labels in managed for text in labels)
    unique: dict[str, str] = {}
    common: dict[str, str] = {}
    for record in records:
        labels, not_its_own = labels_of(record), kept.union(_borrowed(record, by_urn, others))
        # An address that others of its type have too outlives it. One that an instance has of an EIP doesn't.
        shared = staying_ids.union(by_type.get(record.type, ()))
        unique |= dict.fromkeys(labels.unique - not_its_own - shared, name_in(record.urn))
        common |= dict.fromkeys(labels.common - not_its_own, name_in(record.urn))
    new = {text for each, labels in managed if each.urn in successors for text in labels}
    longer = frozenset(text for text in new if first_found((unique.keys() | common.keys()) - {text}, [text]))
    explained = {text for each in staying for text in texts_of([each.id, properties(each.outputs)])}
    changes, ids = plan.output_changes, {each.id for each in records} & common.keys()
    is_restoring = any(change.op == "restore" for change in plan.resources)
    # A program may have encoded an id beyond recognition, but then the output is unknown in this plan.
    opaque = {*changes.possible, *changes.removed, *(changes.changed if is_restoring else ())}

    def is_suspect(name: str, text: str) -> bool:
        if first_found(unique, [text], longer):
            return True
        if text in texts_of(plan.outputs.get(name)):
            # The program goes on exporting it, so it counts only if it is a name that nothing else has.
            is_name = text in common or any(re.search(rf"[/:]{re.escape(id)}$", text) for id in ids)
            return is_name and text not in staying_labels
        return bool(first_found(common, [text], longer)) or (name in opaque and text not in explained)

    exports = Exports.of(state.outputs, is_suspect, sealed_is_suspect=True)
    since = takewhile(
        lambda each: not each.succeeded or each.targeted, deployed.inventory.history(stack).changes()
    )
    awaited = frozenset(step for each in since if each.run for step in each.run.awaited.splitlines())
    is_halfway = deployed.may_be_halfway(stack)
    return Loss(stack, tuple(records), unique, common, exports, is_halfway, awaited, longer)


def _borrowed(record: Resource, by_urn: Mapping[str, list[Resource]], others: list[Summary]) -> Iterator[str]:
    """Yield the inputs that are other objects' ids, as a bucket policy's own id is its bucket's name."""
    inputs = properties(record.inputs)
    for name, urns in (record.property_dependencies or {}).items():
        sources = [each for urn in urns or () for each in by_urn.get(urn, ())]
        is_read = any(each.type == REFERENCE_TYPE for each in sources)
        ids = {each.id for each in sources if not _ONLY_A_VALUE.match(each.type)}
        for text in texts_of(inputs.get(name)):
            if text in ids or (is_read and any(may_contain(each.owns, text) for each in others)):
                yield text
