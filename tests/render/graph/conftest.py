import pytest

from pulumi_pipeline.model.edges import Edge, ListedStep, Listing


@pytest.fixture(scope="session")
def listing():
    """Builds a Listing from step ids, and edges that are an Edge or (producer, consumer)."""

    def build(ids, edges=(), loose_ends=()):
        steps = tuple(
            ListedStep(step, *step.rsplit("/", 1), "project", f"inv {step.replace('/', '.')}.deploy", ())
            for step in ids
        )
        edges = tuple(edge if isinstance(edge, Edge) else Edge(edge[1], edge[0], "source") for edge in edges)
        return Listing(steps=steps, edges=edges, loose_ends=tuple(loose_ends))

    return build
