"""Which apply a stack goes back to, for histories written out as words, oldest first.

A word is a version's letter. `!` follows one that failed, `t` a targeted one, and `<` opens a revert to it.
"""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from pulumi_pipeline.model.history import Digests, RunMark, Update
from pulumi_pipeline.revert.applies import Applies


def applies_of(words, *, was_killed=False):
    """Each update is a run of its own, whose id is its place in the history, from 1."""
    updates = [
        Update(
            kind="update",
            result="failed" if "!" in word else "succeeded",
            time=datetime(2026, 3, 1, tzinfo=UTC),
            commit=(version := word.strip("<!t")),
            digests=Digests("same", version),
            targeted="t" in word,
            run=RunMark(str(number), "revert" if "<" in word else "deploy"),
        )
        for number, word in enumerate(words.split(), 1)
    ][::-1]
    history = SimpleNamespace(changes=lambda: iter(updates), last_change=lambda: updates[0])
    inventory = SimpleNamespace(history=lambda stack: history)
    files = SimpleNamespace(applied_digests=lambda stack, update: update.digests)
    deployed = SimpleNamespace(inventory=inventory, files=files, was_left_halfway=lambda stack: was_killed)
    return Applies(deployed, SimpleNamespace(id="network/dev"))


@pytest.mark.parametrize(
    ("words", "version"),
    [
        ("A B", "A"),
        ("A", None),
        ("A B B B", "A"),
        ("A B C!", "B"),
        ("A B! C", "A"),
        ("A B B!", "B"),
        ("A B Ct", "B"),
        ("A Bt C", "A"),
        ("A B C <B", "A"),
        ("A B C <B <A", None),
        ("A B C <B!", "B"),
        ("A B C <B! <B", "A"),
        ("A B C <B D", "B"),
        ("A B C <B B", "A"),
        ("A B C <A D", "A"),
        ("A C B C <B", "A"),
        ("A B C <A <C", "B"),
    ],
)
def test_the_previous_good_apply(words, version):
    found = applies_of(words).previous()

    assert (found and found.commit) == version


def test_after_an_update_that_was_killed_the_last_one_on_record_is_the_good_one():
    assert applies_of("A B", was_killed=True).previous().commit == "B"


@pytest.mark.parametrize(
    ("words", "run", "version"),
    [
        ("A B C", 2, "A"),
        ("A B", 1, None),
        ("A B! B", 3, "A"),
        ("A B C <B", 3, "B"),
        ("A B C <B <A", 3, "A"),
        ("A B <A C", 4, "A"),
    ],
)
def test_the_apply_before_a_run_is_never_one_that_was_reverted(words, run, version):
    found = applies_of(words).before(str(run))

    assert (found and found.commit) == version
