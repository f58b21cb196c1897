"""Orders a report's changes for a reviewer, and groups like changes so that each is said once."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from typing import Literal, NamedTuple

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.property_paths import ABSENT, child
from pulumi_pipeline.model.report import Report, ResourceChange, StepReport
from pulumi_pipeline.model.wording import natural
from pulumi_pipeline.render.phrases import is_stack_record, remarks_on
from pulumi_pipeline.render.plan.differences import (
    Difference,
    GeneratedNames,
    Place,
    compare,
    differences_of,
    unexplained,
)
from pulumi_pipeline.render.plan.likeness import edit_of, without_own_name


class Kind(NamedTuple):
    """A kind of group: how grave it is, and the sign, word and remark of its heading."""

    about: Literal["plan", "drift", "output"]
    severity: int
    sign: str
    word: str
    remark: str = ""


# The gravest first. The destructive ones are in capitals, so that they stand out without colour too.
KINDS = {
    "drift delete": Kind("drift", 0, "-", "deleted outside Pulumi "),
    "refresh delete": Kind("drift", 0, "-", "gone already ", "only dropped from state"),
    "drift update": Kind("drift", 1, "~", "changed outside Pulumi "),
    "unknown": Kind("plan", 2, "!", "UNKNOWN"),
    "delete": Kind("plan", 2, "-", "DELETE"),
    "replace": Kind("plan", 3, "!", "REPLACE"),
    "removed output": Kind("output", 4, "-", "output"),
    "forget": Kind("plan", 5, "-", "forget"),
    "move": Kind("plan", 5, ">", "move"),
    "restore": Kind("plan", 5, "<", "restore"),
    "update": Kind("plan", 7, "~", "update"),
    "import": Kind("plan", 7, "=", "import"),
    "create": Kind("plan", 7, "+", "create"),
    "changed output": Kind("output", 8, "~", "output"),
    "added output": Kind("output", 8, "+", "output"),
    "ignored": Kind("drift", 9, " ", "ignored", "changed under ignoreChanges, so not drift"),
}
_OPTIONS_SEVERITY = 6
DESTRUCTIVE = ("unknown", "delete", "replace")
# Their values are all that the resource has, and not what changes in it.
WHOLE = ("create", "import", "added output")
LEAVING = ("delete", "forget", "move", "refresh delete", "drift delete")
# A property with this many values is one in which resources differ anyway, such as a name.
_VARIED = 10
# A change to this many resources is routine.
_COMMON = 3
# This many groups fit on a screen or two.
_FEW = 15
# Up to this many like deletes or replaces in a step get a heading each. More are listed under one.
_MOST_HEADED = 8


class Member(NamedTuple):
    step: str
    name: str
    type: str
    id: str | None = None


class Group(NamedTuple):
    kind: str
    remark: str
    differences: tuple[Difference, ...]
    members: list[Member]
    # The differences that set it apart from many with which it shares the others.
    odd: frozenset[Difference] = frozenset()
    # The properties that are left out, since each member has a value of its own.
    varied: tuple[Place, ...] = ()

    @property
    def steps(self) -> list[str]:
        return list(dict.fromkeys(member.step for member in self.members))

    @property
    def destroys(self) -> bool:
        return self.kind in (*DESTRUCTIVE, "drift delete")

    @property
    def is_grave(self) -> bool:
        return KINDS[self.kind].severity < KINDS["update"].severity


class _Entry(NamedTuple):
    kind: str
    remark: str
    differences: tuple[Difference, ...]
    member: Member
    scope: str
    varied: tuple[Place, ...] = ()

    def topic(self, difference: Difference) -> Hashable:
        """Give the key to count a difference under. New resources count by type."""
        return self.kind, self.member.type if self.kind in WHOLE else "", difference.shape


def groups_of(report: Report, *, detail: bool, show_providers: bool = True) -> list[Group]:
    """Group like changes, and put the groups in the order to read them.

    Without `detail`, what leaves has no values, and new resources that only differ in name are alike.
    """
    entries = [
        entry for step in report.steps for entry in _entries(step, report.action, detail, show_providers)
    ]
    entries = entries if detail else _with_names_alike(entries)
    usage = _Usage(entries)
    step_order = {step.id: at for at, step in enumerate(report.steps)}
    destructive = _destructive_groups([each for each in entries if each.kind in DESTRUCTIVE])
    alike: dict[Hashable, list[_Entry]] = defaultdict(list)
    for entry in (each for each in entries if each.kind not in DESTRUCTIVE):
        varied = usage.varied(entry) if entry.kind in WHOLE and not detail else {}
        kept = tuple(each for each in entry.differences if each not in varied)
        # A tag is the same change on any type. A create isn't.
        kind = "" if entry.kind == "update" and kept else entry.member.type
        key = entry.kind, entry.remark, kind, frozenset(kept), frozenset(each.shape for each in varied)
        alike[key].append(entry._replace(differences=kept, varied=tuple(each.place for each in varied)))
    ranked = [_ranked(each, usage, step_order) for each in alike.values()]
    groups = [group for _, group in sorted(ranked, key=lambda pair: pair[0])]
    at = sum(KINDS[group.kind].severity < KINDS["delete"].severity for group in groups)
    ordered = [*groups[:at], *destructive, *groups[at:]]
    return _by_step(ordered) if len(groups) <= _FEW else ordered


def _destructive_groups(entries: list[_Entry]) -> list[Group]:
    """Keep each step's deletes and replaces together. Steps share them only if all of theirs are the same."""
    by_step = grouped((entry.member.step, entry) for entry in entries)

    def change(entry: _Entry) -> Hashable:
        return entry.kind, entry.remark, entry.member.type, entry.differences

    sections = grouped(
        (frozenset(Counter((change(each), each.member.name) for each in own).items()), own)
        for own in by_step.values()
    )
    groups: list[Group] = []
    for steps in sections.values():
        ordered = sorted(
            chain(*steps), key=lambda each: (DESTRUCTIVE.index(each.kind), natural(each.member.name))
        )
        sizes = Counter(map(change, steps[0]))
        alike = grouped(
            ((change(each), "" if sizes[change(each)] > _MOST_HEADED else each.member.name), each)
            for each in ordered
        )
        groups += (
            Group(each[0].kind, each[0].remark, each[0].differences, [entry.member for entry in each])
            for each in alike.values()
        )
    return groups


def _by_step(groups: list[Group]) -> list[Group]:
    """Order a short plan a step at a time, which reads best. What is grave or odd still comes first."""
    sections = grouped(((group.is_grave or bool(group.odd), *group.steps), group) for group in groups)
    return [group for section in sections.values() for group in section]


class _Usage:
    """Counts how many resources share each difference."""

    def __init__(self, entries: Iterable[_Entry]) -> None:
        self._sharing: dict[Hashable, dict[Hashable, set[tuple[str, Member]]]] = defaultdict(dict)
        for entry in entries:
            for each in entry.differences:
                values = self._sharing[entry.topic(each)]
                values.setdefault(edit_of(each), set()).add((entry.scope, entry.member))
        self._touching = {topic: set().union(*values.values()) for topic, values in self._sharing.items()}

    def varied(self, entry: _Entry) -> dict[Difference, None]:
        return dict.fromkeys(each for each in entry.differences if self._is_varied(entry, each))

    def _is_varied(self, entry: _Entry, difference: Difference) -> bool:
        """Tell whether many resources change this property, and mostly each in a way of its own."""
        topic = entry.topic(difference)
        values = len(self._sharing[topic])
        touched = len(self._touching[topic])
        return min(values, touched) >= _VARIED and values * 2 > touched

    def count(self, entry: _Entry, difference: Difference) -> int:
        topic = entry.topic(difference)
        if self._is_varied(entry, difference):
            return len(self._touching[topic])
        return len(self._sharing[topic][edit_of(difference)])

    def count_of_path(self, entry: _Entry, difference: Difference) -> int:
        return len(self._touching[entry.topic(difference)])


def _with_names_alike(entries: list[_Entry]) -> list[_Entry]:
    """Put `<name>` for a resource's own name, in the updates that then become the same."""

    def spellings(entry: _Entry) -> list[tuple[Difference, Difference]]:
        """Pair each difference with its form that has `<name>` for the name."""
        name = entry.member.name if entry.kind == "update" else ""
        return [(each, without_own_name(each, name) if name else each) for each in entry.differences]

    spelt = [(entry, spellings(entry)) for entry in entries]
    names = defaultdict(set)
    for entry, pairs in spelt:
        for each in chain(*pairs):
            names[each].add(entry.member.name)
    # A value that all share may hold one's name by chance.
    chosen = [
        entry._replace(differences=tuple(max(pair, key=lambda each: len(names[each])) for pair in pairs))
        for entry, pairs in spelt
    ]
    alike = defaultdict(set)
    for entry in chosen:
        alike[frozenset(entry.differences)].add(entry.member.name)
    return [
        new if len(alike[frozenset(new.differences)]) > 1 else old
        for old, new in zip(entries, chosen, strict=True)
    ]


def _ranked(
    entries: list[_Entry], usage: _Usage, step_order: dict[str, int]
) -> tuple[tuple[object, ...], Group]:
    first = entries[0]
    counts = {each: usage.count(first, each) for each in first.differences}
    most = max(counts.values(), default=0)
    is_routine = most >= _COMMON and most > 2 * len(entries)
    odd = frozenset(each for each, shared in counts.items() if is_routine and shared <= len(entries))
    members = sorted(
        (entry.member for entry in entries), key=lambda each: (step_order[each.step], natural(each.name))
    )
    # Inside one resource too, as when a label changes in each document of a manifest.
    repeats = Counter((each.shape, edit_of(each)) for each in counts if each.sign == "~")
    differences = tuple(
        sorted(counts, key=lambda each: (each not in odd, repeats[each.shape, edit_of(each)] >= _COMMON))
    )
    group = Group(first.kind, first.remark, differences, members, odd, first.varied)
    changes_option = first.kind == "update" and any(each.is_option for each in differences)
    rarest = min(counts.values(), default=len(entries))
    # One resource in each stack of a program is still one resource.
    stacks = len({entry.member.step for entry in entries}) / len({entry.scope for entry in entries})
    rank = (
        _OPTIONS_SEVERITY if changes_option else KINDS[first.kind].severity,
        rarest >= _COMMON * stacks,
        not odd,
        list(KINDS).index(first.kind),
        min((usage.count_of_path(first, each) for each in counts), default=len(entries)),
        rarest,
        step_order[members[0].step],
        natural(members[0].name),
    )
    return rank, group


def _entries(step: StepReport, action: str, detail: bool, show_providers: bool) -> Iterator[_Entry]:
    kinds = {"delete": "refresh delete", "update": "drift update"} if action == "refresh" else {}
    changes = [(kinds.get(each.op, each.op), each) for each in step.resources]
    if step.drift:
        changes += (("drift delete", each) for each in step.drift.deleted)
        changes += (("drift update", each) for each in step.drift.changed)
        changes += (("ignored", each) for each in step.drift.ignored)
    generated = GeneratedNames(step.resources)
    unplanned = {(change.urn, change.op) for change in step.unplanned}
    types = printed_types(change for _, change in changes)
    for kind, change in changes:
        if is_stack_record(change) or (change.version_only and not show_providers):
            continue
        remarks = [KINDS[kind].remark or remarks_on(change)]
        if (change.urn, kind) in unplanned:
            remarks.append("beyond its plan")
        found = differences_of(change) if detail or kind not in LEAVING else ()
        found = list(map(generated.marked, found))
        member = Member(step.id, change.name, types[change.urn], change.id)
        yield _Entry(kind, "; ".join(filter(None, remarks)), tuple(found), member, step.scope)
    if action != "destroy":
        for entry in _outputs(step):
            yield entry._replace(differences=tuple(map(generated.marked, entry.differences)))


def printed_types(changes: Iterable[ResourceChange]) -> dict[str, str]:
    """Give the type to print for each URN. Two of one type and name get their parents' types too."""
    urns = defaultdict(set)
    for change in changes:
        urns[change.type, change.name].add(change.urn)
    return {
        urn: urn.split("::", 3)[2] if len(alike) > 1 and urn.count("::") > 2 else kind
        for (kind, _), alike in urns.items()
        for urn in alike
    }


def _outputs(step: StepReport) -> Iterator[_Entry]:
    outputs = step.outputs
    for kind, names in (("removed", outputs.removed), ("changed", outputs.changed), ("added", outputs.added)):
        for name in names:
            old, new = child(outputs.before, name), child(outputs.values, name)
            found = tuple(compare(old, new, Place((name,))))
            if not found and new is not ABSENT:
                found = (unexplained(name, new),)
            remark = "possible" if name in outputs.possible else ""
            yield _Entry(f"{kind} output", remark, found, Member(step.id, name, ""), step.scope)
