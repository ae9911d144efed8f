"""Where a process is: its Python stack, its rank, and the test that it runs."""

from __future__ import annotations

import contextlib
import os
from os import stat

from .events import open_process_file, record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


_HIGH_DESCRIPTOR = 900
"""A program that closes every descriptor must not get ours back for a file of its own."""


def offer_stacks(*, all_threads: bool) -> None:
    """Write the stack to PID.stack at the signal, which the job or one of its native libraries sends."""
    import faulthandler
    import fcntl

    low = open_process_file("stack")
    high = fcntl.fcntl(low, fcntl.F_DUPFD_CLOEXEC, _HIGH_DESCRIPTOR)
    os.close(low)
    faulthandler.register(int(os.environ["GPUDOCTOR_STACK_SIGNAL"]), high, all_threads)

    def use_own_file() -> None:
        with contextlib.suppress(Exception):
            own = open_process_file("stack")
            os.dup2(own, high, inheritable=False)
            os.close(own)

    os.register_at_fork(after_in_child=use_own_file)


def follow_rank(c10d: Any) -> None:
    """Under multiprocessing, no environment variable holds the rank."""
    set_default_group = c10d._update_default_pg

    def _update_default_pg(group: Any) -> None:
        set_default_group(group)
        with contextlib.suppress(Exception):
            record("rank", number=group.rank())

    c10d._update_default_pg = _update_default_pg


def follow_tests(runner: Any) -> None:
    """Note how long the tool's log is as each test starts and ends, which ties its records to tests."""
    set_current_test, log = runner._update_current_test_var, os.environ.get("GPUDOCTOR_TOOL_LOG", "")

    def _update_current_test_var(item: Any, when: str | None) -> None:
        set_current_test(item, when)
        if when in ("setup", None):
            size = 0
            with contextlib.suppress(OSError):
                size = stat(log).st_size
            record("test-started" if when else "test-ended", name=item.nodeid, number=size)

    runner._update_current_test_var = _update_current_test_var
