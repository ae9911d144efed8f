"""Short-lived child processes, with a deadline and a limit on their output."""

import atexit
import contextlib
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

OUTPUT_LIMIT_BYTES = 1 << 20
TERM_GRACE_S = 0.2
START_PATIENCE_S = 1.0

_running: set["subprocess.Popen[bytes]"] = set()
_starting: set[int] = set()
"""Threads whose child may be alive and not yet in `_running`."""
_exiting = threading.Event()


class ChildRun(NamedTuple):
    """`output` is stdout and stderr merged. `status` is None, and `trouble` says why, without an exit."""

    status: int | None
    output: str
    trouble: str | None = None
    timed_out: bool = False


def run_child(
    argv: Sequence[str],
    *,
    timeout_s: float,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    limit_bytes: int = OUTPUT_LIMIT_BYTES,
) -> ChildRun:
    """Run `argv` to its end. A child that will not die is left behind rather than waited for."""
    deadline = time.monotonic() + timeout_s
    try:
        child = _start(argv, env, cwd)
    except OSError as error:
        return ChildRun(None, "", f"cannot start: {error.strerror}")
    assert child.stdout is not None
    output = bytearray()
    trouble, timed_out = None, False
    try:
        with child.stdout, selectors.DefaultSelector() as selector:
            selector.register(child.stdout, selectors.EVENT_READ)
            while selector.select(deadline - time.monotonic()) and (
                chunk := os.read(child.stdout.fileno(), 1 << 16)
            ):
                output += chunk
                if len(output) > limit_bytes:
                    trouble = f"printed more than {limit_bytes:,} bytes"
                    break
            if not trouble:
                child.wait(max(deadline - time.monotonic(), 0))
    except subprocess.TimeoutExpired:
        trouble, timed_out = f"gave no answer within {round(timeout_s, 1):g} s", True
    finally:
        _end_groups([child])
        _running.discard(child)
    return ChildRun(
        None if trouble else child.returncode, output.decode(errors="replace"), trouble, timed_out
    )


def _start(
    argv: Sequence[str], env: Mapping[str, str] | None, cwd: str | os.PathLike[str] | None
) -> "subprocess.Popen[bytes]":
    _starting.add(threading.get_ident())
    try:
        if _exiting.is_set():
            raise OSError(0, "gpudoctor is exiting")
        child = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
            start_new_session=True,
        )
        _running.add(child)
        return child
    finally:
        _starting.discard(threading.get_ident())


def _end_groups(children: Sequence["subprocess.Popen[bytes]"]) -> None:
    # SIGTERM comes first because killing a process inside a driver call can wedge the GPU.
    for number in (signal.SIGTERM, signal.SIGKILL):
        deadline = time.monotonic() + TERM_GRACE_S
        for child in children:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, number)
        for child in children:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(deadline - time.monotonic())


@atexit.register
def _end_stragglers() -> None:
    # Children have their own sessions, so a Ctrl-C misses those that daemon threads wait for.
    _exiting.set()
    deadline = time.monotonic() + START_PATIENCE_S
    while _starting and time.monotonic() < deadline:
        time.sleep(0.005)
    _end_groups(list(_running))
