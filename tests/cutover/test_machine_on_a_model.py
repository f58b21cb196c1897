"""The state machine, against a model of Pulumi. `MODEL_SEEDS=5000-9999` plays other sequences."""

import os
from collections import Counter

import pytest

from tests.cutover.machine.machine import Machine
from tests.cutover.machine.model_world import ModelWorld
from tests.cutover.machine.rollout_machine import RolloutMachine
from tests.cutover.machine.rollout_world import RolloutWorld

FIRST, LAST = map(int, os.environ.get("MODEL_SEEDS", "0-1999").split("-"))
BATCH = 250


@pytest.mark.parametrize("first", range(FIRST, LAST + 1, BATCH))
def test_nothing_is_deleted_in_use_and_pending_finishes(monkeypatch, first):
    world, seen = ModelWorld(monkeypatch), Counter()
    for seed in range(first, min(first + BATCH, LAST + 1)):
        machine = Machine(world, seed, size=3 + seed % 2)
        try:
            machine.play(length=4 + seed % 7)
        except Exception as error:
            error.add_note(f"MODEL_SEEDS={seed}-{seed}")
            raise
        seen += machine.seen

    if LAST - first >= BATCH - 1:
        assert seen.keys() >= {"exit 0", "exit 1", "exit 3", "exit killed", "went back to the same objects"}


@pytest.mark.parametrize("first", range(FIRST, LAST + 1, 4 * BATCH))
def test_nothing_is_promoted_or_deleted_early_and_the_schedule_finishes(monkeypatch, first):
    world, seen = RolloutWorld(monkeypatch), Counter()
    for seed in range(first, min(first + BATCH, LAST + 1)):
        machine = RolloutMachine(world, seed, size=2 + seed % 2)
        try:
            machine.play(length=5 + seed % 9)
        except Exception as error:
            error.add_note(f"MODEL_SEEDS={seed}-{seed}")
            raise
        seen += machine.seen

    if LAST - first >= BATCH - 1:
        assert seen.keys() >= {"exit 0", "exit 1", "exit 3", "exit killed", "waited"}
