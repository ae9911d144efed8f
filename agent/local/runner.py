"""A runner as the agent sees it: a child that starts ahead of its job. runner_main.py is its inside."""

import contextlib
import fcntl
import json
import select
import signal
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import psutil

from gpudoctor.agent.local.sandbox import WORKSPACE_VARIABLE, Reach, Sandbox, Workspace
from gpudoctor.jobs.process_tree import descendants, end_processes

KILL_PATIENCE_S = 10.0
_PIPE_BYTES = 1 << 20


class Runner:
    """As PID 1 of its sandbox, the job cannot kill it, and its end is the end of every process."""

    def __init__(self, sandbox: Sandbox, workspace: Workspace, reach: Reach) -> None:
        self.workspace = workspace
        self.reach = reach
        self._is_sandboxed = not sandbox.why_not
        self._is_pid_1 = self._is_sandboxed and not sandbox.shares_pids
        self._errors = workspace.path / "runner.log"
        directory = str(sandbox.inside(workspace.job_directory))
        argv, variables = sandbox.command(workspace, reach, "gpudoctor.agent.local.runner_main", directory)
        with self._errors.open("wb") as errors:
            self._child = subprocess.Popen(
                argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                bufsize=0,
                env=variables,
                cwd=workspace.inputs,
                start_new_session=True,
            )
        assert self._child.stdin and self._child.stdout
        self._stdin, self._stdout = self._child.stdin, self._child.stdout
        self._readable = select.poll()
        self._readable.register(self._stdout, select.POLLIN)
        with contextlib.suppress(OSError):
            fcntl.fcntl(self._stdout, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)

    @property
    def status(self) -> int | None:
        return self._child.poll()

    def go(self, workdir: str) -> None:
        """Run the job whose spec is in the job directory. `workdir` is relative to the inputs."""
        with contextlib.suppress(BrokenPipeError), self._stdin:
            self._stdin.write(f"{json.dumps(workdir)}\n".encode())

    def read(self, timeout_s: float) -> bytes | None:
        """More of the program's output, empty if none came in time, or None after its end."""
        had_ended = self.status is not None
        if not self._readable.poll(0 if had_ended else timeout_s * 1000):
            return None if had_ended else b""
        if chunk := self._stdout.read(_PIPE_BYTES):
            return chunk
        # The pipe closes a moment before the process ends.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout_s)
        return None if self.status is not None else b""

    def interrupt(self) -> None:
        self._signal(signal.SIGINT)

    def memory_exceeds(self, limit_bytes: int) -> bool:
        """Resident sizes are cheap, but count shared pages twice, so proportional ones have the last word."""
        processes = descendants(self._child.pid)
        return (
            _total(processes, lambda process: process.memory_info().rss) > limit_bytes
            and _total(processes, _proportional_bytes) > limit_bytes
        )

    def end(self) -> None:
        """Kill whatever is left. Afterwards, `is_alive` means that something will not die."""
        if self._is_pid_1:
            # Until bubblewrap has forked there is nothing to signal, hence the repeats.
            deadline = time.monotonic() + KILL_PATIENCE_S
            while self.status is None and time.monotonic() < deadline:
                self._signal(signal.SIGKILL)
                time.sleep(0.01)
        else:
            end_processes(lambda: processes_of(self.workspace.path))
            self._child.poll()
        self._stdin.close()
        self._stdout.close()

    def is_alive(self) -> bool:
        return self.status is None or (not self._is_pid_1 and bool(processes_of(self.workspace.path)))

    def last_words(self) -> str:
        with self._errors.open("rb") as errors:
            errors.seek(max(self._errors.stat().st_size - 500, 0))
            return errors.read().decode(errors="replace").strip().rpartition("\n")[2]

    def _signal(self, number: int) -> None:
        if self.status is not None:
            return
        with contextlib.suppress(psutil.Error):
            child = psutil.Process(self._child.pid)
            for runner in child.children() if self._is_sandboxed else [child]:
                runner.send_signal(number)


def processes_of(directory: Path) -> list[psutil.Process]:
    """The living processes of the workspaces at or in `directory`, by their mark, with their descendants."""
    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            mark = process.environ().get(WORKSPACE_VARIABLE)
            if mark and Path(mark).is_relative_to(directory):
                found.update([process, *descendants(process.pid)])
    return list(found)


def _proportional_bytes(process: psutil.Process) -> int:
    try:
        return process.memory_full_info().pss
    except psutil.AccessDenied:
        return process.memory_info().rss


def _total(processes: list[psutil.Process], size: Callable[[psutil.Process], int]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += size(process)
    return total
