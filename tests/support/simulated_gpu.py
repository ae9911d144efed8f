"""Kernels for a test suite on a machine with no GPU. Copy this file beside it.

They act on the stand-in driver, and under the wrapping stand-in sanitizer add the real tool's records.
"""

import ctypes
import os
import sys

LAUNCH_FAILED = 719
OVERRUN = """========= Invalid __global__ write of size 8 bytes
=========     at scale_kernel+0x160 in {file}:{line}
=========     by thread (116,0,0) in block (3,0,0)
=========     Access to 0x7f82aa8069a0 is out of bounds
=========     and is 1 bytes after the nearest allocation at 0x7f82aa805a00 of size 4,000 bytes
=========     Saved host backtrace up to driver entry point at kernel launch time
=========         Host Frame: {function} in {file}:{line}
========= \n"""


def launch(error=0):
    ctypes.CDLL("libcuda.so.1").stand_in_launch(error)
    if is_sanitized():
        open(os.environ["SANITIZER_LOG"] + ".used", "w").close()


def is_sanitized():
    return "SANITIZER_LOG" in os.environ


def report(records):
    if is_sanitized():
        with open(os.environ["SANITIZER_LOG"], "a") as log:
            log.write(records)


def overrun_record(depth=1):
    caller = sys._getframe(depth)
    return OVERRUN.format(
        file=caller.f_code.co_filename, line=caller.f_lineno, function=caller.f_code.co_name
    )


def overrun(*, is_silent=False):
    """A silent one stays within mapped memory, so only the sanitizer stops it."""
    is_seen = os.environ.get("TOOL") == "memcheck"
    launch(LAUNCH_FAILED if is_seen or not is_silent else 0)
    report(overrun_record(2) if is_seen else "")


def synchronize():
    if code := ctypes.CDLL("libcuda.so.1").cuCtxSynchronize():
        raise RuntimeError(f"CUDA error {code}")
