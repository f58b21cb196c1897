"""Keeps secrets and this machine's paths out of goldens and failures."""

import re
from pathlib import Path
from typing import Any

from pulumi_pipeline.goldens.mocks.aws.identity import ACCOUNT
from pulumi_pipeline.model.redaction import SECRET, printable, spellings_of
from pulumi_pipeline.model.values import (
    RESOURCE_SIGNATURE,
    SHOWN_UNKNOWN,
    SIGNATURE,
    UNKNOWN,
    Secret,
    secret_leaves,
)

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_LIBRARY_FOLDER = re.compile(r'(?<=File ")[^"\n]*/(?:site-packages|dist-packages|python3\.\d+)/')


class Mask:
    """Hides one run's secrets, also where the program copied their text into a plain value.

    It keeps its own list: with one for the process, a golden would depend on which tests ran before.
    """

    def __init__(self, seen: Any, root: Path) -> None:
        texts = {str(leaf) for leaf in secret_leaves(seen)} - {SECRET}
        spellings = {spelling for text in texts for spelling in spellings_of(text)}
        self._secrets = sorted(spellings, key=lambda spelling: (-len(spelling), spelling))
        self._root = re.compile(rf"(?<![\w.-]){re.escape(str(root))}(?![\w.-])")

    def secrets_in(self, value: Any) -> list[Secret]:
        """List the known secrets whose text is in the value, so that its receiver can hide them too."""
        texts = [str(leaf) for leaf in secret_leaves(Secret(value))]
        return [Secret(secret) for secret in self._secrets if any(secret in text for text in texts)]

    def failure(self, text: str) -> str:
        """Mask a program's output or an error, and shorten the paths in its traceback."""
        text = _LIBRARY_FOLDER.sub("", self._without_secrets(_COLOUR.sub("", text)))
        return printable(self._root.sub("[root]", text).replace('File "[root]/', 'File "'))

    def value(self, value: Any) -> Any:
        """Return the value as a golden holds it: the same on every machine, and clean for the leak canary."""
        if isinstance(value, Secret):
            return SECRET
        if isinstance(value, dict):
            if value.get(SIGNATURE) == RESOURCE_SIGNATURE:
                return value["urn"]
            return {self.value(key): self.value(value[key]) for key in sorted(value) if key != SIGNATURE}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if value == UNKNOWN:
            return SHOWN_UNKNOWN
        if isinstance(value, str):
            return self._root.sub("[root]", self._without_secrets(value)).replace(ACCOUNT, "[account]")
        return value

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, SECRET)
        return text
