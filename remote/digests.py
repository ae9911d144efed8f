"""Remembers what was computed from files, for as long as they do not change."""

import contextlib
import hashlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

from gpudoctor.files import cache_home, write_atomically

_SPARE_ENTRIES = 2000
"""Beyond those of the latest use, so that two jobs of one directory do not push each other out."""
_CLOCK_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


def fingerprint(paths: Iterable[str | Path], *also: object) -> str | None:
    """It differs once one of the files has changed. None if a change right now might not show.

    The change time is part of it, since no program can set that back.
    """
    now, states = time.time_ns(), []
    for path in paths:
        status = os.stat(path)
        changed = status.st_ctime_ns
        if now - changed < (_CLOCK_TICK_NS if changed % 1_000_000_000 else _COARSE_TICK_NS):
            return None
        states.append((os.fspath(path), status.st_ino, status.st_size, status.st_mtime_ns, changed))
    return hashlib.sha256(ascii((states, also)).encode()).hexdigest()[:32]


class DigestCache:
    """Texts by fingerprint, in a file for each subject. Losing it costs only time."""

    def __init__(self, subject: str) -> None:
        name = hashlib.sha256(os.fsencode(subject)).hexdigest()[:24]
        self._path = cache_home() / "digests" / f"{name}.json"
        self._known: dict[str, str] = {}
        self._used: dict[str, str] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(self._path.read_bytes()))

    def get(self, key: str | None) -> str | None:
        self.put(key, value := self._known.get(key or ""))
        return value

    def put(self, key: str | None, value: str | None) -> None:
        if key and value:
            self._used[key] = value

    def save(self) -> None:
        if self._used.items() <= self._known.items():
            return
        spare = [entry for entry in self._known.items() if entry[0] not in self._used][-_SPARE_ENTRIES:]
        with contextlib.suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            write_atomically(self._path, json.dumps(dict(spare) | self._used).encode())
