"""The pytest that runs the tests, inside a job. It collects as its parent did, and runs what it is told."""

import contextlib
import os
import sys
import warnings
from collections.abc import Generator

# Taken now, since a test may replace them with mocks.
from json import dumps, loads
from multiprocessing.connection import Client, Connection
from os import getpid
from typing import Any

import pytest

from gpudoctor.integrations.pytest_plugin import WORKER
from gpudoctor.integrations.pytest_plugin.gpu_state import GpuState, synchronize

# Only the parent writes reports, distributes tests, and decides when to stop.
_PARENTS_OPTIONS = {
    "xmlpath": None,
    "htmlpath": None,
    "report_log": None,
    "cacheclear": False,
    "lf": False,
    "log_file_mode": "a",
    "maxfail": 0,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "numprocesses": 0,
    "distload": False,
}


class Worker:
    __name__ = WORKER

    def __init__(self, parent: "Connection[Any, Any]", setup: dict[str, Any]) -> None:
        self._parent, self._setup, self._pid = parent, setup, getpid()
        self._state = GpuState()
        self._collection_errors: list[str] = []
        self.exit_code = 1

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, None, None]:
        vars(config.option).update(_PARENTS_OPTIONS, **self._setup["options"])
        if self._setup["workerinput"]:
            vars(config).update(workerinput=self._setup["workerinput"], workeroutput={})
        self._config = config
        yield

    @pytest.hookimpl(trylast=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if loud := config.pluginmanager.get_plugin("terminalreporter"):
            config.pluginmanager.unregister(loud)
            config.pluginmanager.register(type(loud)(config, open(os.devnull, "w")), "terminalreporter")  # noqa: SIM115

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._collection_errors.append(report.longreprtext)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = {item.nodeid: item for item in session.items}

        def find(nodeid: str | None) -> pytest.Item | None:
            # Under --dist loadgroup, xdist adds the group to the id.
            return items.get(nodeid) or items.get(nodeid.rpartition("@")[0]) if nodeid else None

        self._send(collected=synchronize())
        while "exit_code" not in (order := loads(self._parent.recv_bytes())):
            if item := find(order["test"]):
                self._state = GpuState()
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=find(order["next"]))
                self._send(done=self._synchronized())
            else:
                self._send(missing="\n".join(self._collection_errors))
        # The parent has those failures. Whatever now fails the session is news to it.
        self.exit_code, session.testsfailed = order["exit_code"], 0
        return True

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self) -> None:
        """Before its fixtures free their memory, and while it still counts as the running test."""
        self._synchronized()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._send(report=self._config.hook.pytest_report_to_serializable(config=self._config, report=report))
        # A device assert's line is only in what pytest has captured, and the job reads the real output.
        if report.when == "teardown" and self._state.error:
            captured = "".join(
                text for title, text in report.sections if "stderr" in title or "stdout" in title
            )
            os.write(2, captured.encode(errors="replace"))

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage, when: str) -> None:
        if when == "runtest":
            place = warning_message.filename, warning_message.lineno
            self._send(warning=[str(warning_message.message), warning_message.category.__name__, *place])

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        stop = excinfo.value
        self._send(
            exit=[stop.msg, stop.returncode]
            if isinstance(stop, pytest.exit.Exception)
            else ["Interrupted", None]
        )
        self.exit_code = 0

    def _synchronized(self) -> GpuState:
        self._state = self._state if self._state.error else synchronize()
        return self._state

    def _send(self, **message: object) -> None:
        if getpid() == self._pid:  # A plugin may run the test in a fork.
            self._parent.send_bytes(dumps(message, default=str).encode())


def main(address: str) -> None:
    with Client(address) as parent:
        parent.send_bytes(dumps({"log": os.environ.pop("GPUDOCTOR_TOOL_LOG", None)}).encode())
        setup = loads(parent.recv_bytes())
        sys.argv[:] = setup["argv"]
        worker = Worker(parent, setup)
        status = pytest.main(setup["args"], plugins=[worker])
        with contextlib.suppress(OSError):
            parent.send_bytes(dumps({"status": int(status)}).encode())
    sys.exit(worker.exit_code)
