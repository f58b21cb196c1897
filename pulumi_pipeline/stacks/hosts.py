"""Where a stack's language host is."""

import os
import shutil
from pathlib import Path

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.backend import pulumi_home, setting


def host_of(stack: Stack) -> str | None:
    """It looks where Pulumi does: on PATH, beside the CLI, and among the installed plugins."""
    path = setting(stack, "PATH")
    cli = shutil.which("pulumi", path=path)
    beside = [os.path.dirname(os.path.realpath(cli))] if cli else []
    plugins = sorted(map(str, Path(pulumi_home(stack)).glob("plugins/language-*")), reverse=True)
    folders = os.pathsep.join([path, *beside, *plugins])
    return shutil.which(f"pulumi-language-{stack.project.runtime}", path=folders)
