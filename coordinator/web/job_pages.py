"""The list of jobs, one job, and two profiles or traces side by side."""

import functools
import secrets
from typing import Annotated, Literal, get_args

from fastapi import Query, Response

from gpudoctor.coordinator.api.access import SUBMITTERS, require_role
from gpudoctor.coordinator.refusals import Refusal, StateConflict
from gpudoctor.coordinator.store import Store, jobs, submissions, transcripts, uploads
from gpudoctor.coordinator.store.blobs import PIECE_BYTES
from gpudoctor.coordinator.web.responses import page_router, redirect, render
from gpudoctor.coordinator.web.visits import Form, SignedIn, Visit
from gpudoctor.errors import UsageError
from gpudoctor.jobs.comparison import COMPARISONS, compare_results
from gpudoctor.jobs.pages.excerpts import Excerpt, excerpt, tool_logs
from gpudoctor.jobs.result import Result, Verdict
from gpudoctor.jobs.spec import KINDS, Kind
from gpudoctor.remote.protocol import Job, State
from gpudoctor.remote.suggestions import render_for_job

JOBS_PER_PAGE = 50
OTHER_PROFILES = 30

Unset = Literal[""]
"""What a form sends for a filter that is not set."""

router = page_router()


@router.get("/jobs")
def list_jobs(
    visit: SignedIn,
    state: Literal[State, Unset] = "",
    kind: Kind | Unset = "",
    verdict: Literal[Verdict, Unset] = "",
    host: str = "",
    user: str = "",
    command: str = "",
    before: Annotated[str, Query(pattern="^[0-9]{0,18}$")] = "",
) -> Response:
    wanted = jobs.JobFilter(
        state or None,
        kind or None,
        verdict or None,
        *(each.strip() or None for each in (host, user, command)),
    )
    return render(
        visit.request,
        "jobs.html",
        listing=jobs.list_jobs(visit.store, wanted, JOBS_PER_PAGE, before),
        wanted=wanted,
        is_filtered=wanted != jobs.JobFilter(),
        before=before,
        choices={"state": get_args(State), "kind": KINDS, "verdict": get_args(Verdict)},
    )


@router.get("/jobs/{reference}")
def show_job(visit: SignedIn, reference: str) -> Response:
    job = jobs.get_job(visit.store, reference)
    render_for_job(job)
    return render(
        visit.request,
        "job.html",
        job=job,
        result=job.result,
        **_quotes(visit.store, job),
        may_act=submissions.may_act_on(visit.store, visit.caller, job.id),
        rerun_key=secrets.token_urlsafe(),
        comparable=_comparable(visit, job),
    )


def _quotes(store: Store, job: Job) -> dict[str, object]:
    """The ends of the transcript and of the tools' logs. A lost blob hides nothing but itself."""

    def read(offset: int, length: int) -> bytes:
        return transcripts.read_transcript(store, job.id, offset, length).content

    def quote(name: str) -> Excerpt:
        blob = uploads.artifact_of(store, job.id, name)
        if blob.size > PIECE_BYTES:
            return excerpt(blob.size, functools.partial(store.blobs.read, blob.key))
        whole = b"".join(uploads.read_blob(store, blob))
        return excerpt(blob.size, lambda offset, length: whole[offset : offset + length])

    names = tool_logs(job.result, {file.name for file in job.artifacts if file.size}) if job.result else []
    logs, shown, lost_logs, unreadable = {}, Excerpt(""), {}, None
    for name in names:
        try:
            logs[name] = quote(name)
        except Refusal as refusal:
            lost_logs[name] = str(refusal)
    try:
        shown = excerpt(job.transcript_size, read)
    except Refusal as refusal:
        unreadable = str(refusal)
    return {"excerpt": shown, "logs": logs, "lost_logs": lost_logs, "unreadable": unreadable}


def _comparable(visit: Visit, job: Job) -> list[Job] | None:
    """Recent jobs of its kind, those of the same command first. None if it has nothing to compare."""
    if not _has_times(job):
        return None
    recent = jobs.list_jobs(
        visit.store, jobs.JobFilter(kind=job.spec.kind, verdict="clean"), OTHER_PROFILES
    ).jobs
    others = (each for each in recent if each.id != job.id)
    return sorted(others, key=lambda each: each.spec.command != job.spec.command)


@router.post("/jobs/{reference}/cancel")
def cancel(visit: SignedIn, _: Form, reference: str) -> Response:
    require_role(visit.caller, SUBMITTERS)
    return redirect(f"/jobs/{submissions.cancel(visit.store, visit.caller, reference).id}")


@router.post("/jobs/{reference}/rerun")
def rerun(visit: SignedIn, form: Form, reference: str) -> Response:
    require_role(visit.caller, SUBMITTERS)
    job = submissions.rerun(visit.store, visit.caller, reference, form.get("key", ""))
    return redirect(f"/jobs/{job.id}")


@router.get("/compare")
def compare(
    visit: SignedIn, before: str = "", after: str = "", job: str = "", other: str = "", id: str = ""
) -> Response:
    """A job's page sends itself and another job, of which the older is the baseline."""
    references = (job, id.strip() or other) if job else (before, after)
    if not all(references):
        raise Refusal(
            "A comparison needs two profiles or traces.", "Open such a job's page, and choose Compare."
        )
    old, new = (jobs.get_job(visit.store, reference.strip()) for reference in references)
    if job:
        old, new = sorted((old, new), key=lambda each: each.submitted_at)
        return redirect(f"/compare?before={old.id}&after={new.id}")
    try:
        diff = compare_results(_timed(old), _timed(new))
    except UsageError as error:
        raise StateConflict(error.message, error.remedy) from None
    return render(visit.request, "compare.html", before=old, after=new, diff=diff)


def _has_times(job: Job) -> bool:
    return bool(
        job.result and job.result.kind in COMPARISONS and (job.result.launches or job.result.timeline)
    )


def _timed(job: Job) -> Result:
    if not (job.result and _has_times(job)):
        raise StateConflict(
            f"Job {job.id} holds no profile or trace.", "Compare two such jobs that have finished."
        )
    return job.result
