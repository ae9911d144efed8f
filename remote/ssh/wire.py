"""Messages over ssh's standard streams. This runs before gpudoctor is on the host, so it imports none of it.

Whatever a login script has started can write to the same stream at any time. So each packet is small enough
to be written in one piece and starts with a random mark, and the reader skips all that lies between packets.
"""

import json
import os
import select
import threading
import time
from collections.abc import Callable
from typing import Any

HELLO, PING, CANCEL, DOCUMENT, OUTPUT, DATA = b"H", b"P", b"C", b"J", b"O", b"D"
PING_S = 5.0
SILENCE_S = 60.0
"""After which each side takes the connection for lost."""
CHUNK_BYTES = 1 << 18

_PAYLOAD_BYTES = 4000
_MESSAGE_BYTES = 256 << 20
_MORE, _LAST = b"+", b"."
_HEADER_BYTES = 6
_POLL_MS = 50


class LinkLost(Exception):
    """The other side has gone, is silent, or sends something else."""


def packet(mark: bytes, kind: bytes, payload: bytes = b"", *, is_last: bool = True) -> bytes:
    return b"%b%b%b%04x%b" % (mark, kind, _LAST if is_last else _MORE, len(payload), payload)


class Wire:
    """Any thread may send. One at a time may receive."""

    def __init__(self, mark: bytes, source: int, target: int) -> None:
        self._mark, self._source, self._target = mark, source, target
        self._readable, self._writable = select.poll(), select.poll()
        self._readable.register(source, select.POLLIN)
        self._writable.register(target, select.POLLOUT)
        self._buffer = bytearray()
        self._sending = threading.Lock()
        self._heard_at = 0.0
        self.closed = threading.Event()
        self.while_waiting: Callable[[], None] = lambda: None
        """Called often by `receive`."""

    def send(self, kind: bytes, payload: bytes = b"") -> None:
        with self._sending:
            for start in range(0, len(payload) or 1, _PAYLOAD_BYTES):
                end = start + _PAYLOAD_BYTES
                self.write(packet(self._mark, kind, payload[start:end], is_last=end >= len(payload)))

    def send_document(self, **fields: object) -> None:
        # As ASCII, which keeps the lone surrogates of arguments that are not UTF-8.
        self.send(DOCUMENT, json.dumps(fields, default=vars).encode())

    def write(self, data: bytes) -> None:
        """A side that reads slowly is waited for, as long as it is heard from."""
        while data:
            began = time.monotonic()
            while not (self.closed.is_set() or self._writable.poll(_POLL_MS)):
                if time.monotonic() > max(began, self._heard_at) + SILENCE_S:
                    raise LinkLost(f"it took no data for {SILENCE_S:g} s")
            if self.closed.is_set():
                raise LinkLost("it was closed")
            try:
                data = data[os.write(self._target, data[: select.PIPE_BUF]) :]
            except OSError as error:
                raise LinkLost("it was closed") from error

    def receive(self, patience_s: float | None = None) -> tuple[bytes, bytes]:
        """The kind and the payload of the next message that is no ping."""
        message = bytearray()
        while len(message) <= _MESSAGE_BYTES:
            kind, is_last, payload = self._next_packet(patience_s or SILENCE_S)
            message += payload
            if is_last and kind != PING:
                return kind, bytes(message)
        raise LinkLost("it sent too long a message")

    def receive_document(self) -> dict[str, Any]:
        return document_in(*self.receive())

    def close(self) -> None:
        """Once it returns, no thread writes any more, so the descriptors can be closed."""
        self.closed.set()
        with self._sending:
            return

    def keep_pinging(self, also: Callable[[], object] = lambda: None) -> None:
        def ping() -> None:
            try:
                while not self.closed.wait(PING_S):
                    self.send(PING)
                    also()
            except LinkLost:
                return

        threading.Thread(target=ping, daemon=True).start()

    def _next_packet(self, patience_s: float) -> tuple[bytes, bool, bytes]:
        deadline = time.monotonic() + patience_s
        while not (found := self._take_packet()):
            self.while_waiting()
            if self._readable.poll(_POLL_MS):
                try:
                    chunk = os.read(self._source, CHUNK_BYTES)
                except OSError as error:
                    raise LinkLost("it was closed") from error
                if not chunk:
                    raise LinkLost("it was closed")
                self._buffer += chunk
                if self._mark in self._buffer:
                    continue
            if time.monotonic() > deadline:
                raise LinkLost(f"it gave no answer for {patience_s:g} s")
        self._heard_at = time.monotonic()
        return found

    def _take_packet(self) -> tuple[bytes, bool, bytes] | None:
        buffer, body = self._buffer, len(self._mark) + _HEADER_BYTES
        start = buffer.find(self._mark)
        del buffer[: start if start >= 0 else -len(self._mark)]
        if start < 0 or len(buffer) < body:
            return None
        header = bytes(buffer[len(self._mark) : body])
        try:
            end = body + int(header[2:], 16)
        except ValueError:
            raise LinkLost("it sent a damaged message") from None
        if len(buffer) < end:
            return None
        payload = bytes(buffer[body:end])
        del buffer[:end]
        return header[:1], header[1:2] == _LAST, payload


def document_in(kind: bytes, payload: bytes) -> dict[str, Any]:
    try:
        if kind == DOCUMENT and isinstance(document := json.loads(payload), dict):
            return document
    except (ValueError, RecursionError):
        pass
    raise LinkLost("it sent a damaged message")
