"""Reads the config's `moved` entries, and expands them for the stacks that exist."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE, Config, Moved

_STACK = "{stack}"


class Move(Struct, frozen=True):
    """The resources that go from one stack to another. Each is `type::name`, or a URN."""

    source: str
    target: str
    resources: tuple[str, ...]


def moves(config: Config, stacks: Collection[str]) -> list[Move]:
    """Return a move for each pair of stacks that `moved` names, with `{stack}` filled in.

    Only a source that exists gets one. Its target may be no stack.
    """
    found: dict[tuple[str, str], list[str]] = defaultdict(list)
    names = sorted(set(map(stack_of, stacks))) if config.moved else []
    for entry in config.moved:
        _check(entry, stacks, names)
        for name in names if _STACK in entry.source else [stack_of(entry.source)]:
            source, target, *resources = (
                text.replace(_STACK, name) for text in (entry.source, entry.target, *entry.resources)
            )
            if source in stacks:
                found[source, target] += resources
    return [Move(*pair, tuple(dict.fromkeys(resources))) for pair, resources in found.items()]


def _check(entry: Moved, stacks: Collection[str], names: list[str]) -> None:
    """Raise if an entry stays in one stack, has `{stack}` on one side only, or names no stack."""
    said = f"{CONFIG_FILE}: under moved, the entry from {entry.source} to {entry.target}"
    if entry.source == entry.target:
        raise PipelineError(f"{said} stays in one stack.", "To rename a resource, give it `aliases`.")
    if (_STACK in entry.source) != (_STACK in entry.target):
        raise PipelineError(f"{said} has {_STACK} on one side only.", "Put it on both, or on neither.")
    for side in (entry.source, entry.target):
        if not any(side.replace(_STACK, name) in stacks for name in names):
            guess = did_you_mean(side.replace(_STACK, min(names, default="")), stacks, cutoff=0.8)
            raise PipelineError(
                f"{said} names {side}, which is no stack.",
                guess or "Give <scope>/<stack>, with no glob. If the move is done, remove the entry.",
            )
