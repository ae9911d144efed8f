"""Routes for those who submit and watch jobs."""

from typing import Annotated

from fastapi import APIRouter, Header, Path, Query, Request, Response

from gpudoctor.coordinator.api.access import DirectRoute, Submitter, Viewer, hub_of
from gpudoctor.coordinator.api.bodies import (
    BYTES,
    admit_upload,
    no_content,
    read_document,
    read_upload,
    readable_reply,
    reply,
)
from gpudoctor.coordinator.api.downloads import download_blob
from gpudoctor.coordinator.api.openapi import exchange
from gpudoctor.coordinator.hub import Hub
from gpudoctor.coordinator.refusals import NotFound
from gpudoctor.coordinator.store import jobs, submissions, transcripts, uploads
from gpudoctor.coordinator.store.documents import verbatim
from gpudoctor.coordinator.store.session import Event
from gpudoctor.coordinator.validation import SHA256, check_fields_are_known
from gpudoctor.jobs.result import Verdict
from gpudoctor.jobs.spec import Kind
from gpudoctor.records import to_data
from gpudoctor.remote.protocol import (
    API_PREFIX,
    CHUNK_LIMIT_BYTES,
    FINAL_STATES,
    TRANSCRIPT_END_HEADER,
    Job,
    JobPage,
    State,
    Submission,
)

MAX_PAGE = 1000
SMALL_PIECE_BYTES = 256 << 10
"""Of a transcript, while slow clients hold memory."""

Digest = Annotated[str, Path(pattern=f"^{SHA256}$")]
Offset = Annotated[int, Query(ge=0, le=1 << 50)]
Wait = Annotated[
    float, Query(ge=0, allow_inf_nan=False, description="Seconds to hold the reply; 60 at most.")
]

router = APIRouter(prefix=API_PREFIX, tags=["jobs"], route_class=DirectRoute)


@router.head("/bundles/{sha256}", **exchange())
async def has_bundle(request: Request, caller: Submitter, sha256: Digest, size: Offset = 0) -> Response:
    """404 unless this token has uploaded the bundle; 413 or 507 if it could not upload `size` bytes."""
    hub = hub_of(request)
    try:
        await hub.transfer(uploads.require_bundle, hub.store, caller, sha256)
    except NotFound:
        admit_upload(request, "The bundle", size, "max_bundle_bytes")
        await hub.read(uploads.admit_bundle, caller, sha256, size)
        raise
    return no_content()


@router.put("/bundles/{sha256}", **exchange(bytes))
async def upload_bundle(request: Request, caller: Submitter, sha256: Digest) -> Response:
    hub = hub_of(request)
    async with read_upload(request, "The bundle", "max_bundle_bytes") as incoming:
        await hub.transfer(uploads.add_bundle, hub.store, caller, sha256, incoming)
    return no_content()


@router.post("/jobs", **exchange(Submission, Job, 201))
async def submit(request: Request, caller: Submitter) -> Response:
    submission, received = await read_document(request, Submission)
    check_fields_are_known(received, to_data(submission))
    return reply(await hub_of(request).write(submissions.submit, caller, submission, received, verbatim), 201)


@router.get("/jobs", **exchange(gives=JobPage))
async def list_jobs(
    request: Request,
    _: Viewer,
    state: State | None = None,
    kind: Kind | None = None,
    verdict: Verdict | None = None,
    host: str | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50,
    before: Annotated[str | None, Query(pattern="^[0-9]{1,18}$")] = None,
    user: str | None = None,
    command: Annotated[str | None, Query(description="Part of its first 500 characters.")] = None,
) -> Response:
    wanted = jobs.JobFilter(state, kind, verdict, host, user, command)
    return readable_reply(
        request, await hub_of(request).read(jobs.list_jobs, wanted, limit, before, verbatim)
    )


@router.get("/jobs/{job_id}", **exchange(gives=Job))
async def get_job(request: Request, _: Viewer, job_id: str, wait: Wait = 0) -> Response:
    """With `wait`, the reply is held until the job has ended."""
    hub = hub_of(request)
    job_id = await _whole_id(hub, job_id)
    with hub.watch(wait, Event("job", job_id)) as alarm:
        job = await hub.glance(jobs.get_job, job_id, verbatim)
        is_waiting = wait > 0
        while is_waiting and job.state not in FINAL_STATES:
            is_waiting = await alarm.wait()
            job = await hub.glance(jobs.get_job, job_id, verbatim)
    return readable_reply(request, job)


@router.get("/jobs/{job_id}/transcript", **exchange(gives=bytes))
async def read_transcript(
    request: Request, _: Viewer, job_id: str, offset: Offset = 0, wait: Wait = 0
) -> Response:
    """Up to 4 MiB from `offset`. With `wait`, the reply is held until there is more, or the job has ended."""
    piece = await _next_piece(hub_of(request), job_id, offset, wait)
    headers = {TRANSCRIPT_END_HEADER: str(piece.is_last).lower(), "X-Content-Type-Options": "nosniff"}
    return Response(piece.content, headers=headers, media_type=BYTES)


@router.get("/jobs/{job_id}/artifacts/{name:path}", **exchange(gives=bytes))
async def download_artifact(request: Request, _: Viewer, job_id: str, name: str) -> Response:
    hub = hub_of(request)
    return await download_blob(hub, name, await hub.read(uploads.artifact_of, job_id, name))


@router.post("/jobs/{job_id}/cancel", **exchange(gives=Job))
async def cancel(request: Request, caller: Submitter, job_id: str) -> Response:
    return readable_reply(request, await hub_of(request).write(submissions.cancel, caller, job_id, verbatim))


@router.post("/jobs/{job_id}/rerun", **exchange(gives=Job, status=201))
async def rerun(
    request: Request, caller: Submitter, job_id: str, idempotency_key: Annotated[str, Header()]
) -> Response:
    return readable_reply(
        request,
        await hub_of(request).write(submissions.rerun, caller, job_id, idempotency_key, verbatim),
        201,
    )


async def _next_piece(hub: Hub, job_id: str, offset: int, wait_s: float) -> transcripts.Piece:
    job_id = await _whole_id(hub, job_id)
    with hub.watch(wait_s, Event("transcript", job_id), Event("job", job_id)) as alarm:
        while True:
            limit = CHUNK_LIMIT_BYTES if hub.unsent.is_nearly_empty else SMALL_PIECE_BYTES
            piece = await hub.transfer(transcripts.read_transcript, hub.store, job_id, offset, limit)
            if piece.content or piece.is_last or not await alarm.wait():
                return piece


async def _whole_id(hub: Hub, reference: str) -> str:
    """Events name a job by its whole id."""
    if len(reference) == jobs.ID_CHARS:
        return reference.lower()
    return (await hub.read(jobs.get_job, reference, verbatim)).id
