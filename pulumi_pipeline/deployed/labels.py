"""Finds the texts by which other resources refer to an object, and looks for them in values."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from msgspec import Struct

from pulumi_pipeline.deployed.identity import input_texts, name_paths, nouns_of
from pulumi_pipeline.model.values import Secret, reveal, text_of, texts_in
from pulumi_pipeline.pulumi_cli.state.digest_sets import from_base64, id_words
from pulumi_pipeline.pulumi_cli.state.export import Resource, properties

# The outputs that are an object's own address. Others, such as `vpcId`, may be another object's.
_ADDRESS = re.compile(
    r"arn|uid|selfLink|(reader)?endpoint|address|dnsName|hostname|domainName|fqdn|url|uri"
    r"|(public|private|cluster)?ip(Address)?",
    re.IGNORECASE,
)
_GENERATED_NAME = re.compile(r"-[0-9a-f]{7,8}$")
# One load balancer may serve many of these, so its address may outlive any one of them.
_SHARES_ADDRESS = re.compile(r"kubernetes:.*:(Ingress|Gateway)$")
# A shorter text would be found inside values that have nothing to do with it.
_SHORTEST_PART = 6


class Labels(Struct, frozen=True):
    """The texts that stand for one object.

    A `unique` one, such as a generated id or an ARN, means that object wherever it turns up. A `common` one,
    such as a name that a person chose, means it only in a value that came from its stack.
    """

    unique: frozenset[str]
    common: frozenset[str]

    @property
    def texts(self) -> frozenset[str]:
        return self.unique | self.common


def labels_of(record: Resource) -> Labels:
    inputs, outputs = properties(record.inputs), properties(record.outputs)
    given, paths = set(texts_of(inputs)), input_texts(inputs)
    names = {paths[path] for path in name_paths(record.type) if path in paths}
    addresses = {
        text
        for key, text in _keyed_texts(outputs)
        if text not in given and (_ADDRESS.fullmatch(key) or (id_words(text) and has_part(text, record.id)))
    }
    secrets = {text for value in outputs.values() if isinstance(value, Secret) for text in texts_of(value)}
    texts = {record.id, *names, *addresses} - {""}
    own_names = names | {paths[noun] for noun in nouns_of(record.type) if noun in paths}
    generated = (texts - given) | set(filter(_GENERATED_NAME.search, texts & own_names))
    shared = texts_of(outputs.get("status")) if _SHARES_ADDRESS.match(record.type) else ()
    unique = set(filter(id_words, generated.difference(shared)))
    return Labels(frozenset(unique), frozenset((texts - unique) | (secrets - given)))


def _keyed_texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _keyed_texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _keyed_texts(item, key)
    elif isinstance(value, str):
        yield key, value


def texts_of(value: Any) -> list[str]:
    """Return each text and number in a value, those in its revealed secrets too."""
    value = reveal(value)
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in texts_of(item)
        ]
    return [text] if (text := text_of(value)) else []


def searchable(value: Any) -> list[str]:
    """Return the texts of a value and its keys, and what any base64 among them decodes to."""
    texts = [*texts_of(value), *(texts_in(list(value)) if isinstance(value, dict) else ())]
    return [*texts, *filter(None, map(from_base64, texts))]


def has_part(text: str, label: str) -> bool:
    """Tell whether the text is the label, or has it between characters that no id would continue with.

    `orders-v2` is another name than `orders`, but nobody extends a generated id to name another object.
    """
    if text == label or not label or label not in text:
        return text == label
    before = "[A-Za-z0-9]" if id_words(label) else r"[\w-]"
    after = "[A-Za-z0-9]" if id_words(re.split(r"[^A-Za-z0-9]", label)[-1]) else r"[\w-]"
    if len(label) < _SHORTEST_PART:
        before = after = "[^/:]"
    return re.search(rf"(?<!{before}){re.escape(label)}(?!{after})", text) is not None


def first_found(labels: Collection[str], texts: Iterable[str], longer: Collection[str] = ()) -> str | None:
    """Return a label that one of the texts has as a part, other than within one of the `longer` labels."""
    for each in longer:
        texts = [text.replace(each, " ") if has_part(text, each) else text for text in texts]
    return next((label for text in texts for label in labels if has_part(text, label)), None)
