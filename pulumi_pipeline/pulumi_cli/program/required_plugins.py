"""Keeps, for one run, what each project's language host says of the plugins that its program needs.

Pulumi asks in every operation. To answer, the host runs `pip list` or `go list`, or walks node_modules.
"""

import threading
from collections.abc import Callable

from pulumi_pipeline.model.layout import Stack

# These hosts keep nothing of the question for `Run`. .NET's builds the program to answer it.
RUNTIMES = ("python", "nodejs", "go")
METHODS = ("GetRequiredPlugins", "GetRequiredPackages")


class RequiredPlugins:
    def __init__(self) -> None:
        self._answers: dict[object, dict[tuple[str, bytes], bytes]] = {}
        self._one_asker: dict[object, threading.Lock] = {}

    def answer(self, stack: Stack, method: str, sent: bytes, ask_host: Callable[[bytes], bytes]) -> bytes:
        """Return the host's answer, asking it only once for each project and environment.

        Other stacks wait for the first one's answer. An error is not kept.
        """
        with self._one_asker.setdefault(_asked_in(stack), threading.Lock()):
            answers = self._answers.setdefault(_asked_in(stack), {})
            if (method, sent) in answers:
                return answers[method, sent]
            answer = ask_host(sent)
            # Go's host answers with no plugins when `go list` fails.
            if answer or stack.project.runtime != "go":
                answers[method, sent] = answer
            return answer

    def forget(self, stack: Stack) -> None:
        """Drop the answers for this stack. Whatever made its plan stale may have installed something."""
        self._answers.pop(_asked_in(stack), None)


def _asked_in(stack: Stack) -> object:
    return stack.project.directory, frozenset(stack.env.items())
