"""The graph as one HTML file that needs nothing else."""

import json
from pathlib import Path
from string import Template
from typing import Any

from pulumi_pipeline.model.edges import Listing
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.render.views.graph.indexed import IndexedGraph


def page(listing: Listing) -> str:
    # Without `<`, no name can close the script element or open a comment in it.
    data = json.dumps(_data(listing), separators=(",", ":")).replace("<", "\\u003c")
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"), script=_asset("map.js") + _asset("page.js"), data=data
    )


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def _data(listing: Listing) -> dict[str, Any]:
    """Steps refer to each other by position, so that no name is ever a key in JavaScript."""
    graph = IndexedGraph(listing)
    loose_ends = grouped(
        (end.consumer, {"kind": end.kind, "name": end.name, "where": end.where}) for end in listing.loose_ends
    )
    steps = []
    for step in graph.ids:
        listed = graph.listed.get(step)
        steps.append(
            {
                "id": step,
                "scope": listed.scope if listed else scope_of(step),
                "stack": listed.stack if listed else stack_of(step),
                "listed": listed is not None,
                "project": listed and listed.project,
                "task": listed and listed.task,
                "why": listed.why if listed else (),
                "level": graph.levels[step],
                "looseEnds": loose_ends[step],
            }
        )
    edges = [
        {
            "from": graph.position[producer],
            "to": graph.position[consumer],
            "cycle": graph.closes_cycle(producer, consumer),
            "reasons": [{"origin": edge.origin, "where": edge.where} for edge in reasons],
        }
        for (producer, consumer), reasons in graph.pairs.items()
    ]
    return {"steps": steps, "edges": edges, "warnings": listing.warnings}
