"""Reads a consumer's state for which of a producer's outputs it uses. It runs no program."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from pulumi_pipeline.cutover.consumer_state import ConsumerState, Value, values_in
from pulumi_pipeline.cutover.loss import Exports, Loss
from pulumi_pipeline.deployed.labels import first_found, searchable, texts_of
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.values import Values
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE
from pulumi_pipeline.pulumi_cli.state.digest_sets import id_words
from pulumi_pipeline.pulumi_cli.state.export import Deployment


class OutputUses(NamedTuple):
    # By output, the consumer's values that hold it.
    by_output: dict[str, list[Value]]
    # The values that came from the producer, and that may have been made from any of its outputs.
    untraced: list[Value]


def output_uses(
    state: Deployment,
    producer: Stack,
    outputs: Values,
    producers_named: Callable[[str], list[str]],
    *,
    has_readers: bool,
    keep: Callable[[Iterable[str]], list[str]] = list,
) -> OutputUses:
    """Look for each output, as it is now and as the consumer last read it, in the consumer's values.

    `keep` chooses which texts may be compared.
    """
    read = {
        name: held or {} for name, held in state.references.items() if producer.id in producers_named(name)
    }
    references = {each.urn for each in state.resources if each.type == REFERENCE_TYPE and each.id in read}
    texts = {
        name: {text for version in (outputs, *read.values()) for text in keep(texts_of(version.get(name)))}
        for name in outputs
    }
    by_output: dict[str, list[Value]] = {name: [] for name in outputs}
    for value in values_in(state):
        held = keep(searchable(value.value))
        # A program that awaits an output leaves no dependency, and then only an id tells where it came from.
        is_tied = value.resource is None or not references.isdisjoint(value.sources)
        for name, wanted in texts.items():
            if first_found(wanted if is_tied else set(filter(id_words, wanted)), held):
                by_output[name].append(value)
    every_text = frozenset(keep(texts_of([dict(outputs), *read.values()])))
    consumer = ConsumerState(state, Loss(producer), {producer.id: Exports(clear=every_text)}, producers_named)
    return OutputUses(by_output, list(consumer.doubts(has_readers=has_readers)))
