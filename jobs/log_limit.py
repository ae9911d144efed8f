"""Keeps a stream within a size, by leaving out its middle."""

from pathlib import Path

DEFAULT_CAP_BYTES = 64 << 20
TAIL_LIMIT_BYTES = 4 << 20
_MARKER_ROOM_BYTES = 100


class Cap:
    """`feed` passes the head on at once, and `finish` gives a marker and the tail."""

    def __init__(self, cap_bytes: int) -> None:
        self._reserved = min(cap_bytes // 4, TAIL_LIMIT_BYTES)
        self._head_room = cap_bytes - self._reserved
        self._tail = bytearray()
        self.dropped_bytes = 0

    def feed(self, chunk: bytes) -> bytes:
        head = chunk[: self._head_room]
        self._head_room -= len(head)
        self._tail += chunk[len(head) :]
        self._keep_last(self._reserved)
        return head

    def finish(self) -> bytes:
        if not self.dropped_bytes:
            return bytes(self._tail)
        self._keep_last(max(self._reserved - _MARKER_ROOM_BYTES, 0))
        return f"\n[gpudoctor: {self.dropped_bytes:,} bytes of output left out here]\n".encode() + self._tail

    def _keep_last(self, size: int) -> None:
        excess = max(len(self._tail) - size, 0)
        del self._tail[:excess]
        self.dropped_bytes += excess


class CappedLog:
    """A file with a cap. It is unbuffered, so that it can be followed while it grows."""

    def __init__(self, path: Path, cap_bytes: int = DEFAULT_CAP_BYTES) -> None:
        self.path = path
        self._file = path.open("wb", buffering=0)
        self._cap = Cap(cap_bytes)

    @property
    def is_whole(self) -> bool:
        return not self._cap.dropped_bytes

    def write(self, chunk: bytes) -> None:
        self._write_all(self._cap.feed(chunk))

    def close(self) -> None:
        with self._file:
            self._write_all(self._cap.finish())

    def _write_all(self, data: bytes) -> None:
        while data:
            data = data[self._file.write(data) :]
