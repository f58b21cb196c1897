"""Decides whether a delete may go ahead, must wait for consumers, or is refused."""
