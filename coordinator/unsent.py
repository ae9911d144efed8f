"""The replies that clients have not taken yet, which are held in memory: a cap on them, and a deadline."""

import asyncio
import time
from dataclasses import dataclass

import structlog

STALLED_S = 2.0
"""When room is short, a client that has taken nothing for this long gives way."""
LEAST_BYTES = 64 << 10
"""What a client must take in each `stall_s`. It is also about what a connection itself costs."""
log = structlog.get_logger()


@dataclass
class _Held:
    size: int
    left: int
    moved_at: float
    deadline: asyncio.TimerHandle


class Unsent:
    def __init__(self, limit_bytes: int, stall_s: float) -> None:
        self._limit_bytes, self._stall_s = limit_bytes, stall_s
        self._held: dict[asyncio.WriteTransport, _Held] = {}
        self._bytes = 0

    def hold(self, transport: asyncio.WriteTransport) -> None:
        """The connection's buffer is full. Over the cap, those that have waited longest are ended."""
        self.release(transport)
        left = transport.get_write_buffer_size()
        self._held[transport] = _Held(left + LEAST_BYTES, left, time.monotonic(), self._deadline(transport))
        self._bytes += left + LEAST_BYTES
        while self._bytes > self._limit_bytes and len(self._held) > 1:
            self._end(next(iter(self._held)))

    def release(self, transport: asyncio.WriteTransport) -> None:
        if held := self._held.pop(transport, None):
            held.deadline.cancel()
            self._bytes -= held.size

    def make_room(self) -> bool:
        """Whether another download may begin. Half the cap is kept for those under way."""
        for transport, held in list(self._held.items()) if self._is_crowded() else ():
            if (
                self._is_crowded()
                and not self._has_moved(transport)
                and held.moved_at + STALLED_S < time.monotonic()
            ):
                self._end(transport)
        return not self._is_crowded()

    @property
    def is_nearly_empty(self) -> bool:
        return 8 * self._bytes < self._limit_bytes

    def _is_crowded(self) -> bool:
        return 2 * self._bytes > self._limit_bytes

    def _deadline(self, transport: asyncio.WriteTransport) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(self._stall_s, self._end_if_stalled, transport)

    def _has_moved(self, transport: asyncio.WriteTransport) -> bool:
        held, left = self._held[transport], transport.get_write_buffer_size()
        if has_moved := held.left - left >= LEAST_BYTES:
            held.deadline.cancel()
            held.left, held.moved_at, held.deadline = left, time.monotonic(), self._deadline(transport)
        return has_moved

    def _end_if_stalled(self, transport: asyncio.WriteTransport) -> None:
        if not self._has_moved(transport):
            self._end(transport)

    def _end(self, transport: asyncio.WriteTransport) -> None:
        log.info("reply-cut", why="its client took it too slowly")
        self.release(transport)
        transport.abort()
