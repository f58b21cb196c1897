"""What Pulumi's update history says, and the marks that we add to the message of each update."""

import re
from collections.abc import Sequence
from datetime import datetime

import msgspec
from msgspec import Struct

from pulumi_pipeline.model.wording import some

_STAMP = re.compile(
    r"\[pulumi-pipeline/1 program:([0-9a-f]+) config:([0-9a-f]+)(?: commit:([0-9a-f]+))?( targeted)?\]"
)
_DEPLOYER = re.compile(r"\[pulumi-pipeline/1 by:([^\[\]]+)\] \[pulumi-pipeline/1 program:[^\[]*$")
# Pulumi records the first phase of a cutover as failed, since it is kept from deleting.
_CUTOVER = re.compile(r"\[pulumi-pipeline/1 cutover, to delete: ([^\[\]]+)\]")
_PASS = re.compile(r"\[pulumi-pipeline-pass/1 (\{[^\[\]]*\})\]")
_RUN = re.compile(r"\[pulumi-pipeline-run/1 (\{[^\[\]]*\})\]")

# Pulumi has recorded the update as a success by the time that `settled` refuses it, and its history can't
# be edited. So a refresh of nothing follows, with this in its message.
UNSETTLED_MARK = "[pulumi-pipeline/1 unsettled]"
# Likewise where the run stopped before that gate, or the `on_outputs` hook, had ended.
CUT_SHORT_MARK = "[pulumi-pipeline/1 cut-short]"
# Likewise where a gate that is asked after the update was waived. The run's mark names the gate.
WAIVED_MARK = "[pulumi-pipeline/1 waived]"
# Likewise where a cutover's first phase really failed, since Pulumi records each one as failed.
FAILED_MARK = "[pulumi-pipeline/1 failed]"
# Likewise where a failed create may have made its object. One such mark starts with this for each resource.
LOST_CREATE_MARK = "[pulumi-pipeline/1 lost-create:"
# Likewise where all that follows an update has passed. Every version of that record starts with this.
PASS_MARK = "[pulumi-pipeline-pass/"
# In a destroy of the whole stack that names every resource with `--target`, so that it deletes no other.
WHOLE_MARK = "[pulumi-pipeline/1 whole]"


class Digests(Struct, frozen=True):
    """The digests of a step's program and of its own stack file."""

    program: str
    config: str

    def stamp(self, commit: str | None, *, targeted: bool) -> str:
        """Return the text for an update's message. Backends keep it for good, so its format must not change.

        `commit` has exactly these files. Pulumi's own record won't do: it calls a tree dirty for any file at
        all, such as a report, and in a linked worktree it may name no commit.
        """
        more = (f" commit:{commit}" if commit else "") + (" targeted" if targeted else "")
        return f"[pulumi-pipeline/1 program:{self.program} config:{self.config}{more}]"


class RunMark(Struct, frozen=True, omit_defaults=True):
    """Says which run made an update. It is stored in the update's message, so only add fields."""

    id: str
    action: str
    by: str = ""
    # Each gate that was waived for this stack, with the text of `--why`.
    waived: dict[str, str] = {}
    # Where its plan was reviewed, and who approved it. Spaces part the names, since `stamp` takes no list.
    pull_requests: str = ""
    approvers: str = ""
    # The stacks that this update's deletes waited for, one on each line.
    awaited: str = ""
    # What must follow this update and then be recorded as a `Pass`: `verify`, `bake` or `on_outputs`.
    follows: str = ""
    # For a stack with a check or a bake: "new", or "same" if its plan only finished the version before.
    version: str = ""
    # The producers that it has stopped reading since it was last proven, one on each line.
    left: str = ""
    # What Pulumi doesn't count: the old copies that the run restored, and those of earlier runs to delete.
    restored: int = 0
    old_copies: int = 0
    # For a refresh: the state had been written by an update that never ended, and that left no history.
    hides_write: bool = False

    def stamp(self) -> str:
        """Return the text for an update's message.

        Brackets in the JSON are escaped, so that no name or reason can pass for one of the other marks.
        """
        text = msgspec.json.encode(self).decode().replace("[", "\\u005b").replace("]", "\\u005d")
        return f"[pulumi-pipeline-run/1 {text}]"


class Pass(Struct, frozen=True, omit_defaults=True):
    """Says that all that follows an update has passed. A later message stores it, so only add fields."""

    # When the update ended, and when the check began.
    update: datetime
    at: datetime
    # The stack's `verify` command passed, or was waived.
    verified: bool = False
    # Digests of the changes that a preview still showed after the update, with spaces between them.
    perpetual: str = ""

    def stamp(self) -> str:
        return f"{PASS_MARK}1 {msgspec.json.encode(self).decode()}]"


class Update(Struct, frozen=True, kw_only=True):
    kind: str
    result: str
    time: datetime
    commit: str = ""
    branch: str = ""
    # Such as `github.com/acme/apps`. Pulumi takes it from the remote called origin.
    repository: str = ""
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
    # None for an update made with bare Pulumi, or by a release that wrote no such mark.
    run: RunMark | None = None
    # By operation, how many resources Pulumi counted as changed.
    counts: dict[str, int] = {}
    # The operation whose count includes the stack's own record, as in a first update or a destroy.
    own_record: str = ""
    # It is a refresh of nothing, which only records something about the update before it.
    is_annotation: bool = False
    # The newest pass that is on record for it, and how many there are.
    passed: Pass | None = None
    times_passed: int = 0

    @property
    def unchecked(self) -> bool:
        """Whether a check or a hook had to follow it, and no pass is on record."""
        return self.kind == "update" and bool(self.run and self.run.follows) and self.passed is None

    @property
    def succeeded(self) -> bool:
        return self.result == "succeeded" and not (self.unsettled or self.cut_short)

    @property
    def is_mid_cutover(self) -> bool:
        return bool(self.cutover) and self.result == "failed"


def read_stamp(message: str) -> tuple[Digests | None, str, bool]:
    """Return a message's digests, their commit, and whether the update was targeted.

    Only the last stamp counts, because the commit's subject before it may quote another.
    """
    for program, config, commit, targeted in _STAMP.findall(message)[-1:]:
        return Digests(program, config), commit, bool(targeted)
    return None, "", False


def read_run(message: str) -> RunMark | None:
    """Return the message's last run mark. One that can't be read counts as none."""
    for text in _RUN.findall(message)[-1:]:
        try:
            return msgspec.json.decode(text, type=RunMark)
        except (msgspec.MsgspecError, UnicodeError):
            break
    return None


def read_pass(message: str) -> Pass | None:
    """Return the message's pass. One that can't be read, or is of a later version, is no pass."""
    for text in _PASS.findall(message)[-1:]:
        try:
            found = msgspec.json.decode(text, type=Pass)
        except (msgspec.MsgspecError, UnicodeError):
            break
        return found if found.at.tzinfo and found.update.tzinfo else None
    return None


def deployer_stamp(name: str) -> str:
    """Return the mark that names the deployer. Readers expect it just before the digests' stamp."""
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
