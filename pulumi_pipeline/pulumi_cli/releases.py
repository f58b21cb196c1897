"""Tells whether the installed Pulumi is new enough for a feature."""

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.cli import find_pulumi, version_of


def is_at_least(stack: Stack, release: tuple[int, int]) -> bool:
    return tuple(map(int, version_of(find_pulumi(stack)).split("."))) >= release
