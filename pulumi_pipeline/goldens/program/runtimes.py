"""The command that runs a program, for each runtime. The common ones need no Pulumi CLI."""

import json
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import pulumi_home, setting
from pulumi_pipeline.pulumi_cli.program.hosts import host_of

_HERE = Path(__file__).parent
_NODE_FLAGS = ("monitor", "engine", "organization", "project", "stack", "root-directory")


def why_not_runnable(stack: Stack) -> str | None:
    if stack.project.problem:
        raise stack.project.problem
    runtime = stack.project.runtime
    tool = {"nodejs": "node", "go": "go"}.get(runtime)
    if runtime == "python" or (shutil.which(tool, path=setting(stack, "PATH")) if tool else host_of(stack)):
        return None
    needed = tool or f"pulumi-language-{runtime}"
    return f"{stack.id} has the runtime {runtime or '(none)'}, and {needed} is not on PATH."


def command(stack: Stack, entry: str, options: dict[str, Any], env: dict[str, str], reach: str) -> list[str]:
    """Return the command that runs a program, and add the runtime's own variables to `env`.

    `reach` lists the ports that the program may connect to, or is "any".
    """
    project = stack.project
    if project.runtime == "python":
        own = project.virtualenv and shutil.which(project.virtualenv / "bin/python")
        return [str(own or sys.executable), str(_HERE / "run_python.py"), reach, entry]
    if project.runtime == "nodejs":
        env["PULUMI_NODEJS_TYPESCRIPT"] = json.dumps(options.get("typescript", True))
        if options.get("tsconfig"):
            env["PULUMI_NODEJS_TSCONFIG_PATH"] = str(options["tsconfig"])
        flags = [f"--{flag}={env['PULUMI_' + flag.upper().replace('-', '_')]}" for flag in _NODE_FLAGS]
        node = ["node", *shlex.split(str(options.get("nodeargs") or ""))]
        return [*node, str(_HERE / "run_nodejs.cjs"), reach, *flags, entry]
    if project.runtime == "go":
        if binary := str(options.get("binary") or ""):
            return [shutil.which(binary, path=project.main or project.directory) or binary]
        # The language host's flags, so that a deploy and a test share Go's build cache.
        return ["go", "run", "-trimpath", "-ldflags=-w -s", "."]
    driver = [sys.executable, "-P", "-m", "pulumi_pipeline.pulumi_cli.program.language_host"]
    return [*driver, str(host_of(stack)), entry, json.dumps(options), pulumi_home(stack)]
