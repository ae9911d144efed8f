import asyncio
import itertools
import os

import pytest

from gpudoctor.coordinator import cpu_affinity
from support import missing


@pytest.mark.parametrize("calls_per_look", [0, 1000])
def test_only_a_busy_coordinator_stays_on_one_core_and_it_lets_go_at_the_end(monkeypatch, calls_per_look):
    allowed = os.sched_getaffinity(0)
    if len(allowed) < 2:
        missing("a second core is not available")
    monkeypatch.setattr(cpu_affinity, "TURN_S", 0.02)

    async def fewest_cores():
        task, seen = (
            asyncio.create_task(cpu_affinity.stay_on_one_core(itertools.count(0, calls_per_look).__next__)),
            [],
        )
        for _ in range(60):
            await asyncio.sleep(0.003)
            seen.append(len(os.sched_getaffinity(0)))
        task.cancel()
        return min(seen)

    assert asyncio.run(fewest_cores()) == (1 if calls_per_look else len(allowed))
    assert os.sched_getaffinity(0) == allowed
