"""Keeps a busy coordinator's threads on one core.

Only one of them runs Python at a time, and under load they hand over thousands of times a second. Between
cores, that costs about a third of the throughput.
"""

import asyncio
import contextlib
import os
import sys
import threading
from collections.abc import Callable

import psutil

BUSY_CALLS_PER_S = 200
TURN_S = 1.0
FREE_S = 0.03


async def stay_on_one_core(calls_so_far: Callable[[], int]) -> None:
    """Each turn begins with a free moment, in which the kernel can move the loop off a crowded core."""
    if sys.platform != "linux":
        return
    process = psutil.Process()
    while True:
        before = calls_so_far()
        await asyncio.sleep(TURN_S)
        while calls_so_far() - before >= BUSY_CALLS_PER_S * TURN_S:
            allowed, before = os.sched_getaffinity(0), calls_so_far()
            try:
                _allow({process.cpu_num()})
                await asyncio.sleep(TURN_S)
            finally:
                _allow(allowed)
            await asyncio.sleep(FREE_S)


def _allow(cores: set[int]) -> None:
    for thread in threading.enumerate():
        with contextlib.suppress(OSError):  # It has ended, or a sandbox forbids the call.
            os.sched_setaffinity(thread.native_id or 0, cores)
