"""Keeps a job that shares the agent's process ids from signalling processes outside its sandbox."""

import ctypes
import os

SHARED_PIDS_VARIABLE = "GPUDOCTOR_SHARED_PIDS"
_CREATE_RULESET, _RESTRICT_SELF = 444, 446  # Landlock's system calls, on every architecture.
_SCOPE_SIGNAL = 2


def confine_signals() -> None:
    """For the calling thread and all that it starts. Does nothing on a kernel without Landlock's scopes."""
    syscall, ruleset = ctypes.CDLL(None).syscall, (ctypes.c_uint64 * 3)(0, 0, _SCOPE_SIGNAL)
    if (descriptor := syscall(_CREATE_RULESET, ruleset, ctypes.c_size_t(ctypes.sizeof(ruleset)), 0)) >= 0:
        syscall(_RESTRICT_SELF, descriptor, 0)
        os.close(descriptor)
