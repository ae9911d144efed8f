"""A job in a process of its own, for callers whose process is not gpudoctor's.

The worker reads its order from stdin, and cancels the job at any further byte or when the caller dies.
"""

import contextlib
import dataclasses
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gpudoctor.errors import GpuDoctorError
from gpudoctor.interpreter import python_command
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.process_tree import descendants, end_processes
from gpudoctor.jobs.result import Result, failure
from gpudoctor.jobs.runner import cancel_on_signals, run_in_this_process
from gpudoctor.jobs.spec import WIND_DOWN_S, JobSpec
from gpudoctor.jobs.supervisor import Pipe, Sink

_POLL_S = 0.02
_ERROR_BYTES = 500


class WorkOrder(NamedTuple):
    spec: JobSpec
    directory: Path
    preflighted: bool


def run_in_worker(
    order: WorkOrder, cwd: Path | None, output: Sink, progress: Callable[[str], None], cancel: threading.Event
) -> Result:
    """An exception, such as KeyboardInterrupt or one from a callback, ends the job before it is raised."""
    directory, errors, callback_failed = JobDirectory(order.directory), bytearray(), threading.Event()
    directory.result.unlink(missing_ok=True)
    # JSON would spoil arguments that are not UTF-8, and the worker could not import a caller's subclass.
    spec = JobSpec(**{field.name: getattr(order.spec, field.name) for field in dataclasses.fields(JobSpec)})
    message = pickle.dumps(order._replace(spec=spec))

    def keep_errors(chunk: bytes) -> None:
        errors[:] = (errors + chunk)[-_ERROR_BYTES:]

    def announce(lines: bytes) -> None:
        for step in lines.decode().splitlines():
            progress(step)

    with (
        Pipe(output, on_failure=callback_failed.set) as stdout,
        Pipe(announce, on_failure=callback_failed.set) as steps,
        Pipe(keep_errors) as stderr,
    ):
        worker = subprocess.Popen(
            python_command(__name__, str(steps.fd)),
            cwd=cwd,
            env={**os.environ, "PWD": str(cwd)} if cwd else None,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=stdout.fd,
            stderr=stderr.fd,
            pass_fds=[steps.fd],
            start_new_session=True,
        )
        try:
            _send(worker, message)
            deadline = time.monotonic() + order.spec.longest_s()
            while worker.poll() is None and time.monotonic() < deadline:
                if cancel.is_set() or callback_failed.wait(_POLL_S):
                    break
        finally:
            _end(worker)
    if result := directory.read_result():
        return result
    said = errors.decode(errors="replace").strip().rpartition("\n")[2]
    cause = f"The job's process ended without a result (exit code {worker.returncode}). {said}".strip()
    fix = "Check that the machine has free memory and disk space, then rerun."
    return failure(order.spec.kind, GpuDoctorError(cause, fix, reason="no-result"))


def _send(worker: "subprocess.Popen[bytes]", data: bytes) -> None:
    assert worker.stdin
    with contextlib.suppress(BrokenPipeError):
        while data:
            data = data[worker.stdin.write(data) :]


def _end(worker: "subprocess.Popen[bytes]") -> None:
    assert worker.stdin
    with worker.stdin:
        if worker.poll() is None:
            _send(worker, b"\n")  # Closing would go unnoticed if the caller has forked since.
    try:
        worker.wait(WIND_DOWN_S)
    except subprocess.TimeoutExpired:
        end_processes(lambda: descendants(worker.pid))
        worker.kill()
        with contextlib.suppress(subprocess.TimeoutExpired):
            worker.wait(WIND_DOWN_S)


def _work(steps_fd: int) -> None:
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    cancel = cancel_on_signals()
    spec, directory, preflighted = pickle.load(sys.stdin.buffer)

    def cancel_when_told() -> None:
        sys.stdin.buffer.read(1)
        cancel.set()

    def write_output(chunk: bytes) -> None:
        with contextlib.suppress(BrokenPipeError):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()

    def announce(step: str) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(steps_fd, f"{step}\n".encode())

    threading.Thread(target=cancel_when_told, daemon=True).start()
    run_in_this_process(
        spec,
        JobDirectory(directory),
        output=write_output,
        cancel=cancel,
        progress=announce,
        preflighted=preflighted,
    )


if __name__ == "__main__":
    status = 0
    try:
        _work(int(sys.argv[1]))
    except Exception as error:
        print(f"{type(error).__name__}: {error}", file=sys.stderr, flush=True)
        status = 1
    # Python's own shutdown would abort at the thread that holds stdin.
    os._exit(status)
