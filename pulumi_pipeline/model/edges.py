"""Edges between steps, and the view of them that `list` and `graph` show."""

from typing import Literal

from msgspec import Struct

# Declared: "config" and "python". Found: "plan", "state", "source" and "environment" (an ESC block).
Origin = Literal["config", "python", "plan", "state", "source", "environment"]


class Edge(Struct, frozen=True, order=True):
    """A consumer needs a producer. `where` is a `path:line`, when the edge was read from a file."""

    consumer: str
    producer: str
    origin: Origin
    where: str = ""

    @property
    def declared(self) -> bool:
        return self.origin in ("config", "python")


class LooseEnd(Struct, frozen=True, order=True):
    """A reference that leads to no step.

    An "external" one has a `name` that is no step's, or that several share. An "unresolved" one has a
    name that can't be known without running the program.
    """

    consumer: str
    kind: Literal["external", "unresolved"]
    name: str = ""
    where: str = ""


class ListedStep(Struct, frozen=True):
    id: str
    scope: str
    stack: str
    project: str | None
    task: str
    needs: tuple[str, ...]
    why: tuple[str, ...] = ()
    # It may make references that `needs` lacks, since they can't be read from its source.
    may_need_more: bool = False


class Listing(Struct, frozen=True, kw_only=True):
    """Steps in the order that a run would take them. An edge's producer need not be among `steps`."""

    schema: int = 1
    steps: tuple[ListedStep, ...]
    edges: tuple[Edge, ...] = ()
    loose_ends: tuple[LooseEnd, ...] = ()
    warnings: tuple[str, ...] = ()
    # Only from `graph --deployed`: the edges by which stacks that are no steps read these, or each other.
    outside: tuple[Edge, ...] = ()
