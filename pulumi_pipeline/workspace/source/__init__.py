"""Edges read from files alone, with no interpreter and no guesses."""

from pulumi_pipeline.workspace.source.reader import environment_edges, read_source_edges

__all__ = ["environment_edges", "read_source_edges"]
