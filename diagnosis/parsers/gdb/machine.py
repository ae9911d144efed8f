"""The records of cuda-gdb's machine interface, which give focus, frames and values as data."""

import contextlib
import re
from typing import Any

from pygdbmi.gdbmiparser import parse_response

from gpudoctor.diagnosis.frames import Frame
from gpudoctor.diagnosis.parsers.gdb.session import DebugSession, Halt
from gpudoctor.diagnosis.threads import POINT

_CONSOLE_CHARS = 8000
_RECORD_CHARS = 100_000
_NESTING_LIMIT = 12


class MachineRecords:
    def __init__(self, session: DebugSession) -> None:
        self._session = session
        self._console = ""
        self._command = ""

    def read(self, line: str) -> str:
        """Take one record, and return the whole lines of console text that it completes."""
        if line.startswith(("> -", "-")):
            self._command = line.removeprefix("> ")
        elif line.startswith(('~"', "*stopped,", "^done,", "^error,", "^exit")):
            with contextlib.suppress(ValueError, TypeError, LookupError, AttributeError):
                if _well_formed(line):
                    return self._record(parse_response(line))
            self._session.problems.note("report.unknown-record", line)
        return ""

    def _record(self, record: dict[str, Any]) -> str:
        payload, message = record["payload"], record["message"]
        if record["type"] == "console":
            lines, _, rest = f"{self._console}{payload}".rpartition("\n")
            self._console = rest[:_CONSOLE_CHARS]
            return lines[:_CONSOLE_CHARS]
        if message == "exit":
            self._session.ended = True
        elif message == "error":
            self._session.fail(payload["msg"])
        elif message == "stopped":
            self._stopped(payload)
        else:
            self._answer(payload)
        return ""

    def _stopped(self, stop: dict[str, Any]) -> None:
        if "frame" not in stop:
            return
        halt = self._session.halt or self._session.begin(Halt())
        halt.focus = _focus(stop)
        if "signal-name" in stop:
            halt.signal = (str(stop["signal-name"]), str(stop.get("signal-meaning", "")))
        if "filename" in stop:
            halt.trigger = Frame(str(stop.get("function", "")), str(stop["filename"]), int(stop["line"][:9]))
        if "bkptno" in stop:
            self._session.reach(str(stop["bkptno"]))
        self._session.add_frame(0, _frame(stop["frame"]))

    def _answer(self, answer: dict[str, Any]) -> None:
        session = self._session
        if "bkpt" in answer:
            session.request(str(answer["bkpt"]["number"]), str(answer["bkpt"].get("original-location")))
        if "frame" in answer and (focus := _focus(answer)):
            session.switch_focus(focus)
            session.add_frame(0, _frame(answer["frame"]))
        for level, frame in enumerate(answer.get("stack", [])):
            session.add_frame(level, _frame(frame))
        for variable in answer.get("variables", []):
            with contextlib.suppress(KeyError):
                session.add_value(str(variable["name"]), str(variable["value"]))
        if "value" in answer:
            session.add_value(self._command.partition(" ")[2].strip('"') or "value", str(answer["value"]))


def _well_formed(line: str) -> bool:
    """pygdbmi never returns from a list that does not close, so values are folded to `"` from the inside."""
    if len(line) > _RECORD_CHARS or re.sub(r"\\.", "", line).count('"') % 2:
        return False
    shape = re.sub(r'"[^"]*"', '"', re.sub(r"\\.", "_", line))
    for _ in range(_NESTING_LIMIT):
        shape = re.sub(r'\{(?:[\w-]+=",?)*\}|\[(?:(?:[\w-]+=)?",?)*\]', '"', shape)
    return bool(re.fullmatch(r'~"|[*^]\w+(?:,[\w-]+=")*', shape))


def _focus(record: dict[str, Any]) -> tuple[str, str] | None:
    focus = record.get("CudaFocus", {})
    found = re.fullmatch(rf"\(({POINT})\)" * 2, f"{focus.get('blockIdx')}{focus.get('threadIdx')}")
    return (found[1], found[2]) if found else None


def _frame(frame: dict[str, Any]) -> Frame:
    function, file = str(frame.get("func", "")), frame.get("fullname") or frame.get("file")
    return Frame(function, str(file), int(frame["line"][:9])) if file and "line" in frame else Frame(function)
