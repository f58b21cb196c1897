"""Checks that the machine has the Pulumi CLI, and what each project's language needs."""

import os
import shutil
from collections.abc import Iterator

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import setting
from pulumi_pipeline.pulumi_cli.cli import find_pulumi, version_of
from pulumi_pipeline.pulumi_cli.program.hosts import host_of
from pulumi_pipeline.views.doctor.findings import Check, Finding, conclude
from pulumi_pipeline.views.doctor.survey import Survey

_INSTALL = "curl -fsSL https://get.pulumi.com | sh"
# Python is left out: a project may name its own environment, and ours is the fallback.
_TOOLCHAINS = {"nodejs": "node", "bun": "bun", "go": "go", "dotnet": "dotnet", "java": "java"}


def check_cli(survey: Survey) -> Check:
    # `settings` may give a stack a PATH of its own.
    one_for_each_path = {stack.env.get("PATH"): stack for stack in survey.stacks}
    found, findings = set(), set()
    for stack in one_for_each_path.values() or [None]:
        pulumi = attempt(lambda: find_pulumi(stack))  # noqa: B023
        if isinstance(pulumi, PipelineError):
            findings.add(Finding("problem", (), pulumi.message, "Install it, and put it on PATH:", _INSTALL))
        else:
            found.add(f"{pulumi} is version {version_of(pulumi)}.")
    return conclude("cli", sorted(findings, key=str), " ".join(sorted(found)))


def check_language_hosts(survey: Survey) -> Check:
    alike = grouped(((each.project.runtime, frozenset(each.env.items())), each) for each in survey.stacks)
    findings = [finding for stacks in alike.values() for finding in _missing_for(stacks)]
    runtimes = sorted({runtime for runtime, _ in alike})
    return conclude(
        "language-hosts", findings, f"Found {some(runtimes)}." if runtimes and not findings else ""
    )


def _missing_for(stacks: list[Stack]) -> Iterator[Finding]:
    stack, steps = stacks[0], tuple(stack.id for stack in stacks)
    runtime, path = stack.project.runtime, setting(stack, "PATH")
    scopes = some(dict.fromkeys(stack.scope for stack in stacks))
    if not runtime:
        message = f"The project file of {scopes} names no runtime."
        yield Finding("problem", steps, message, "Add one, such as `runtime: python`.")
        return
    pulumi = attempt(lambda: find_pulumi(stack))
    if isinstance(pulumi, PipelineError):
        yield Finding("unchecked", steps, f"The {runtime} host comes with the CLI, which can't be used.")
    elif not host_of(stack):
        message = f"pulumi-language-{runtime}, which runs {scopes}, is not on PATH or beside {pulumi}."
        yield Finding("problem", steps, message, "Pulumi's own release holds its languages' hosts:", _INSTALL)
    tool = setting(stack, "PULUMI_PYTHON_CMD") if runtime == "python" else _TOOLCHAINS.get(runtime)
    # A relative path is from each project's folder.
    if tool and (os.path.isabs(tool) or os.sep not in tool) and not shutil.which(tool, path=path):
        fix = "Correct PULUMI_PYTHON_CMD." if runtime == "python" else f"Install {tool}, and put it on PATH."
        yield Finding("problem", steps, f"{tool}, which runs {scopes}, is not to be found.", fix)
