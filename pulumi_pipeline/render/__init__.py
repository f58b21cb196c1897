"""A report or a graph in, text out."""
