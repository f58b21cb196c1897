"""Keeps, for one run, what each project's language host says of the plugins that its program needs.

Pulumi asks in every operation. To answer, the host runs `pip list` or `go list`, or walks node_modules.
"""

import threading
from collections.abc import Callable
from pathlib import Path

from pulumi_pipeline.model.layout import Stack

# These hosts keep nothing of the question for `Run`. .NET's builds the program to answer it.
RUNTIMES = ("python", "nodejs", "go")
METHODS = ("GetRequiredPlugins", "GetRequiredPackages")


class RequiredPlugins:
    def __init__(self) -> None:
        self._answers: dict[Path, dict[object, bytes]] = {}
        self._one_asker: dict[Path, threading.Lock] = {}

    def answer(self, stack: Stack, method: str, sent: bytes, ask_host: Callable[[bytes], bytes]) -> bytes:
        """The project's other stacks wait for the first one's answer. An error is not kept."""
        folder, key = stack.project.directory, (method, sent, frozenset(stack.env.items()))
        with self._one_asker.setdefault(folder, threading.Lock()):
            answers = self._answers.setdefault(folder, {})
            if key not in answers:
                answers[key] = ask_host(sent)
            return answers[key]

    def are_known(self, stack: Stack) -> bool:
        return bool(self._answers.get(stack.project.directory))

    def forget(self, stack: Stack) -> None:
        """Whatever made its plan stale may have installed something."""
        self._answers.pop(stack.project.directory, None)
