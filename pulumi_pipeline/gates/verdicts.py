"""A gate finds objections. Here they become its verdict."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import GateResult, Verdict


class Objection(Struct, frozen=True):
    """Its reason says what was seen, why that is unsafe, and how to fix it."""

    reason: str
    refuses: bool = True
    waivable: bool = True
    # The step and what waits for it are left out, and the rest of the run goes on.
    stops_step_alone: bool = False


def warning(reason: str) -> Objection:
    return Objection(reason, refuses=False)


def cannot_check(reason: str, protected: bool) -> Objection:
    return Objection(reason, refuses=protected)


def judge(
    name: str, objections: Iterable[Objection], allow: Collection[str] = (), *, only_warn: bool = False
) -> GateResult:
    found = sorted(objections, key=lambda objection: not objection.refuses)
    refusals = [objection for objection in found if objection.refuses and not only_warn]
    verdict: Verdict = "warned" if found else "passed"
    if refusals:
        waived = name in allow and all(objection.waivable for objection in refusals)
        verdict = "waived" if waived else "refused"
    return GateResult(name, verdict, tuple(redact(objection.reason) for objection in found))
