"""The graph of steps as a terminal tree, a page, Graphviz and Mermaid."""

from pulumi_pipeline.render.graph.diagrams import dot, flowchart, mermaid
from pulumi_pipeline.render.graph.terminal import tree
from pulumi_pipeline.render.graph.web import page

__all__ = ["dot", "flowchart", "mermaid", "page", "tree"]
