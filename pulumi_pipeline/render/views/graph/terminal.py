"""The graph as a tree of text: each step under the steps that it needs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pulumi_pipeline.model.edges import Listing, LooseEnd
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.render.lines import wrap
from pulumi_pipeline.render.views.graph.indexed import IndexedGraph

_WIDTH = 80
# A longer chain starts again at the margin, which leaves room for names.
_MAX_DEPTH = 8


def tree(listing: Listing) -> list[str]:
    graph = IndexedGraph(listing)
    if not graph.ids:
        return ["No steps."]
    return [*_branches(graph, listing.loose_ends), *_loose_ends(listing.loose_ends)]


def _branches(graph: IndexedGraph, loose_ends: Sequence[LooseEnd]) -> Iterator[str]:
    counts: Counter[tuple[str, str]] = Counter((end.consumer, end.kind) for end in loose_ends)
    drawn: set[str] = set()
    # Level 0 has the steps that need nothing, and one step of each cycle that nothing leads into.
    roots = [step for step in reversed(graph.ids) if graph.levels[step] == 0]
    while roots:
        waiting: list[tuple[str | None, str, str, str]] = [(None, roots.pop(), "", "")]
        while waiting:
            producer, step, lead, indent = waiting.pop()
            notes = graph.origins(producer, step) if producer else []
            consumers = graph.consumers[step]
            if producer and graph.closes_cycle(producer, step):
                notes.append("cycle")
                consumers = []
            elif producer and step in drawn:
                notes += ["see below" if step in roots else "see above"] if consumers else []
                consumers = []
            elif step in drawn:
                notes.append("continued")
            else:
                drawn.add(step)
                notes += (
                    [] if step in graph.listed else ["outside" if step in graph.outside else "not selected"]
                )
                kinds = (kind for kind in ("external", "unresolved") if counts[step, kind])
                notes += (f"{counts[step, kind]} {kind}" for kind in kinds)
                if consumers and len(indent) >= _MAX_DEPTH * 3:
                    notes.append("continued below")
                    roots.append(step)
                    consumers = []
            yield from _noted(lead + step, notes, indent + ("│  " if consumers else "   "))
            for index, consumer in enumerate(reversed(consumers)):
                fork, trunk = ("├─ ", "│  ") if index else ("└─ ", "   ")
                waiting.append((step, consumer, indent + fork, indent + trunk))


def _noted(line: str, notes: list[str], indent: str) -> list[str]:
    if not notes:
        return [line]
    text = f"({', '.join(notes)})"
    return [f"{line}  {text}"] if len(line) + 2 + len(text) <= _WIDTH else [line, *wrap(text, _WIDTH, indent)]


def _loose_ends(loose_ends: Sequence[LooseEnd]) -> Iterator[str]:
    """Grouped, since every stack of a project has the same places."""
    for kind, title in (
        ("external", "External: names that are no step's, or that several steps share"),
        ("unresolved", "Unresolved: places where only running the program would give the name"),
    ):
        consumers = grouped(((end.name, end.where), end.consumer) for end in loose_ends if end.kind == kind)
        lines: dict[tuple[str, str, tuple[str, ...]], list[int]] = defaultdict(list)
        for (name, where), steps in consumers.items():
            file, _, line = where.rpartition(":")
            numbers = [int(line)] if file and line.isdecimal() else []
            lines[name, file if numbers else where, tuple(sorted(set(steps)))] += numbers
        if lines:
            yield from ("", title)
        for (name, file, readers), numbers in sorted(lines.items()):
            where = f"{file}:{', '.join(map(str, sorted(numbers)))}" if numbers else file
            yield from wrap(" at ".join(filter(None, (name, where))), _WIDTH, "  ", "      ")
            yield from wrap(f"in {', '.join(readers)}", _WIDTH, "    ", "       ")
