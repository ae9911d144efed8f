"""The part of psutil that ends a job's processes, from Linux's /proc."""

import contextlib
import os
from collections import defaultdict

STATUS_ZOMBIE = "zombie"
_STATE, _PARENT, _THREADS, _STARTED = 0, 1, 17, 19


class Error(Exception):
    """The process is gone, or not ours to look at."""


class Process:
    """Its start time tells it from a later process that has its pid."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        fields = _stat(pid)
        self._parent, self._identity = int(fields[_PARENT]), (pid, fields[_STARTED])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Process) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def status(self) -> str:
        return STATUS_ZOMBIE if self._fields()[_STATE] == b"Z" else "running"

    def num_threads(self) -> int:
        return int(self._fields()[_THREADS])

    def environ(self) -> dict[str, str]:
        pairs = (entry.partition("=") for entry in os.fsdecode(_read(self.pid, "environ")).split("\0"))
        return {name: value for name, equals, value in pairs if name and equals}

    def send_signal(self, number: int) -> None:
        self._fields()
        try:
            os.kill(self.pid, number)
        except OSError as error:
            raise Error(self.pid) from error

    def children(self, recursive: bool = False) -> "list[Process]":
        by_parent = defaultdict(list)
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(Error):
                process = Process(int(name))
                by_parent[process._parent].append(process)
        found = by_parent.pop(self.pid, [])
        for process in found if recursive else ():
            found += by_parent.pop(process.pid, [])
        return found

    def _fields(self) -> list[bytes]:
        if (self.pid, (fields := _stat(self.pid))[_STARTED]) != self._identity:
            raise Error(self.pid)
        return fields


def _read(pid: int, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError as error:
        raise Error(pid) from error


def _stat(pid: int) -> list[bytes]:
    """The fields after the command's name, which may hold anything."""
    if len(fields := _read(pid, "stat").rpartition(b")")[2].split()) <= _STARTED:
        raise Error(pid)
    return fields
