"""Bounds what a connection may do before and after its route, which uvicorn leaves open."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from gpudoctor.coordinator.refusals import TooLarge
from gpudoctor.coordinator.unsent import Unsent
from gpudoctor.records import to_json
from gpudoctor.remote.protocol import Problem

MAX_HEAD_BYTES = 64 << 10


def bounded_connection(
    request_wait_s: float, unsent: Callable[[], Unsent] | None = None
) -> type[asyncio.Protocol]:
    """A connection has `request_wait_s` to send a request's head, or the rest of a refused body."""

    class Connection(HttpToolsProtocol):
        _hang_up: asyncio.TimerHandle | None = None
        _head_bytes = 0
        _closes_after_body = False

        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            super().connection_made(transport)
            self._start_clock()

        def connection_lost(self, exc: Exception | None) -> None:
            self._stop_clock()
            if unsent:
                unsent().release(self.transport)
            super().connection_lost(exc)

        def pause_writing(self) -> None:
            super().pause_writing()
            if unsent:
                unsent().hold(self.transport)

        def resume_writing(self) -> None:
            if unsent:
                unsent().release(self.transport)
            super().resume_writing()

        def data_received(self, data: bytes) -> None:
            if self.cycle is None or self.cycle.response_complete:
                self._start_clock()
            self._head_bytes += len(data)
            super().data_received(data)
            if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
                self._refuse_head()

        def on_headers_complete(self) -> None:
            self._stop_clock()
            self._head_bytes = 0
            super().on_headers_complete()
            # Closing in the middle of a refused body would reset the connection and lose the refusal.
            self._closes_after_body, self.cycle.keep_alive = not self.cycle.keep_alive, True

        def on_body(self, body: bytes) -> None:
            self._head_bytes = 0
            super().on_body(body)

        def on_message_complete(self) -> None:
            super().on_message_complete()
            if self._closes_after_body:
                self.shutdown()

        def on_response_complete(self) -> None:
            super().on_response_complete()
            if self.cycle.response_complete and self.cycle.more_body:
                self._start_clock()

        def _start_clock(self) -> None:
            self._hang_up = self._hang_up or self.loop.call_later(request_wait_s, self.transport.abort)

        def _stop_clock(self) -> None:
            if self._hang_up:
                self._hang_up.cancel()
                self._hang_up = None

        def _refuse_head(self) -> None:
            error = TooLarge("The request's head", MAX_HEAD_BYTES)
            body = to_json(Problem(error.reason, error.message, error.remedy))
            status = HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
            head = (
                f"HTTP/1.1 {status.value} {status.phrase}\r\nconnection: close\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            )
            self.transport.write(head.encode() + body)
            self.transport.close()

    return Connection
