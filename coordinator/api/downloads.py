"""Files as replies. Each is an attachment: a job chose its bytes, and a browser must not render them."""

import asyncio
from collections.abc import Iterator
from urllib.parse import quote

import structlog
from fastapi import Response
from starlette.types import Receive, Scope, Send

from gpudoctor.coordinator.api.bodies import BYTES
from gpudoctor.coordinator.hub import Hub
from gpudoctor.coordinator.refusals import Refusal, Unavailable
from gpudoctor.coordinator.store.uploads import Blob, StoredFile, read_blob

log = structlog.get_logger()


class _Download(Response):
    """Holds one piece at a time, and nothing once its client has left."""

    def __init__(self, hub: Hub, headers: dict[str, str], first: bytes, rest: Iterator[bytes]) -> None:
        super().__init__(headers=headers, media_type=BYTES)
        self._hub, self._piece, self._rest = hub, first, rest

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        left = asyncio.ensure_future(_until_gone(receive))
        try:
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            while self._piece and not left.done():
                await send({"type": "http.response.body", "body": self._piece, "more_body": True})
                self._piece = b""
                await send({"type": "http.response.body", "more_body": True})  # Waits until it has gone out.
                self._piece = await self._hub.transfer(next, self._rest, b"")
            await send({"type": "http.response.body"})
        except Refusal as refusal:
            # The status has gone out. The connection closes short of Content-Length, which tells the client.
            log.error("download-cut", reason=refusal.reason, error=refusal.message)
        finally:
            left.cancel()
            self._piece, self._rest = b"", iter(())


async def _until_gone(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def download_blob(hub: Hub, name: str, blob: StoredFile | Blob) -> Response:
    return await download(hub, name, blob.size, read_blob(hub.store, StoredFile(*blob)))


async def download(hub: Hub, name: str, size: int, pieces: Iterator[bytes]) -> Response:
    """`pieces` may block, and must add up to `size`."""
    if not hub.unsent.make_room():
        raise Unavailable("The coordinator is busy with other downloads.", "Try again.", reason="busy")
    # Read before the status is sent, so that a missing blob is a refusal and not a cut reply.
    first = await hub.transfer(next, pieces, b"")
    return _Download(hub, {"Content-Length": str(size), **_headers(name)}, first, pieces)


def attachment(name: str, content: bytes) -> Response:
    return Response(content, headers=_headers(name), media_type=BYTES)


def _headers(name: str) -> dict[str, str]:
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], safe='')}",
        "X-Content-Type-Options": "nosniff",
    }
