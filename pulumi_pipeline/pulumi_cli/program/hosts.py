"""Finds a stack's language host."""

import os
import shutil
from pathlib import Path

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import natural
from pulumi_pipeline.pulumi_cli.backend import pulumi_home, setting


def find_host(pulumi: str | None, runtime: str, path: str, *more: str) -> str | None:
    """Look for a runtime's language host on `path`, then beside the CLI, then in the `more` folders."""
    beside = [os.path.dirname(os.path.realpath(pulumi))] if pulumi else []
    return shutil.which(f"pulumi-language-{runtime}", path=os.pathsep.join([path, *beside, *more]))


def host_of(stack: Stack) -> str | None:
    """Return the language host that Pulumi would use for the stack, or None, without starting Pulumi.

    Installed plugins are searched last, and newest first.
    """
    path = setting(stack, "PATH")
    plugins = sorted(map(str, Path(pulumi_home(stack)).glob("plugins/language-*")), key=natural, reverse=True)
    return find_host(shutil.which("pulumi", path=path), stack.project.runtime, path, *plugins)
