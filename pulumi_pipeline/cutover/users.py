"""Answers, from the backend, which deployed stacks may still use the objects that a plan deletes.

A stack is cleared on one of two kinds of evidence. Either its state shows that it never used them, or it has
had a whole, successful update against outputs that no longer stand for them. Anything else counts as use.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from pulumi_pipeline.cutover.consumer_state import ConsumerState
from pulumi_pipeline.cutover.loss import Exports, Loss
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.edges import Readers
from pulumi_pipeline.deployed.labels import texts_of
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.state.digest_sets import id_words, may_contain
from pulumi_pipeline.pulumi_cli.state.export import Deployment
from pulumi_pipeline.steps.context import Cleared
from pulumi_pipeline.steps.stack.forecast import last_line
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.graph.order import reach

# Asks a stack's program whether it depends on these outputs of these producers. None means that it can't say.
Trial = Callable[[Stack, Mapping[str, tuple[str, ...]]], bool | None]


class User(Struct, frozen=True):
    """A stack that may use an object. `how` continues a sentence that starts with its id."""

    stack: str
    how: str


class _Finding(NamedTuple):
    how: str | None = None
    exports: Exports = Exports()


class UserSearch:
    """One search, from the producer down through its readers and theirs."""

    def __init__(
        self, deployed: Deployed, readers: Readers, loss: Loss, cleared: Cleared, trial: Trial | None = None
    ) -> None:
        self._deployed = deployed
        self._readers = readers
        self._loss = loss
        self._cleared = cleared
        self._trial = trial
        self._exports = {loss.stack.id: loss.exports}
        self._label_words = [id_words(label) for label in loss.unique]

    def users(self) -> list[User]:
        readers, producer = self._readers, self._loss.stack.id
        producers: dict[str, set[str]] = {stack.id: set() for stack in readers.readable}
        for step, consumers in readers.by_producer.items():
            for consumer in consumers if step in producers else ():
                producers[consumer].add(step)
        # A stack that no longer reaches the producer may have its ids from a lookup, or from one that did.
        starts = {step for step in producers if step in self._loss.awaited or self._mentions(step)}
        self._reached = reach({producer, *starts}, lambda step: readers.by_producer.get(step, ()))
        left, found = self._reached - {producer}, []
        while left:
            # A cycle has no first stack, so all that are left go together.
            level = sorted(step for step in left if not producers[step] & left) or sorted(left)
            findings = parallel_map(lambda step: self._examine(readers.stacks[step], producers[step]), level)
            for step, finding in zip(level, findings, strict=True):
                if isinstance(finding, PipelineError):
                    finding = _Finding(f"may use {self._loss.names}, and can't be read: {last_line(finding)}")
                self._exports[step] = finding.exports
                found += [User(step, finding.how)] if finding.how else []
            left -= set(level)
        return sorted(found, key=lambda user: user.stack)

    def _mentions(self, step: str) -> bool:
        """Tell from its summary alone whether a stack may hold one of the unique labels."""
        mentions = self._deployed.inventory.summary(self._readers.stacks[step]).mentions
        return any(all(may_contain(mentions, word) for word in words) for words in self._label_words)

    def _examine(self, stack: Stack, producers: set[str]) -> _Finding:
        deployed, loss = self._deployed, self._loss
        upstream = producers if stack.id in loss.awaited else producers & self._reached
        exposed_to = {step for step in upstream if self._exports.get(step, Exports()).suspect}
        if upstream and loss.was_exported_before and not deployed.has_caught_up(stack):
            exposed_to = upstream
        elif upstream - exposed_to:
            exposed_to |= deployed.edges.reads_unapplied(stack, upstream)
        is_behind = bool(upstream and upstream.intersection(deployed.edges.behind(stack)))
        # A summary doesn't show a chosen name, which a stack that was waited for may have kept.
        named_by = upstream if stack.id in loss.awaited and loss.common else set()
        if not (exposed_to or is_behind or named_by or self._mentions(stack.id)):
            return _Finding()
        state = deployed.inventory.state(stack)
        offered = {step: self._exports_of(step) for step in exposed_to} | self._offered_before(stack, state)
        read = {step: self._exports_of(step) for step in named_by} | offered
        consumer = ConsumerState(state, loss, read, partial(deployed.edges.producers_named, stack))
        how = consumer.named_use() or (self._possible_use(stack, consumer, offered) if offered else None)
        return _Finding(how, consumer.exports(may_pass_on=how is not None))

    def _exports_of(self, step: str) -> Exports:
        """Return what the search has found of a stack's outputs. With nothing found, all are clear."""
        if (found := self._exports.get(step, Exports())) != Exports():
            return found
        outputs = self._deployed.inventory.state(self._readers.stacks[step]).outputs
        return Exports.of(outputs, lambda name, text: False, sealed_is_suspect=False)

    def _offered_before(self, stack: Stack, state: Deployment) -> dict[str, Exports]:
        """Return the producers whose outputs named the objects when the stack read them, and no longer do."""
        loss, found = self._loss, {}
        for name, read in state.references.items():
            for step in self._readers.stacks.keys() & self._deployed.edges.producers_named(stack, name):
                labels = {*loss.unique, *(loss.common if step in self._reached else ())}
                if not loss.first_found(labels, texts_of(read)):
                    continue
                now = self._exports_of(step)

                def is_suspect(output: str, text: str, now: Exports = now, labels: set[str] = labels) -> bool:
                    return text not in now.clear and bool(loss.first_found(labels, [text]))

                if (then := Exports.of(read or {}, is_suspect, sealed_is_suspect=False)).suspect:
                    suspect = {**then.suspect, **now.suspect}
                    found[step] = Exports(suspect, now.clear | then.clear.difference(*suspect.values()))
        return found

    def _possible_use(
        self, stack: Stack, consumer: ConsumerState, offered: Mapping[str, Exports]
    ) -> str | None:
        """Weigh a stack that could have read the objects, and whose state doesn't name them."""
        loss, summary = self._loss, self._deployed.inventory.summary(stack)
        if self._deployed.is_updating(stack):
            return f"is being updated, and may be taking up {loss.names}"
        earlier = self._cleared.get((loss.stack.id, stack.id))
        cleared_of = earlier[1] if earlier and earlier[0] == summary else frozenset()
        if cleared_of >= loss.ids:
            return None
        suspects = {step: tuple(each.suspect) for step, each in offered.items()}
        depends, sources = self._trial(stack, suspects) if self._trial else None, some(sorted(offered))
        if depends:
            return f"may use {loss.names}, since its plan depends on what {sources} exports"
        has_readers = bool(self._readers.by_producer.get(stack.id))
        if depends is None and (places := [each.where for each in consumer.doubts(has_readers=has_readers)]):
            return f"may use {loss.names}, since {some(places)} may be made from what {sources} exports"
        if self._trial:
            self._cleared[loss.stack.id, stack.id] = summary, cleared_of | loss.ids
        return None
