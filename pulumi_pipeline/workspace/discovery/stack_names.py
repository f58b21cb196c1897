"""Reads from stacks' names which of them are production, and which stack should go before each."""

import re
from collections.abc import Collection, Iterable, Iterator

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import matches_any, matches_scope, scope_of, stack_of
from pulumi_pipeline.model.wording import quoted, some
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE, Config

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_PRODUCTION = {"prod", "production", "prd", "live"}
# The stages before production, the nearest first.
_EARLIER = ("preprod", "staging", "stage", "stg", "uat", "qa", "test", "dev", "development")
# With one of these, as in `non-prod` or `prod-test`, a name doesn't say production.
_NOT_PRODUCTION = {*_EARLIER, "non", "not", "pre", "sandbox", "example", "sample", "template"}
# This many names with one ending, such as `.Production`, get one glob.
_NAMES_FOR_A_GLOB = 4


def says_production(name: str) -> bool:
    words = set(_words(name))
    return bool(words & _PRODUCTION) and not words & _NOT_PRODUCTION


def _words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def propose_protected(steps: Iterable[str]) -> list[str]:
    """Return step patterns for the stacks whose names say production, in any scope."""
    names = set(map(stack_of, steps))
    globs = _production_globs(names)
    return sorted({f"*/{globs.get(name, name)}" for name in names if says_production(name)})


def propose_promotion(steps: Iterable[str]) -> dict[str, str]:
    """Return, for each production stack, the nearest earlier stage that a scope has beside it."""
    by_scope = grouped((scope_of(step), stack_of(step)) for step in steps).values()
    beside = grouped(
        (name, other) for names in by_scope for name in filter(says_production, names) for other in names
    )
    firsts = {name: first for name in sorted(beside) if (first := _stage_before(name, set(beside[name])))}
    promotion: dict[str, str] = {}
    for name, first in firsts.items():
        ending, earlier = _ending(name), _ending(first)
        alike = [each for each in beside if ending and each.endswith(ending)]
        is_rule = earlier and all(firsts.get(each) == each.removesuffix(ending) + earlier for each in alike)
        promotion |= (
            {f"*{ending}": f"*{earlier}"} if is_rule and len(alike) >= _NAMES_FOR_A_GLOB else {name: first}
        )
    return promotion


def _stage_before(name: str, others: Collection[str]) -> str | None:
    """Choose among `others`. `prod-eu` takes `staging-eu`, or else `staging`, but never `staging-us`."""

    def rest(each: str) -> list[str]:
        parts = re.findall(rf"{_WORD.pattern}|\d+", each)
        return [part for part in map(str.lower, parts) if part not in {*_PRODUCTION, *_EARLIER, "pre"}]

    ranked = []
    for other in others:
        words = _words(other)
        stages = {"preprod"} if "pre" in words and _PRODUCTION.intersection(words) else set(words)
        ranks = [rank for rank, stage in enumerate(_EARLIER) if stage in stages]
        if ranks and rest(other) in (rest(name), []):
            ranked.append((ranks[0], not rest(other), other))
    return min(ranked)[2] if ranked else None


def _ending(name: str) -> str:
    """Return a name's last part with the separator before it, or nothing if it has only one part."""
    return "".join(re.findall(r"[._-][^._-]+$", name))


def _production_globs(names: Collection[str]) -> dict[str, str]:
    """Return a glob for each name whose ending many names share, if all of those say production."""
    return {
        name: f"*{ending}"
        for ending, alike in grouped((_ending(name), name) for name in names).items()
        if len(alike) >= _NAMES_FOR_A_GLOB and all(map(says_production, [ending, *alike]))
        for name in alike
    }


def unprotected_look_alikes(config: Config, steps: Iterable[str]) -> Iterator[str]:
    """Warn of the stacks among these that are named like protected ones, and that no pattern protects."""
    exempt = (*config.protected_stacks, *config.sandbox_stacks)
    found = [
        (pattern, step)
        for step in (sorted(steps) if config.protected_stacks else ())
        if not matches_any(exempt, step)
        for pattern in [each for each in config.protected_stacks if _looks_like(step, each)][:1]
    ]
    for pattern, alike in grouped(found).items():
        globs = some(sorted({quoted(f"*/{stack_of(step)}") for step in alike}))
        verb = "is" if len(alike) == 1 else "are"
        yield (
            f"{some(alike)} {verb} not protected, though named like {pattern}, which is. Add {globs} to "
            f"protected_stacks in {CONFIG_FILE}. List a stack that is someone's own under sandbox_stacks."
        )


def _looks_like(step: str, pattern: str) -> bool:
    """Both names say production; or, in a scope that the pattern covers, the stack's has all of its words."""
    name, protected = stack_of(step), stack_of(pattern)
    if says_production(protected):
        return says_production(name)
    words, wanted = set(_words(name)), set(_words(protected))
    is_variant = bool(wanted) and wanted <= words and not (words - wanted) & _NOT_PRODUCTION
    return matches_scope(scope_of(pattern), scope_of(step)) and (is_variant or says_production(name))
