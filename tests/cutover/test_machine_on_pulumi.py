"""The state machine, on real Pulumi and both backends. `SEEDS=0-29` plays more sequences."""

import pytest

from tests.cutover.machine.machine import Machine
from tests.cutover.machine.real_world import RealWorld
from tests.support.seeds import seeds_on_backends


@pytest.mark.parametrize(("seed", "on_service"), seeds_on_backends(4))
def test_nothing_is_deleted_in_use_and_pending_finishes(estate, seed):
    Machine(RealWorld(estate), seed, size=3).play(length=5)
