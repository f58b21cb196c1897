"""`rollback`: don't undo an update that this checkout has never seen."""

from collections.abc import Iterator

from msgspec import Struct

from pulumi_pipeline.gates.verdicts import Objection, cannot_check, warning
from pulumi_pipeline.model.history import Update


class Unseen(Struct, frozen=True):
    """A last update whose change wasn't found in HEAD's history."""

    update: Update
    descends_from_head: bool = False
    on_default_branch: bool = False
    # Why the history may hold it all the same, and what to do about it.
    doubt: str | None = None


def objections(step: str, unseen: Unseen | None, protected: bool) -> Iterator[Objection]:
    if unseen is None:
        return
    update = unseen.update
    where = f"{update.commit[:8] or 'no commit'}{f' on {update.branch}' if update.branch else ''}"
    edits = " with uncommitted changes" if update.dirty else ""
    seen = f"{step} was last applied from {where}{edits}, by {update.author or 'an unknown author'}"
    undone = f"{seen}. HEAD never took that change in, so this deploy would undo it."
    if unseen.on_default_branch:
        yield Objection(f"{undone} It is on origin's default branch. Run: git pull origin HEAD")
    elif unseen.descends_from_head:
        yield Objection(
            f"{undone} That commit is newer than HEAD. Deploy from it, or merge it first; to undo it on "
            "purpose, pass: --allow rollback"
        )
    elif unseen.doubt:
        yield cannot_check(f"{seen}. Whether this deploy undoes it can't be told: {unseen.doubt}", protected)
    elif protected:
        yield Objection(
            f"{undone} It may be a hotfix. Merge it first; to undo it on purpose, pass: --allow rollback"
        )
    else:
        yield warning(undone)
