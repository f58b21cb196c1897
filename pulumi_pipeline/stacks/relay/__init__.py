"""Stands between a program and Pulumi's resource monitor, for the length of one preview."""
