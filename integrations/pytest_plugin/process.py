"""A job whose program is a second pytest, which runs this one's tests on request."""

import contextlib
import itertools
import json
import os
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from gpudoctor import api
from gpudoctor.diagnosis.reader import TranscriptReader
from gpudoctor.integrations.pytest_plugin.gpu_state import GpuState
from gpudoctor.jobs.backend import LocalBackend
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.kinds.sanitize.tool_run import PRINT_LIMIT

SETTLE_S = 0.02
"""Another process writes the sanitizer's log, a moment after the kernel has ended."""
_POLL_S = 0.05
_LOG_BYTES = 4 << 20
_BANNER = b"========= COMPUTE-SANITIZER\n"
_NOT_COLLECTED = "The tests' process did not collect this test. Is its id the same in every run?"
_FAULT_AT_IMPORT = "Collecting the tests, before any ran, caused a GPU error."
_NO_START = "The tests' process ended before it could run one. See output.log in the job's directory."
_START = "import sys; sys.path[:] = {path}; from {package}.worker import main; main(sys.argv[1])"


@dataclass
class TestRun:
    """One run of one test."""

    reports: list[dict[str, Any]] = field(default_factory=list)
    warnings: list[list[Any]] = field(default_factory=list)
    gpu: GpuState = field(default_factory=GpuState)
    trouble: str | None = None
    """Why it did not run to its end."""
    is_reported: bool = False
    """Whether the sanitizer wrote something about it that may matter."""
    exit: list[Any] | None = None
    """The arguments of a call of `pytest.exit`."""
    session_failed: bool = False
    """Whether its process then failed by itself, as by a fixture's teardown or a plugin's last check."""

    @property
    def failed(self) -> bool:
        return any(report["outcome"] == "failed" for report in self.reports)

    @property
    def harmed_its_process(self) -> bool:
        return bool(self.trouble or self.gpu.error or self.is_reported or self.exit)


class TestProcess:
    """A job may start its program again, under another tool or other settings. That repeats its tests."""

    def __init__(
        self,
        spec: api.JobSpec,
        cwd: Path,
        setup: dict[str, Any],
        timeout_s: float,
        on_output: Callable[[bytes], None] | None,
    ) -> None:
        self.directory = JobDirectory.create("pytest").path
        self.used_gpu = self.has_collected = self._has_findings = False
        self._setup, self._timeout_s = setup, timeout_s
        self._worker: Connection[Any, Any] | None = None
        self._log: str | None = None
        self._log_offset = self._benign_reports = 0
        self._tests: list[str] = []
        self._cancel, self._resources = threading.Event(), contextlib.ExitStack()
        private = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="gpudoctor-", dir="/tmp"))
        self._listener = self._resources.enter_context(socket.socket(socket.AF_UNIX))
        self._listener.bind(address := f"{private}/socket")
        self._listener.listen()
        code = _START.format(path=ascii(setup["path"]), package=__package__)
        self._job = self._resources.enter_context(ThreadPoolExecutor(1)).submit(
            api.run,
            replace(spec, command=[sys.executable, "-c", code, address]),
            cwd,
            backend=LocalBackend(is_listed=False),
            job_dir=self.directory,
            on_output=on_output,
            cancel=self._cancel,
        )

    def run_test(self, test: str, next_test: str | None) -> TestRun:
        self._tests.append(test)
        return self._run(test, next_test)

    def _run(self, test: str, next_test: str | None) -> TestRun:
        run, deadline = TestRun(), time.monotonic() + self._timeout_s
        try:
            worker = self._worker or self._accept(deadline)
            if not self.has_collected:
                run.gpu = GpuState(*self._hear(worker, deadline)["collected"])
                run.is_reported = self._has_new_reports()
                if run.gpu.error or self._has_findings:
                    return replace(run, trouble=_FAULT_AT_IMPORT)
                self.has_collected = True
            self._tell(test=test, next=next_test)
            while "done" not in (said := self._hear(worker, deadline)):
                if "missing" in said:
                    run.trouble = f"{_NOT_COLLECTED}\n{said['missing']}".strip()
                    return run
                run.reports += [said["report"]] if "report" in said else []
                run.warnings += [said["warning"]] if "warning" in said else []
                run.exit = said.get("exit", run.exit)
            run.gpu = GpuState(*said["done"])
        except TimeoutError:
            run.trouble = f"The test had not ended after {self._timeout_s:g} s (--gpudoctor-timeout)."
            self._cancel.set()
        except (EOFError, OSError, KeyError):
            if not self.has_collected:
                run.trouble = _NO_START
            elif not run.exit:
                run.trouble = "The test ended its process."
        self.used_gpu |= run.gpu.is_used
        if self._log and run.gpu.is_used:
            time.sleep(SETTLE_S)
        run.is_reported |= self._has_new_reports()
        return run

    def finish(self, run: TestRun) -> tuple[TestRun, api.Result]:
        """Ends the job after `run`. Of that test's runs, the last under the first tool counts."""
        first_log, latest = self._log, run
        while self._worker:
            self._dismiss(self._worker, latest)
            try:
                self._accept(time.monotonic() + self._timeout_s)
            except TimeoutError:
                self._cancel.set()
            except (EOFError, OSError):
                break
            else:
                for test, next_test in itertools.zip_longest(self._tests, self._tests[1:]):
                    latest = self._run(test, next_test)
                run = latest if self._log == first_log else run
        # A process that has not connected by now never will, and the job's own deadlines bound this.
        result = self._job.result()
        self.close()
        return run, result

    def close(self) -> None:
        self._cancel.set()
        if self._worker:
            self._worker.close()
        self._resources.close()

    def _dismiss(self, worker: "Connection[Any, Any]", last: TestRun) -> None:
        deadline = time.monotonic() + self._timeout_s
        said: dict[str, Any] = {}
        with contextlib.closing(worker), contextlib.suppress(EOFError, OSError):
            self._tell(exit_code=int(last.failed or bool(last.gpu.error or last.trouble)))
            while "status" not in said:
                said = self._hear(worker, deadline)
        last.session_failed = said.get("status") != 0 and not last.exit
        self._worker = None

    def _accept(self, deadline: float) -> "Connection[Any, Any]":
        self._await(self._listener, deadline)
        worker = self._worker = Connection(self._listener.accept()[0].detach())
        self._log, self._log_offset = self._hear(worker, deadline)["log"], 0
        self._tell(**self._setup)
        return worker

    def _tell(self, **message: object) -> None:
        assert self._worker
        self._worker.send_bytes(json.dumps(message, default=str).encode())

    def _hear(self, worker: "Connection[Any, Any]", deadline: float) -> dict[str, Any]:
        self._await(worker, deadline)
        message: dict[str, Any] = json.loads(worker.recv_bytes())
        return message

    def _await(self, source: "socket.socket | Connection[Any, Any]", deadline: float) -> None:
        while not wait([source], _POLL_S):
            if self._job.done():
                raise EOFError
            if time.monotonic() > deadline:
                raise TimeoutError

    def _has_new_reports(self) -> bool:
        """Libraries provoke some on purpose. Those pass, until they could use up the tool's print limit."""
        if not (self._log and os.path.isfile(self._log)):
            return False
        with open(self._log, "rb") as file:
            file.seek(self._log_offset)
            text = file.read(_LOG_BYTES)
        self._log_offset += len(text)
        if not text.replace(_BANNER, b"").strip():
            return False
        reader = TranscriptReader(["sanitizer"])
        reader.feed(_BANNER + text.replace(_BANNER, b""))
        findings = reader.finish().findings
        self._benign_reports += sum(finding.count for finding in findings)
        self._has_findings |= not all(finding.benign for finding in findings)
        is_benign = findings and not self._has_findings and len(text) < _LOG_BYTES
        return not is_benign or self._benign_reports > PRINT_LIMIT // 2
