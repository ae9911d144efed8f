"""The agent's side of the HTTP API. Every call is safe to repeat."""

import dataclasses
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol, TypeVar
from urllib.parse import quote

import structlog

from gpudoctor.agent.spool import Record
from gpudoctor.errors import GpuDoctorError
from gpudoctor.remote.connection import TRANSFER_TIMEOUT_S, Connection, RefusedError, pauses
from gpudoctor.remote.protocol import (
    ATTEMPT_TOKEN_HEADER,
    CHUNK_LIMIT_BYTES,
    Artifact,
    Attempt,
    ClaimRequest,
    Completion,
    Enrolment,
    Heartbeat,
    Offer,
    Orders,
    Receipt,
    Terms,
)

T = TypeVar("T")

LONGEST_PAUSE_S = 3.0
log = structlog.get_logger()


def retry(what: str, call: Callable[[], T], *, until: Callable[[], bool] = lambda: False) -> T:
    """Repeat `call` through outages and a full disk at the coordinator. A final refusal is raised."""
    waits = pauses(LONGEST_PAUSE_S)
    has_failed = False
    while True:
        try:
            answer = call()
        except GpuDoctorError as error:
            is_final = isinstance(error, RefusedError) and error.status not in (429, 507)
            if is_final or error.reason == "too-large" or until():
                raise
            if not has_failed:
                log.warning("call-failed", call=what, error=error.message)
            has_failed = True
            time.sleep(next(waits))
        else:
            if has_failed:
                log.info("call-recovered", call=what)
            return answer


class AttemptLink(Protocol):
    """The calls that concern one attempt. A Slurm node makes them to its bridge, not to the coordinator."""

    def download_bundle(self, record: Record, sha256: str, target: Path, limit_bytes: int) -> None: ...

    def start(self, record: Record) -> None: ...

    def put_transcript(self, record: Record, offset: int, data: bytes) -> int:
        """Returns where the other side's copy now ends, which after a wrong offset is where to go on."""

    def put_artifact(self, record: Record, artifact: Artifact, source: Path) -> None: ...

    def finish(self, record: Record, completion: Completion) -> None: ...


class Link(AttemptLink):
    def __init__(self, connection: Connection, instance: str | None = None) -> None:
        self._connection = connection
        self._instance = instance
        self._began = time.monotonic()

    def enrol(self, enrolment: Enrolment) -> Terms:
        return self._connection.parse(Terms, self._connection.send("POST", "/agent/enrol", enrolment))

    def offer(self, offer: Offer) -> None:
        self._connection.tell("PUT", "/agent/offer", dataclasses.replace(offer, instance=self._instance))

    def heartbeat(self, beat: Heartbeat) -> Orders:
        beat = dataclasses.replace(beat, instance=self._instance, uptime_s=time.monotonic() - self._began)
        reply = self._connection.send("POST", "/agent/heartbeat", beat, held_s=beat.wait_s)
        return self._connection.parse(Orders, reply)

    def claim(self, request: ClaimRequest) -> Attempt | None:
        request = dataclasses.replace(request, instance=self._instance)
        reply = self._connection.send("POST", "/agent/claim", request, held_s=request.wait_s)
        return None if reply.status == 204 else self._connection.parse(Attempt, reply)

    def download_bundle(self, record: Record, sha256: str, target: Path, limit_bytes: int) -> None:
        self._connection.download(
            sha256=sha256, target=target, limit_bytes=limit_bytes, **_route(record, "bundle")
        )

    def start(self, record: Record) -> None:
        self._connection.tell("POST", **_route(record, "start"))

    def release(self, record: Record) -> None:
        self._connection.tell("POST", **_route(record, "release"))

    def put_transcript(self, record: Record, offset: int, data: bytes) -> int:
        # A tunnel or a proxy takes the piece at once, and the receipt comes only when it has passed it on.
        held_s = TRANSFER_TIMEOUT_S * len(data) / CHUNK_LIMIT_BYTES
        try:
            reply = self._connection.send(
                "PUT", content=data, params={"offset": offset}, held_s=held_s, **_route(record, "transcript")
            )
        except RefusedError as error:
            if error.reason == "wrong-offset" and error.offset is not None:
                return error.offset
            raise
        return self._connection.parse(Receipt, reply).offset

    def put_artifact(self, record: Record, artifact: Artifact, source: Path) -> None:
        with source.open("rb") as file:
            self._connection.tell(
                "PUT",
                content=file,
                params={"sha256": artifact.sha256},
                held_s=TRANSFER_TIMEOUT_S,
                **_route(record, f"artifacts/{quote(artifact.name)}"),
            )

    def finish(self, record: Record, completion: Completion) -> None:
        # The coordinator answers once the transcript is in its blob store.
        self._connection.tell("POST", body=completion, held_s=TRANSFER_TIMEOUT_S, **_route(record, "finish"))


def _route(record: Record, action: str) -> dict[str, Any]:
    return {
        "path": f"/agent/attempts/{quote(record.id, safe='')}/{action}",
        "headers": {ATTEMPT_TOKEN_HEADER: record.token},
    }


# Released names.
persist = retry
