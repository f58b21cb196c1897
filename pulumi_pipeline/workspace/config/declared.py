"""What the config says about order: `needs`, `ignore_edges` and `promotion`."""

import re
from collections.abc import Collection, Iterable, Iterator
from fnmatch import fnmatchcase

from pulumi_pipeline.model.edges import Edge
from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import is_literal, literal_pattern, matches, matches_any, scope_of, stack_of
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE, Config
from pulumi_pipeline.workspace.graph.order import find_cycle

_MOST_WAVES = 100


class StepIndex:
    """Finds the steps that match a pattern, without trying every step where the pattern allows."""

    def __init__(self, steps: Iterable[str], scopes: Iterable[str] = ()) -> None:
        self.steps = list(steps)
        self._by_scope = grouped((scope_of(step), step) for step in self.steps)
        self._found: dict[str, list[str]] = {}
        self.scopes_without_steps = [scope for scope in scopes if scope not in self._by_scope]

    def matching(self, pattern: str) -> list[str]:
        if pattern not in self._found:
            scope = scope_of(pattern)
            if is_literal(scope):  # With no expression to compile for it, which shows at 1,000 scopes.
                glob, steps = f"*/{stack_of(pattern)}", self._by_scope.get(scope, [])
                self._found[pattern] = [step for step in steps if step == pattern or matches(glob, step)]
            else:
                self._found[pattern] = [step for step in self.steps if matches(pattern, step)]
        return self._found[pattern]

    def guess(self, pattern: str) -> str:
        """Suggest a fix for a pattern that matches nothing."""
        return self.with_stack(pattern) or did_you_mean(pattern, self.steps)

    def with_stack(self, pattern: str) -> str:
        """Suggest adding the stack to a pattern that only lacks it, as `apps/*` does for `apps/web/dev`."""
        return f"Did you mean {pattern}/*?" if self.matching(f"{pattern}/*") else ""


def _for_consumer(pattern: str, consumer: str) -> str:
    return pattern.replace("{stack}", literal_pattern(stack_of(consumer)))


def declared_edges(config: Config, index: StepIndex) -> Iterator[Edge]:
    """Yield the edges that `needs` declares.

    A pattern that matches for no consumer is an error, since a typo would silently drop an edge.
    """
    for consumers, patterns in config.needs.items():
        for pattern in patterns:
            edges = [
                Edge(consumer, producer, "config")
                for consumer in index.matching(consumers)
                for producer in index.matching(_for_consumer(pattern, consumer))
            ]
            if not edges:
                unmatched = pattern if index.matching(consumers) else consumers
                raise PipelineError(
                    f"{CONFIG_FILE}: under needs, {unmatched} matches no step.",
                    index.guess(unmatched) or "Correct it, or remove it.",
                )
            yield from edges


def is_ignored(config: Config, consumer: str, producer: str) -> bool:
    return any(
        matches(consumers, consumer)
        and matches_any((_for_consumer(each, consumer) for each in producers), producer)
        for consumers, producers in config.ignore_edges.items()
    )


def goes_first(config: Config, step: str) -> list[str]:
    """Return the steps that must apply this one's program first, under `promotion`. They may not exist."""
    return [f"{scope_of(step)}/{first}" for first in _promoted_from(config, stack_of(step))]


def all_before(config: Config, step: str) -> set[str]:
    """Return the steps of all earlier waves: those that go first, those that go before them, and so on."""
    found, level = set[str](), {step}
    # A pattern can make a longer name from each name, so the chain needn't end by itself.
    for _ in range(_MOST_WAVES):
        level = {first for each in level for first in goes_first(config, each)} - found - {step}
        found |= level
        if not level or len(found) > _MOST_WAVES:
            break
    return found


def _promoted_from(config: Config, name: str) -> list[str]:
    """Return the stack names that go before this one under `promotion`. Later entries win."""
    for later, firsts in reversed(config.promotion.items()):
        found = re.fullmatch("(.*)".join(map(re.escape, later.split("*"))), name)
        if found or fnmatchcase(name, later):
            for part in found.groups() if found else ():
                firsts = tuple(first.replace("*", part, 1) for first in firsts)
            return [first for first in dict.fromkeys(firsts) if first != name]
    return []


def check_promotion_ends(config: Config, steps: Iterable[str]) -> None:
    """Raise if `promotion` is circular, since each stack would then wait for another for ever."""
    names = set(map(stack_of, steps)) if config.promotion else set()
    loop = find_cycle({name: names & {*_promoted_from(config, name)} for name in names})
    if loop:
        raise PipelineError(
            f"{CONFIG_FILE}: promotion goes in a circle: {' -> '.join(loop)}.",
            "Remove the entry of the stack that goes first of all.",
        )


def idle_patterns(config: Config, index: StepIndex) -> Iterator[str]:
    """Warn of the config's patterns that match no step. A typo in one would otherwise never show."""
    guards: dict[str, Collection[str]] = {
        "protected_stacks": config.protected_stacks,
        "owned_stacks": config.owned_stacks,
        "settings": config.settings,
        "watch": config.watch,
        **{f"the input {each.name}": each.stacks for each in config.inputs},
    }
    for key, patterns in guards.items():
        for pattern in patterns:
            if not index.matching(pattern):
                hint = index.with_stack(pattern)
                yield f"{CONFIG_FILE}: under {key}, {pattern} matches no step. {hint}".strip()
    for name in config.promotion:
        if not index.matching(f"*/{name}"):
            yield f"{CONFIG_FILE}: under promotion, {name} matches no stack."
