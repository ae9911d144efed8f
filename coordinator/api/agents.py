"""Routes for agents. Every one is safe to repeat."""

import asyncio
from typing import Annotated

import structlog
from fastapi import APIRouter, Query, Request, Response

from gpudoctor.coordinator.api.access import DirectRoute, EnrolledHost, Enroller, hub_of
from gpudoctor.coordinator.api.bodies import (
    no_content,
    read_bytes,
    read_document,
    read_record,
    read_upload,
    reply,
)
from gpudoctor.coordinator.api.downloads import download
from gpudoctor.coordinator.api.jobs import Offset
from gpudoctor.coordinator.api.openapi import exchange
from gpudoctor.coordinator.dispatcher import Dispatcher
from gpudoctor.coordinator.refusals import Refusal, TooLarge
from gpudoctor.coordinator.store import hosts, leases, offers, transcripts, uploads
from gpudoctor.coordinator.store.leases import Holder
from gpudoctor.coordinator.store.session import Event
from gpudoctor.coordinator.store.tokens import Caller
from gpudoctor.coordinator.validation import SHA256, check_artifact_name
from gpudoctor.remote import protocol

MAX_ATTEMPTS = 10_000
log = structlog.get_logger()
router = APIRouter(prefix=f"{protocol.API_PREFIX}/agent", tags=["agents"], route_class=DirectRoute)

_ATTEMPT_PARAMETERS = [
    {"name": name, "in": place, "required": True, "schema": {"type": "string"}}
    for name, place in (("attempt_id", "path"), (protocol.ATTEMPT_TOKEN_HEADER, "header"))
]


def _holder(request: Request, host: Caller) -> Holder:
    """Not a dependency, since solving one would double the cost of the calls that every job makes."""
    if (token := request.headers.get(protocol.ATTEMPT_TOKEN_HEADER)) is None:
        raise Refusal(
            f"The request has no {protocol.ATTEMPT_TOKEN_HEADER} header.",
            "Send the token of the claim's reply.",
        )
    return Holder(host.id, request.path_params["attempt_id"], token)


def _dispatcher(request: Request) -> Dispatcher:
    dispatcher: Dispatcher = request.app.state.dispatcher
    return dispatcher


@router.post("/enrol", **exchange(protocol.Enrolment, protocol.Terms))
async def enrol(request: Request, caller: Enroller) -> Response:
    hub, enrolment = hub_of(request), await read_record(request, protocol.Enrolment)
    await hub.write(hosts.enrol, caller, enrolment)
    log.info("host-enrolled", host=enrolment.name)
    return reply(hub.settings.terms)


@router.put("/offer", **exchange(protocol.Offer))
async def offer(request: Request, host: EnrolledHost) -> Response:
    await hub_of(request).write(offers.record_offer, host, *await read_document(request, protocol.Offer))
    return no_content()


@router.post("/heartbeat", **exchange(protocol.Heartbeat, protocol.Orders))
async def heartbeat(request: Request, host: EnrolledHost) -> Response:
    hub, beat = hub_of(request), await read_record(request, protocol.Heartbeat)
    if len(beat.attempts) > MAX_ATTEMPTS:
        raise TooLarge("The heartbeat", MAX_ATTEMPTS, unit="attempts")
    if beat.paused:
        _dispatcher(request).dismiss(host)
    with hub.watch(min(beat.wait_s, hub.settings.heartbeat_s), Event("orders", host.name)) as alarm:
        orders = await hub.write(leases.heartbeat, host, beat)
        # An order may concern an attempt claimed after this heartbeat was sent, so any ends the wait.
        if not (orders.cancel or orders.check) and await alarm.wait():
            orders = await hub.write(leases.heartbeat, host, beat)
    return reply(orders)


@router.post("/claim", **exchange(protocol.ClaimRequest, protocol.Attempt, or_nothing=True))
async def claim(request: Request, host: EnrolledHost) -> Response:
    """Held until there is a job for this host. The status is 204 if none came."""
    hub, wanted = hub_of(request), await read_record(request, protocol.ClaimRequest)
    with hub.watch(wanted.wait_s, Event("host", host.name)) as alarm:
        hung_up = asyncio.ensure_future(request.receive())
        hung_up.add_done_callback(lambda _: alarm.end())
        try:
            attempt = await _dispatcher(request).claim(host, wanted, alarm)
            if attempt and hung_up.done():
                await hub.write(leases.release, Holder(host.id, attempt.id, attempt.token))
                return no_content()
        finally:
            hung_up.cancel()
    if attempt is None:
        return no_content()
    log.info("job-claimed", job=attempt.job_id, attempt=attempt.id, host=host.name)
    return reply(attempt)


@router.get("/attempts/{attempt_id}/bundle", **exchange(gives=bytes, parameters=_ATTEMPT_PARAMETERS))
async def download_bundle(request: Request, host: EnrolledHost) -> Response:
    hub, holder = hub_of(request), _holder(request, host)
    bundle = await hub.read(uploads.bundle_of, holder)
    return await download(hub, "bundle.tar.gz", bundle.size, uploads.read_bundle(hub.store, bundle))


@router.post("/attempts/{attempt_id}/start", **exchange(parameters=_ATTEMPT_PARAMETERS))
async def start(request: Request, host: EnrolledHost) -> Response:
    """Must succeed before the program may run."""
    holder = _holder(request, host)
    await hub_of(request).write(leases.start, holder)
    return no_content()


@router.post("/attempts/{attempt_id}/release", **exchange(parameters=_ATTEMPT_PARAMETERS))
async def release(request: Request, host: EnrolledHost) -> Response:
    """Gives back a claim that never started."""
    holder = _holder(request, host)
    await hub_of(request).write(leases.release, holder)
    return no_content()


@router.put(
    "/attempts/{attempt_id}/transcript", **exchange(bytes, protocol.Receipt, parameters=_ATTEMPT_PARAMETERS)
)
async def append_transcript(request: Request, host: EnrolledHost, offset: Offset) -> Response:
    holder = _holder(request, host)
    content = await read_bytes(request, protocol.CHUNK_LIMIT_BYTES)
    return reply(protocol.Receipt(await hub_of(request).write(transcripts.append, holder, offset, content)))


@router.put("/attempts/{attempt_id}/artifacts/{name:path}", **exchange(bytes, parameters=_ATTEMPT_PARAMETERS))
async def upload_artifact(
    request: Request, host: EnrolledHost, name: str, sha256: Annotated[str, Query(pattern=f"^{SHA256}$")]
) -> Response:
    hub, holder = hub_of(request), _holder(request, host)
    check_artifact_name(name)
    await hub.read(leases.require_attempt, holder)
    async with read_upload(request, "The artifact", "max_artifact_bytes") as incoming:
        await hub.transfer(uploads.add_artifact, hub.store, holder, name, sha256, incoming)
    return no_content()


@router.post("/attempts/{attempt_id}/finish", **exchange(protocol.Completion, parameters=_ATTEMPT_PARAMETERS))
async def finish(request: Request, host: EnrolledHost) -> Response:
    hub, holder = hub_of(request), _holder(request, host)
    completion, received = await read_document(request, protocol.Completion, "max_result_bytes")
    await hub.transfer(transcripts.finish, hub.store, holder, completion, received)
    log.info("attempt-finished", attempt=holder.attempt_id, verdict=completion.result.verdict)
    return no_content()
