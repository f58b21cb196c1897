"""Builds an environment in which a plain `pulumi` command acts on one stack, whichever is selected."""

import hashlib
import json
import os
from pathlib import Path

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import pulumi_home, setting
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.program.interpreter import program_environment

_SELECTIONS = "workspaces"


def selecting(stack: Stack, home: Path) -> dict[str, str]:
    """Return environment variables that select the stack, and leave the user's own selection alone.

    `home` becomes a Pulumi home that links to all of the user's but the selections. PULUMI_STACK alone won't
    do: it needs Pulumi 3.154, and `stack init` would still change the selection.
    """
    real, name = Path(pulumi_home(stack)).absolute(), full_name(stack)
    # So that a plugin which the command downloads is kept.
    (real / "plugins").mkdir(parents=True, exist_ok=True)
    (home / _SELECTIONS).mkdir(parents=True)
    for entry in real.iterdir():
        if entry.name != _SELECTIONS:
            (home / entry.name).symlink_to(entry)
    digest = hashlib.sha1(os.fsencode(stack.project.file), usedforsecurity=False).hexdigest()
    selection = home / _SELECTIONS / f"{stack.project.name}-{digest}-workspace.json"
    selection.write_text(json.dumps({"stack": name}))
    return program_environment(stack) | {
        "PULUMI_STACK": name,
        "PULUMI_HOME": str(home),
        "PULUMI_CREDENTIALS_PATH": setting(stack, "PULUMI_CREDENTIALS_PATH") or str(real),
        # Pulumi knows a project by the path that this gives it.
        "PWD": str(stack.project.directory),
    }
