"""The graph of steps as a terminal tree, a page, Graphviz and Mermaid."""

from pulumi_pipeline.render.views.graph.diagrams import dot, flowchart, mermaid
from pulumi_pipeline.render.views.graph.terminal import tree
from pulumi_pipeline.render.views.graph.web import page

__all__ = ["dot", "flowchart", "mermaid", "page", "tree"]
