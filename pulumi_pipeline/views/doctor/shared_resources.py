"""Finds real objects that two resources manage: they fight for ever, and deleting one breaks the other."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import combinations_with_replacement
from typing import NamedTuple

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.pulumi_cli.event_types import name_in
from pulumi_pipeline.pulumi_cli.names import by_hand
from pulumi_pipeline.pulumi_cli.state.claims import Claim, Claims
from pulumi_pipeline.views.doctor.findings import Check, Finding, conclude, unread
from pulumi_pipeline.views.doctor.survey import Survey

Manager = tuple[str, Claim]


class Overlap(NamedTuple):
    """Resources that have the same type and id.

    It isn't `certain` if their states don't show that they are in one account and region.
    """

    managers: list[Manager]
    certain: bool


def check(survey: Survey) -> Check:
    stacks, twins = survey.pipeline.stacks, survey.pipeline.references.twins
    # Twins have one state between them, and their own check.
    claims: dict[str, Claims] = {}
    for step in sorted(survey.states, key=lambda step: step not in survey.steps):
        if not any(twin in claims for twin in twins(stacks[step])):
            claims[step] = survey.states[step].claims
    findings = [
        _finding(survey, overlap)
        for overlap in overlaps(claims)
        if any(step in survey.steps for step, _ in overlap.managers)
    ]
    compared = count(sum(len(each.keys) for each in claims.values()), "resource")
    detail = f"Compared {compared} of {count(len(claims), 'stack')}." if claims else ""
    return conclude("shared-resources", [*findings, *unread(survey.unread(survey.compared))], detail)


def overlaps(claims: Mapping[str, Claims]) -> Iterator[Overlap]:
    seen: set[int] = set()
    repeated: set[int] = set()
    for each in claims.values():
        for key in each.keys:
            (repeated if key in seen else seen).add(key)
    # By URN, since a replace that was cut short leaves one resource in the state twice.
    namesakes: dict[tuple[str, str], dict[tuple[str, str], Manager]] = defaultdict(dict)
    for step in sorted(claims):
        for claim in () if repeated.isdisjoint(claims[step].keys) else claims[step].unpack():
            if claim.key in repeated:
                namesakes[claim.type, claim.id][step, claim.urn] = (step, claim)
    for name in sorted(namesakes):
        yield from _overlaps_among(list(namesakes[name].values()))


def _overlaps_among(managers: list[Manager]) -> Iterator[Overlap]:
    alike = grouped(((claim.place, claim.login), (step, claim)) for step, claim in managers)
    yield from (Overlap(group, certain=True) for group in alike.values() if len(group) > 1)

    # Groups may still be one place if they agree on every fact that both know.
    by_facts = grouped((frozenset(dict(first[1].place)), first) for first, *_ in alike.values())
    for one, other in combinations_with_replacement(by_facts, 2):
        agreeing: dict[object, list[Manager]] = defaultdict(list)
        for facts in {one, other}:
            for step, claim in by_facts[facts]:
                agreeing[tuple(fact for fact in claim.place if fact[0] in one & other)].append((step, claim))
        for group in agreeing.values():
            if len(group) > 1 and {frozenset(dict(claim.place)) for _, claim in group} == {one, other}:
                yield Overlap(sorted(group, key=lambda manager: (manager[0], manager[1].urn)), certain=False)


def _finding(survey: Survey, overlap: Overlap) -> Finding:
    steps = tuple(dict.fromkeys(step for step, _ in overlap.managers))
    names = some(f"{name_in(claim.urn)} in {step}" for step, claim in overlap.managers)
    step, claim = overlap.managers[-1]
    forget = by_hand(survey.pipeline.stacks[step], "state", "delete", claim.urn)
    fix = "one owner. Take the rest out of their programs, and out of state before the next deploy:"
    if overlap.certain:
        message = f"{claim.type} {claim.id} is managed {len(overlap.managers)} times: as {names}."
        return Finding("problem", steps, message, f"Keep {fix}", forget)
    message = (
        f"{claim.type} {claim.id} is the id of {names}. The states don't say whether those are in one "
        "account and region."
    )
    return Finding("unchecked", steps, message, f"If they are, keep {fix}", forget)
