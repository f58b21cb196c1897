"""The edges between steps, their order, and the selections that follow them."""
