"""A job's transcript, live or page by page, and its downloads."""

import codecs

from fastapi import Response
from fastapi.responses import JSONResponse

from gpudoctor.coordinator.api.access import hub_of
from gpudoctor.coordinator.api.downloads import attachment, download, download_blob
from gpudoctor.coordinator.api.jobs import Offset
from gpudoctor.coordinator.refusals import StateConflict
from gpudoctor.coordinator.store import Store, jobs, uploads
from gpudoctor.coordinator.store.blobs import PIECE_BYTES, verified
from gpudoctor.coordinator.store.documents import verbatim
from gpudoctor.coordinator.store.transcripts import read_transcript
from gpudoctor.coordinator.web.responses import page_router, render
from gpudoctor.coordinator.web.visits import SignedIn
from gpudoctor.jobs.pages.excerpts import TAIL_BYTES, as_text, whole_characters
from gpudoctor.records import to_json
from gpudoctor.remote.protocol import Job
from gpudoctor.text import printable

PAGE_BYTES = 128 << 10

router = page_router()


@router.get("/jobs/{reference}/live")
def follow(visit: SignedIn, reference: str, offset: Offset) -> Response:
    """What is new since `offset`. A reader that has fallen behind gets only the end."""
    job = jobs.get_job(visit.store, reference, verbatim)
    wanted = max(offset, job.transcript_size - TAIL_BYTES)
    start, content = _read_span(visit.store, job, wanted, TAIL_BYTES)
    # Half a character, or half a CRLF, waits for its other half.
    _, whole = codecs.utf_8_decode(content, "replace", False)
    content = content[:whole].removesuffix(b"\r")
    news = {"text": printable(as_text(content)), "skipped": wanted - offset, "offset": start + len(content)}
    # With its carriage returns, since a progress bar may redraw a line that the page already has.
    news["written"] = "\r".join(printable(as_text(piece)) for piece in content.split(b"\r"))
    return JSONResponse({"state": job.state, "waiting": printable(job.waiting or ""), **news})


@router.get("/jobs/{reference}/transcript")
def read_page(visit: SignedIn, reference: str, offset: Offset = 0) -> Response:
    job = jobs.get_job(visit.store, reference, verbatim)
    wanted = offset if offset < job.transcript_size else max(job.transcript_size - PAGE_BYTES, 0)
    start, content = _read_span(visit.store, job, wanted, PAGE_BYTES)
    span = {"start": start, "end": start + len(content), "step": PAGE_BYTES}
    return render(visit.request, "transcript.html", job=job, text=as_text(content), **span)


def _read_span(store: Store, job: Job, start: int, length: int) -> tuple[int, bytes]:
    def read(offset: int, limit: int) -> bytes:
        return read_transcript(store, job.id, offset, limit).content

    return whole_characters(read, job.transcript_size, start, length)


@router.get("/jobs/{reference}/output.log")
async def download_transcript(visit: SignedIn, reference: str) -> Response:
    hub = hub_of(visit.request)
    job = await hub.read(jobs.get_job, reference, verbatim)
    size, step = job.transcript_size, PIECE_BYTES
    pieces = (
        read_transcript(visit.store, job.id, offset, min(step, size - offset)).content
        for offset in range(0, size, step)
    )
    name = f"{job.id}-output.log"
    return await download(hub, name, size, verified(pieces, name, size, job.transcript_sha256))


@router.get("/jobs/{reference}/result.json")
def download_result(visit: SignedIn, reference: str) -> Response:
    job = jobs.get_job(visit.store, reference, verbatim)
    if job.result is None:
        raise StateConflict(f"Job {job.id} has not ended, so it has no result.", "Wait for it.")
    return attachment(f"{job.id}-result.json", to_json(job.result, indent=True))


@router.get("/jobs/{reference}/files/{name:path}")
async def download_artifact(visit: SignedIn, reference: str, name: str) -> Response:
    hub = hub_of(visit.request)
    return await download_blob(hub, name, await hub.read(uploads.artifact_of, reference, name))
