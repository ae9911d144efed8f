"""Waits for a test's kernels through the driver, whichever framework launched them."""

import ctypes
import os
from collections.abc import Iterator
from ctypes import CDLL  # Taken now, since a test may replace it with a mock.
from typing import NamedTuple


class GpuState(NamedTuple):
    is_used: bool = False
    error: int | None = None
    """The CUDA error that waiting gave. After one, the process is not trusted with another test."""


def synchronize() -> GpuState:
    """It neither loads the driver nor makes a context, so a test that uses no GPU stays one."""
    try:
        driver = CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return GpuState()
    count, own = ctypes.c_int(), ctypes.c_void_p()
    if driver.cuDeviceGetCount(ctypes.byref(count)):
        return GpuState()
    driver.cuCtxGetCurrent(ctypes.byref(own))
    statuses = [driver.cuCtxSynchronize()] if own else []
    statuses += _synchronize_primaries(driver, count.value, own)
    return GpuState(bool(statuses), next(filter(None, statuses), None))


def _synchronize_primaries(driver: CDLL, count: int, own: ctypes.c_void_p) -> Iterator[int]:
    """The runtime API's contexts, which other threads may be using."""
    for ordinal in range(count):
        device, flags, is_active, context = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
        driver.cuDeviceGet(ctypes.byref(device), ordinal)
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
        if not is_active:
            continue
        if status := driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
            yield status
            continue
        if context.value != own.value:
            yield driver.cuCtxSetCurrent(context) or driver.cuCtxSynchronize()
            driver.cuCtxSetCurrent(own)
        driver.cuDevicePrimaryCtxRelease_v2(device)
