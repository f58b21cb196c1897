"""Offers the verbs as Invoke tasks."""
