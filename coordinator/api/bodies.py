"""Request and reply bodies. One is read only once its caller is known, and only up to its limit."""

import asyncio
import contextlib
import sys
from collections.abc import AsyncIterator
from typing import Any, TypeVar

import msgspec
from fastapi import Request, Response
from starlette.requests import ClientDisconnect

from gpudoctor.coordinator.api.access import hub_of
from gpudoctor.coordinator.api.version_1 import as_version_1, is_version_1_client
from gpudoctor.coordinator.refusals import Refusal, Stalled, TooLarge
from gpudoctor.coordinator.store.blobs import PIECE_BYTES, Incoming, require_room
from gpudoctor.records import from_data, to_json

T = TypeVar("T")

MAX_DEPTH = 32
BYTES = "application/octet-stream"


def reply(record: object, status: int = 200) -> Response:
    return Response(to_json(record), status, media_type="application/json")


def readable_reply(request: Request, record: object, status: int = 200) -> Response:
    """For jobs and hosts, which can hold values that the caller's release would refuse."""
    return reply(as_version_1(record) if is_version_1_client(request) else record, status)


def no_content() -> Response:
    return Response(status_code=204)


async def read_bytes(request: Request, limit: int, setting: str | None = None) -> bytes:
    return b"".join([piece async for piece in _pieces(request, "The request", limit, setting)])


async def read_document(request: Request, kind: type[T], setting: str = "max_body_bytes") -> tuple[T, Any]:
    """The record, and the data that it came from, which may hold a later release's fields too."""
    content = await read_bytes(request, getattr(hub_of(request).settings, setting), setting)
    try:
        data = msgspec.json.decode(content or b"{}")
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(f"The request is not JSON: {error}.", "See /openapi.json for its form.") from None
    _check_depth(data)
    return from_data(kind, data, "The request"), data


def _check_depth(data: Any) -> None:
    """Unknown fields are passed on, so one deep document could break everyone's listings."""
    level: list[Any] = [[data]]
    for _ in range(MAX_DEPTH + 1):
        inside = (part.values() if isinstance(part, dict) else part for part in level)
        if not (level := [value for values in inside for value in values if isinstance(value, dict | list)]):
            return
    raise TooLarge("The request's nesting", MAX_DEPTH, unit="levels")


async def read_record(request: Request, kind: type[T]) -> T:
    return (await read_document(request, kind))[0]


def admit_upload(request: Request, what: str, size: int, setting: str) -> None:
    hub = hub_of(request)
    if size > (limit := getattr(hub.settings, setting)):
        raise TooLarge(what, limit, setting)
    require_room(hub.store.blobs.staging, size)


@contextlib.asynccontextmanager
async def read_upload(request: Request, what: str, setting: str) -> AsyncIterator[Incoming]:
    """The body in a temporary file."""
    hub = hub_of(request)
    admit_upload(request, what, _declared_size(request), setting)
    with Incoming(hub.store.blobs) as incoming:
        gathered = bytearray()
        async for piece in _pieces(request, what, getattr(hub.settings, setting), setting):
            gathered += piece
            if len(gathered) >= PIECE_BYTES:
                await hub.transfer(incoming.write, bytes(gathered))
                gathered.clear()
        await hub.transfer(incoming.write, bytes(gathered))
        yield incoming


def _declared_size(request: Request) -> int:
    return int(request.headers.get("content-length") or 0)


async def _pieces(request: Request, what: str, limit: int, setting: str | None) -> AsyncIterator[bytes]:
    if (declared := _declared_size(request)) > limit:
        raise TooLarge(what, limit, setting)
    size, pieces, stall_s = 0, request.stream(), hub_of(request).settings.stall_s
    while piece := await _next_piece(pieces, stall_s):
        size += len(piece)
        if size > limit:
            raise TooLarge(what, limit, setting)
        yield piece
        if size == declared:
            return
    if size < declared:  # uvicorn drops the body of a request that asks to change protocols.
        raise Refusal("The request's body did not arrive.", "Use HTTP/1.1, without an Upgrade header.")


async def _next_piece(pieces: AsyncIterator[bytes], stall_s: float) -> bytes:
    try:
        if sys.version_info < (3, 11):
            return await asyncio.wait_for(anext(pieces, b""), stall_s)
        async with asyncio.timeout(stall_s):  # Unlike wait_for, it needs no task for each piece.
            return await anext(pieces, b"")
    except (asyncio.TimeoutError, ClientDisconnect):
        raise Stalled("The request's body stopped arriving.", "Send it again.") from None
