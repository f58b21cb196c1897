"""What Pulumi's update history says, and the digests that each `up` adds to it."""

import re
from datetime import datetime

from msgspec import Struct

_STAMP = re.compile(r"\[pulumi-pipeline/1 program:([0-9a-f]+) config:([0-9a-f]+)( targeted)?\]")


class Digests(Struct, frozen=True):
    """A step's program, and its own stack file."""

    program: str
    config: str

    def stamp(self, *, targeted: bool) -> str:
        """The text for an update's message. Backends keep it for good, so this format stays readable."""
        return f"[pulumi-pipeline/1 program:{self.program} config:{self.config}{' targeted' * targeted}]"


class Update(Struct, frozen=True, kw_only=True):
    kind: str
    result: str
    time: datetime
    commit: str = ""
    branch: str = ""
    author: str = ""
    dirty: bool = False
    targeted: bool = False
    # None for an update made with bare Pulumi.
    digests: Digests | None = None

    @property
    def succeeded(self) -> bool:
        return self.result == "succeeded"


def read_stamp(message: str) -> tuple[Digests | None, bool]:
    """The digests in a message, and whether the update was targeted. Ours is the last stamp in it."""
    found = _STAMP.findall(message)
    return (Digests(found[-1][0], found[-1][1]), bool(found[-1][2])) if found else (None, False)
