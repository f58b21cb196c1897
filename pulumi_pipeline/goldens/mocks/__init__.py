"""Stands in for Pulumi's engine and for the cloud while a program runs."""
