"""Reads a consumer's state for signs that it uses an object: in its resources' inputs, and in its outputs."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from pulumi_pipeline.cutover.loss import Exports, Loss
from pulumi_pipeline.deployed.labels import first_found, searchable, texts_of
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import STACK_TYPE
from pulumi_pipeline.model.values import has_sealed
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE, name_in
from pulumi_pipeline.pulumi_cli.state.digest_sets import id_words
from pulumi_pipeline.pulumi_cli.state.export import Deployment, Resource, properties

_MOST_USES = 10


class Value(NamedTuple):
    """One input of a resource, or with no resource, one output of the stack."""

    resource: Resource | None
    key: str
    value: Any

    @property
    def where(self) -> str:
        if self.resource is None:
            return f"its output `{self.key}`"
        return f"`{self.key}` of {'the old ' * self.resource.delete}{name_in(self.resource.urn)}"

    @property
    def sources(self) -> frozenset[str]:
        """The URNs that Pulumi saw it come from. It records those only for an input."""
        by_key = (self.resource and self.resource.property_dependencies) or {}
        return frozenset(by_key.get(self.key) or ())


def values_in(state: Deployment) -> list[Value]:
    inputs = [
        Value(resource, key, value)
        # Pulumi writes records in the order that they finished.
        for resource in sorted(state.with_unfinished, key=lambda each: name_in(each.urn))
        if resource.type not in (REFERENCE_TYPE, STACK_TYPE)
        for key, value in properties(resource.inputs).items()
    ]
    return [*inputs, *(Value(None, key, value) for key, value in state.outputs.items())]


class ConsumerState:
    """`offered` has, for each producer that may have given it the objects, which outputs stand for them."""

    def __init__(
        self,
        state: Deployment,
        loss: Loss,
        offered: Mapping[str, Exports],
        producers_named: Callable[[str], list[str]],
    ) -> None:
        self._state = state
        self._loss = loss
        self._offered = offered
        # For the URN of each reference, the producers among `offered` that it reads.
        self._reads = {
            each.urn: offered.keys() & producers_named(each.id)
            for each in state.resources
            if each.type == REFERENCE_TYPE
        }

    @cached_property
    def _values(self) -> list[Value]:
        return values_in(self._state)

    def _producers_of(self, value: Value) -> list[str]:
        return sorted({step for urn in value.sources for step in self._reads.get(urn, ())})

    @cached_property
    def _clear(self) -> frozenset[str]:
        return frozenset(text for each in self._offered.values() for text in each.clear)

    @cached_property
    def _suspects(self) -> frozenset[str]:
        exported = (
            text for each in self._offered.values() for texts in each.suspect.values() for text in texts
        )
        return frozenset((*self._loss.unique, *self._loss.common, *exported))

    @cached_property
    def _texts_by_urn(self) -> dict[str, set[str]]:
        """Return what each resource, and each reference to a producer that is above suspicion, could give."""
        found: dict[str, set[str]] = {}
        for each in self._state.resources:
            if each.type != STACK_TYPE and not self._reads.get(each.urn):
                found.setdefault(each.urn, set()).update(texts_of([each.id, properties(each.outputs)]))
        return found

    def named_use(self) -> str | None:
        """Describe the values that have a label of the objects, or an output that stands for them."""
        places = grouped((what, each.where) for each in self._values if (what := self._used_by(each)))
        uses = (f"{what}, in {some(wheres)}" for what, wheres in places.items())
        return f"uses {'; and '.join(islice(uses, _MOST_USES))}" if places else None

    def _used_by(self, value: Value) -> str | None:
        loss, texts, producers = self._loss, searchable(value.value), self._producers_of(value)
        if label := loss.first_found(loss.unique, texts):
            return loss.unique[label]
        texts = [text for text in texts if text not in self._clear]
        for step in producers:
            for output, suspects in self._offered[step].suspect.items():
                if loss.first_found(suspects, texts):
                    return f"{loss.names} through `{output}` of {step}"
        label = loss.first_found(loss.common, texts) if producers else None
        return loss.common[label] if label else None

    def doubts(self, *, has_readers: bool) -> Iterator[Value]:
        """Yield where the program may have made something else of a suspect output, or passed one on."""
        for each in self._values:
            texts = [text for text in texts_of(each.value) if text not in self._clear]
            if self._producers_of(each):
                known = self._clear.union(*(self._texts_by_urn.get(urn, ()) for urn in each.sources))
                is_doubtful = has_sealed(each.value) or not self._is_explained(each.value, known)
            else:
                is_doubtful = not each.resource and has_readers and bool(self._unexplained(each.value))
            if is_doubtful or self._loss.first_found(self._suspects, texts):
                yield each

    def _is_explained(self, value: Any, known: frozenset[str]) -> bool:
        """Tell whether what an input took from a reference can all have come from the known texts.

        Pulumi ties a whole mapping, such as a Kubernetes `spec`, to the reference, with the constants in it.
        Where an object's ids are generated, nothing that is made from them looks like a plain word.
        """
        texts = texts_of(value)
        others = [text for text in texts if not _is_made_of(text, known)]
        suspects = [texts for each in self._offered.values() for texts in each.suspect.values()]
        are_generated = all(texts and all(map(id_words, texts)) for texts in suspects)
        if isinstance(value, dict) and are_generated and len(others) < len(texts):
            return id_words(" ".join(others)) <= id_words(" ".join(known))
        return not others

    def _unexplained(self, output: Any) -> set[str]:
        """Return an output's texts that neither the stack's own resources nor a clear output account for."""
        return set(texts_of(output)).difference(self._clear, *self._texts_by_urn.values())

    def exports(self, *, may_pass_on: bool) -> Exports:
        """Split the consumer's own outputs, for the stacks that read it in turn."""

        def is_suspect(name: str, text: str) -> bool:
            return may_pass_on and bool(
                self._loss.first_found(self._suspects, searchable(text)) or self._unexplained(text)
            )

        return Exports.of(self._state.outputs, is_suspect, sealed_is_suspect=may_pass_on)


def _is_made_of(text: str, known: frozenset[str]) -> bool:
    """Tell whether a text has a known one in it, and no id-like word that the known ones lack."""
    if text in known:
        return True
    return bool(first_found(known, [text])) and id_words(text) <= id_words(" ".join(known))
