"""Recognises a program that failed because its dependencies or plugins aren't installed."""

import re

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import command

_SIGNS = re.compile(
    "|".join(
        [
            r"the Pulumi SDK has not been installed",
            # Node.js and TypeScript. A relative path is the program's own file.
            r"Cannot find (module|package) '[^./]",
            r"\bModuleNotFoundError: No module named",
            r"The 'virtualenv' option in Pulumi\.yaml is set to",
            r"/bin/python\d?: no such file or directory",
            r"missing go\.sum entry|updates to go\.mod needed",
            r"no resource plugin 'pulumi-resource-",
        ]
    )
)


def is_not_installed(message: str) -> bool:
    return _SIGNS.search(message) is not None


def with_install_advice(stack: Stack, error: PipelineError) -> PipelineError:
    if type(error) is not StepFailed or error.hint or not is_not_installed(error.message):
        return error
    advice = f"A dependency of {stack.scope} seems to be missing. Run: {command('install', [stack.id])}"
    return StepFailed(error.message, advice)
