"""What Pulumi's update history says, and the digests that each `up` adds to it."""

import re
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from pulumi_pipeline.model.wording import some

_STAMP = re.compile(
    r"\[pulumi-pipeline/1 program:([0-9a-f]+) config:([0-9a-f]+)(?: commit:([0-9a-f]+))?( targeted)?\]"
)
_DEPLOYER = re.compile(r"\[pulumi-pipeline/1 by:([^\[\]]+)\] \[pulumi-pipeline/1 program:[^\[]*$")
# Pulumi records the first phase of a cutover as failed, since it is kept from deleting.
_CUTOVER = re.compile(r"\[pulumi-pipeline/1 cutover, to delete: ([^\[\]]+)\]")

# Pulumi has recorded the update as a success by the time that `settled` refuses it, and its history can't
# be edited. So a refresh of nothing follows, with this in its message.
UNSETTLED_MARK = "[pulumi-pipeline/1 unsettled]"
# Likewise where the run stopped before that gate, or the `on_outputs` hook, had ended.
CUT_SHORT_MARK = "[pulumi-pipeline/1 cut-short]"


class Digests(Struct, frozen=True):
    """A step's program, and its own stack file."""

    program: str
    config: str

    def stamp(self, commit: str | None, *, targeted: bool) -> str:
        """The text for an update's message. Backends keep it for good, so this format stays readable.

        `commit` has exactly these files. Pulumi's own record calls a tree dirty for any file at all, such as
        a report, and in a linked worktree it may name no commit.
        """
        more = (f" commit:{commit}" if commit else "") + (" targeted" if targeted else "")
        return f"[pulumi-pipeline/1 program:{self.program} config:{self.config}{more}]"


class Update(Struct, frozen=True, kw_only=True):
    kind: str
    result: str
    time: datetime
    commit: str = ""
    branch: str = ""
    # Of the commit. Pulumi doesn't record who ran it, so `deployer` is known only for our own updates.
    author: str = ""
    deployer: str = ""
    has_changes: bool = False
    dirty: bool = False
    targeted: bool = False
    # None for an update made with bare Pulumi.
    digests: Digests | None = None
    # The ESC environments that gave it config.
    environments: tuple[str, ...] = ()
    config_keys: tuple[str, ...] = ()
    # The `settled` gate refused it.
    unsettled: bool = False
    cut_short: bool = False
    # For a phase of a cutover: what the second one deletes.
    cutover: str = ""
    message: str = ""

    @property
    def succeeded(self) -> bool:
        return self.result == "succeeded" and not (self.unsettled or self.cut_short)

    @property
    def is_mid_cutover(self) -> bool:
        return bool(self.cutover) and self.result == "failed"


def read_stamp(message: str) -> tuple[Digests | None, str, bool]:
    """A message's digests, their commit, and whether the update was targeted. Ours is its last stamp."""
    for program, config, commit, targeted in _STAMP.findall(message)[-1:]:
        return Digests(program, config), commit, bool(targeted)
    return None, "", False


def deployer_stamp(name: str) -> str:
    """It goes just before the digests' stamp, which releases that don't know it still read."""
    plain = _plain(name)[:100]
    return f"[pulumi-pipeline/1 by:{plain}]" if plain else ""


def read_deployer(message: str) -> str:
    found = _DEPLOYER.search(message)
    return found[1] if found else ""


def cutover_stamp(waiting: Sequence[str]) -> str:
    names = some(_plain(name)[:80] for name in waiting)
    return f"[pulumi-pipeline/1 cutover, to delete: {names}]" if names else ""


def read_cutover(message: str) -> str:
    return next(reversed(_CUTOVER.findall(message)), "")


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[\[\]]", " ", text).split())
