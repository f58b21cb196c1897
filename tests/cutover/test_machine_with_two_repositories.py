"""The state machine with a second repository. `MODEL_SEEDS` and `SEEDS` choose other sequences."""

import os
from collections import Counter

import pytest

from tests.cutover.machine.two_repositories import ModelWithTwo, RealWithTwo, TwoRepositories
from tests.support.seeds import seeds_on_backends

FIRST, LAST = map(int, os.environ.get("MODEL_SEEDS", "0-499").split("-"))
BATCH = 250


@pytest.mark.parametrize("first", range(FIRST, LAST + 1, BATCH))
def test_nothing_is_deleted_under_the_other_repository_in_a_model(monkeypatch, first):
    world, seen = ModelWithTwo(monkeypatch), Counter()
    for seed in range(first, min(first + BATCH, LAST + 1)):
        machine = TwoRepositories(world, seed, size=3 + seed % 2)
        try:
            machine.play(length=4 + seed % 7)
        except Exception as error:
            error.add_note(f"MODEL_SEEDS={seed}-{seed}")
            raise
        seen += machine.seen

    if LAST - first >= BATCH - 1:
        assert seen.keys() >= {"exit 0", "exit 1", "exit 3", "exit killed", "waited", "refused"}


@pytest.mark.parametrize(("seed", "on_service"), seeds_on_backends(2))
def test_nothing_is_deleted_under_the_other_repository_on_pulumi(estate, seed):
    TwoRepositories(RealWithTwo(estate), seed, size=3).play(length=3)
