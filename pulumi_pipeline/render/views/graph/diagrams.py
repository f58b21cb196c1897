"""The graph in the languages of Graphviz and Mermaid. Arrows run from producer to consumer."""

import re
from collections.abc import Iterable, Mapping

from pulumi_pipeline.model.edges import Listing
from pulumi_pipeline.render.views.graph.indexed import IndexedGraph

# Quotes don't stop Mermaid from reading Markdown, HTML, icons, formulas, links or a `direction TB`.
_MERMAID_SYNTAX = re.compile(r"[^\w ./,()-]|_|(?<=direction) |(?<=www)\.|^[ -]|(?<=\d)[.)](?= |$)")


def dot(listing: Listing) -> str:
    graph = IndexedGraph(listing)
    lines = ["rankdir=LR", 'node [shape=box, style=rounded, fontname="Helvetica"]']
    lines.append('edge [color=gray40, fontname="Helvetica", fontsize=9]')
    for step in graph.ids:
        style = "" if step in graph.listed else ', style="rounded,dashed"'
        lines.append(f"{_quoted(step)} [label={_dot_label(step)}{style}]")
    for pair in graph.pairs:
        label = _dot_label(", ".join(graph.origins(*pair)))
        lines.append(f"{_quoted(pair[0])} -> {_quoted(pair[1])} [label={label}]")
    externals = _externals(listing)
    for name in dict.fromkeys(name for name, _ in externals):
        lines.append(f"{_quoted(name)} [label={_dot_label(name)}, style=dotted]")
    lines += [f"{_quoted(name)} -> {_quoted(consumer)} [style=dotted]" for name, consumer in externals]
    return "digraph steps {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def mermaid(listing: Listing) -> str:
    graph = IndexedGraph(listing)
    labels = {step: step if step in graph.listed else f"{step} (not selected)" for step in graph.ids}
    return flowchart(labels, [*graph.pairs, *_externals(listing)])


def flowchart(labels: Mapping[str, str], edges: Iterable[tuple[str, str]]) -> str:
    """`labels` maps each node's id to its text, and an edge is (producer, consumer).

    An id can be any text. One that only an edge names is its own label.
    """
    pairs = list(dict.fromkeys(edges))
    ids = dict.fromkeys([*labels, *(end for pair in pairs for end in pair)])
    nodes = {step: f"n{index}" for index, step in enumerate(ids)}
    lines = [f'{node}["{_mermaid_label(labels.get(step, step))}"]' for step, node in nodes.items()]
    lines += [f"{nodes[producer]} --> {nodes[consumer]}" for producer, consumer in pairs]
    return "flowchart LR\n" + "".join(f"  {line}\n" for line in lines)


def _externals(listing: Listing) -> list[tuple[str, str]]:
    return sorted(
        {(f"{end.name} (external)", end.consumer) for end in listing.loose_ends if end.kind == "external"}
    )


def _visible(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def _quoted(text: str) -> str:
    return '"' + _visible(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def _dot_label(text: str) -> str:
    # Graphviz reads HTML's entities even in a plain label.
    return _quoted(text.replace("&", "&amp;"))


def _mermaid_label(text: str) -> str:
    return _MERMAID_SYNTAX.sub(lambda found: f"#{ord(found[0])};", _visible(text) or " ")
