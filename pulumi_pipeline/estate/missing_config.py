"""Tells a stack that needs no file from one whose file is only missing here, as a git-ignored one is."""

from pulumi_pipeline.estate.documents import read_document
from pulumi_pipeline.estate.estate import Estate
from pulumi_pipeline.estate.source.files import mapping
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.backend import is_cloud
from pulumi_pipeline.stacks.config_file import service_keeps_config
from pulumi_pipeline.stacks.inventory import Inventory


def missing_config(estate: Estate, inventory: Inventory, stack: Stack) -> list[str]:
    """The config keys that its last update had, and that nothing would give it now."""
    changes = inventory.history(stack).changes() if stack.is_without_file else iter(())
    last = next(changes, None)
    # A destroy that was targeted, or failed, leaves resources that the config still describes.
    if last and last.kind == "destroy" and inventory.summary(stack).resources:
        last = next((each for each in changes if each.kind == "update"), None)
    if last is None or last.kind == "destroy" or not last.config_keys:
        return []
    project = mapping(read_document(stack.project.file, estate.relative(stack.project.file)).value)
    given = {key if ":" in key else f"{stack.project.name}:{key}" for key in mapping(project, "config")}
    missing = sorted(set(last.config_keys) - given)
    return [] if missing and is_cloud(stack) and service_keeps_config(stack) else missing
