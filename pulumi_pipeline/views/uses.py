"""Finds the deployed resources that use an object, or a stack's outputs, in every stack of the backend.

It compares plain values only. A secret is never matched, and neither is a plain copy of one.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import Struct

from pulumi_pipeline.cutover.consumer_state import Value, values_in
from pulumi_pipeline.cutover.output_uses import output_uses
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.labels import first_found, labels_of, searchable, texts_of
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact, without_known_secrets
from pulumi_pipeline.model.values import has_secret
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE, name_in
from pulumi_pipeline.pulumi_cli.known_secrets import learn_deployed, learn_state
from pulumi_pipeline.pulumi_cli.state.digest_sets import id_words, may_contain
from pulumi_pipeline.pulumi_cli.state.export import Deployment, Resource, export
from pulumi_pipeline.system.parallel import parallel_map


class Through(Struct, frozen=True, order=True):
    stack: str
    output: str


class Use(Struct, frozen=True, kw_only=True):
    """One input of a resource. With no `resource`, it is an output by which the stack passes it on."""

    stack: str
    resource: str | None = None
    type: str | None = None
    urn: str | None = None
    # It is the copy that a replace has left standing.
    old_copy: bool = False
    property: str
    through: tuple[Through, ...] = ()


class Owner(Struct, frozen=True):
    stack: str
    resource: str
    type: str
    urn: str
    id: str
    old_copy: bool


class ObjectUses(Struct, frozen=True):
    id: str
    owners: tuple[Owner, ...]
    uses: tuple[Use, ...]


class OutputUses(Struct, frozen=True):
    name: str
    uses: tuple[Use, ...]
    # It is a secret or holds one, and who uses that can't be told.
    secret: bool
    # No value that could be compared has it.
    seems_unused: bool


class StackUses(Struct, frozen=True):
    id: str
    deployed: bool
    readers: tuple[str, ...] = ()
    outputs: tuple[OutputUses, ...] = ()
    # The values that came from this stack, and that are secret or were changed on the way.
    untraced: tuple[Use, ...] = ()


class Uses(Struct, frozen=True, kw_only=True):
    """The JSON of `uses`: only add to it. `ok` says that everything could be read."""

    schema: int = 1
    ok: bool
    object: ObjectUses | None = None
    steps: tuple[StackUses, ...] = ()
    # For each stack that it names and that is no step, its id with where and by whom it was last deployed.
    outside: dict[str, str] = {}
    # By stack or backend, why it couldn't be read.
    unread: dict[str, str] = {}


class UseSearch:
    """One search of the backends that these steps are in."""

    def __init__(
        self, deployed: Deployed, steps: Sequence[Stack], progress: Callable[[int, int], None]
    ) -> None:
        self._deployed = deployed
        self._edges = deployed.edges
        self._steps = steps
        self._progress = progress
        self._states: dict[str, Deployment] = {}
        self._unread: dict[str, PipelineError] = {}

    def of_outputs(self) -> Uses:
        self._survey(only_readers=True)
        readers = {step.id: sorted(self._readers.by_producer.get(step.id, ())) for step in self._steps}
        self._read({*readers, *(name for each in readers.values() for name in each)})
        steps = [self._of_stack(step, readers[step.id]) for step in self._steps if step.id in self._states]
        return self._result({name for each in steps for name in each.readers}, steps=tuple(steps))

    def _of_stack(self, producer: Stack, readers: Sequence[str]) -> StackUses:
        state = self._states[producer.id]
        outputs = {name: value for name, value in sorted(state.outputs.items()) if value is not None}
        plain = {name: _public(texts_of(value)) for name, value in outputs.items()}
        uses: dict[str, list[Use]] = {name: [] for name in outputs}
        secret = {
            name for name, value in outputs.items() if has_secret(value) or plain[name] != texts_of(value)
        }
        untraced: list[Use] = []
        for name in filter(self._states.__contains__, readers):
            named = partial(self._edges.producers_named, self._readers.stacks[name])
            has_readers = bool(self._readers.by_producer.get(name))
            found = output_uses(
                self._states[name], producer, plain, named, has_readers=has_readers, keep=_public
            )
            for output, values in found.by_output.items():
                uses[output] += (_use(name, each, [Through(producer.id, output)]) for each in values)
            untraced += (_use(name, each) for each in found.untraced)
        rows = (
            OutputUses(name, tuple(uses[name]), name in secret, not (uses[name] or name in secret))
            for name in outputs
        )
        return StackUses(producer.id, bool(state.resources), tuple(readers), tuple(rows), tuple(untraced))

    def of_object(self, text: str) -> Uses:
        self._survey(only_readers=False)
        self._read(self._may_own(text))
        owners = [
            (name, record)
            for name, state in sorted(self._states.items())
            for record in state.resources
            if record.is_managed and _public([text]) and text in _all_labels(record)
        ]
        labels = [labels_of(record) for _, record in owners]
        unique = {text, *(label for each in labels for label in each.unique)}
        common = {label for each in labels for label in each.common}
        downstream = self._readers.downstream_of({name for name, _ in owners})
        self._read({*downstream, *self._mentioning(unique)})
        uses = [use for name in sorted(self._states) for use in self._uses_in(name, owners, unique, common)]
        found = ObjectUses(redact(text), tuple(_owner(*each) for each in owners), tuple(uses))
        return self._result({*(each.stack for each in uses), *(name for name, _ in owners)}, object=found)

    def _may_own(self, text: str) -> set[str]:
        """Return the stacks that have an object whose id is this text or a part of it, or that mention it.

        A summary has only ids and id-like words, so for any other address the owner is one that exports it.
        """
        ends = {text, *(text[at + 1 :] for at, character in enumerate(text) if character in "/:")}
        summaries = ((each.id, self._deployed.inventory.summary(each)) for each in self._readers.readable)
        owning = {name for name, summary in summaries if any(may_contain(summary.owns, end) for end in ends)}
        return {*owning, *self._mentioning([text]), *(step.id for step in self._steps)}

    def _mentioning(self, labels: Iterable[str]) -> Iterator[str]:
        """Yield each stack that may hold a label. For one with no id-like word, that is every stack."""
        words = [id_words(label) for label in labels]
        for stack in self._readers.readable:
            mentions = self._deployed.inventory.summary(stack).mentions
            if any(all(may_contain(mentions, word) for word in each) for each in words):
                yield stack.id

    def _uses_in(
        self, name: str, owners: Sequence[tuple[str, Resource]], unique: set[str], common: set[str]
    ) -> Iterator[Use]:
        """Yield a stack's uses. A common label counts only in a value that came from the owner."""
        state, stack = self._states[name], self._readers.stacks[name]
        own = {(record.urn, record.id) for owner, record in owners if owner == name}
        owning, references = {owner for owner, _ in owners}, state.references
        # By the URN of each reference, the outputs that held a label when it was read.
        offers = {
            each.urn: [
                (Through(producer, output), texts)
                for producer in self._edges.producers_named(stack, each.id)
                for output, value in (references[each.id] or {}).items()
                if first_found(
                    unique | common if producer in owning else unique, texts := _public(texts_of(value))
                )
            ]
            for each in state.resources
            if each.type == REFERENCE_TYPE
        }
        for value in values_in(state):
            if value.resource and (value.resource.urn, value.resource.id) in own:
                continue
            texts = _public(searchable(value.value))
            sources = value.sources & offers.keys() or (() if own else offers)
            through = [each for urn in sources for each, held in offers[urn] if first_found(held, texts)]
            if value.resource:
                is_tied = any(urn in value.sources for urn, _ in own) or bool(
                    through and value.sources & offers.keys()
                )
            else:
                is_tied = bool(own or through)
            if first_found(unique | common if is_tied else unique, texts):
                yield _use(name, value, through)

    def _survey(self, *, only_readers: bool) -> None:
        """Read the summary of every stack that could be a user."""
        self._readers = self._edges.readers_in_backends_of(
            self._steps, self._progress, only_readers=only_readers
        )
        self._unread |= {**self._readers.outside.unlisted, **self._readers.unread}

    def _read(self, names: Collection[str]) -> None:
        wanted = sorted(set(names) - self._states.keys() - self._unread.keys())
        for name, state in zip(wanted, parallel_map(self._state_of, wanted), strict=True):
            if isinstance(state, PipelineError):
                self._unread[name] = state
            else:
                self._states[name] = state

    def _state_of(self, name: str) -> Deployment:
        """Return a state with its secrets sealed, having learnt them so that plain copies are known too."""
        stack = self._readers.stacks[name]
        state = export(stack) or Deployment()
        if self._edges.outside.is_foreign(stack):
            if any(b'"ciphertext"' in bytes(each.inputs) + bytes(each.outputs) for each in state.resources):
                learn_state(stack)
        elif state.resources:
            attempt(lambda: learn_deployed(stack, state.resources))
        return state

    def _result(self, named: Collection[str], **found: Any) -> Uses:
        stacks = [
            self._readers.stacks[name] for name in sorted(named) if name in self._readers.outside.stacks
        ]
        said = zip(stacks, parallel_map(self._edges.outside.describe, stacks), strict=True)
        outside = {stack.id: redact(text) if isinstance(text, str) else stack.id for stack, text in said}
        unread = {name: redact(error.message) for name, error in sorted(self._unread.items())}
        return Uses(ok=not unread, outside=outside, unread=unread, **found)


def _public(texts: Iterable[str]) -> list[str]:
    return [text for text in texts if without_known_secrets(text) == text]


def _all_labels(record: Resource) -> frozenset[str]:
    labels = labels_of(record)
    return labels.unique | labels.common | {record.id}


def _owner(stack: str, record: Resource) -> Owner:
    urn = redact(record.urn)
    return Owner(stack, name_in(urn), record.type, urn, redact(record.id), record.delete)


def _use(stack: str, value: Value, through: Iterable[Through] = ()) -> Use:
    record, outputs = value.resource, tuple(sorted(set(through)))
    if record is None:
        return Use(stack=stack, property=value.key, through=outputs)
    urn = redact(record.urn)
    return Use(
        stack=stack,
        resource=name_in(urn),
        type=record.type,
        urn=urn,
        old_copy=record.delete,
        property=value.key,
        through=outputs,
    )
