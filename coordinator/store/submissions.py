"""What users do to jobs: submit, rerun and cancel."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from gpudoctor.coordinator.matching import Needs
from gpudoctor.coordinator.refusals import Forbidden, StateConflict, TooMany
from gpudoctor.coordinator.store import Store, audit, states
from gpudoctor.coordinator.store.blobs import require_room
from gpudoctor.coordinator.store.documents import Reading, document, parsed, verbatim
from gpudoctor.coordinator.store.jobs import find_job, get_job, job_from_row, searchable_command
from gpudoctor.coordinator.store.session import Row, Session
from gpudoctor.coordinator.store.tokens import Caller, digest
from gpudoctor.coordinator.store.uploads import use_bundle
from gpudoctor.coordinator.validation import check_idempotency_key, check_submission
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.secrets import masked_spec
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.records import to_data
from gpudoctor.remote.protocol import Job, Placement, Submission


def submit(
    store: Store,
    caller: Caller,
    submission: Submission,
    received: Mapping[str, Any] | None = None,
    read: Reading = parsed,
) -> Job:
    check_submission(submission, store.settings.max_argv_bytes)
    received = received or {}
    spec = {**to_data(submission.spec), **received.get("spec", {}), "secret_names": list(submission.secrets)}
    shown = masked_spec(spec, submission.secrets.values()) if submission.secrets else None
    fields = {
        "kind": submission.spec.kind,
        "needs": Needs.of(submission.spec, submission.placement).key,
        "spec": document(spec),
        "shown_spec": shown and document(shown),
        "command": searchable_command(shown or spec),
        "placement": document(submission.placement, received.get("placement")),
        "bundle": submission.bundle,
        "secrets": document(submission.secrets) if submission.secrets else None,
    }
    with store.database.write() as session:
        blob = submission.bundle and use_bundle(session, caller, submission.bundle)
        added = _add(store, session, caller, submission.idempotency_key, {**fields, "bundle_blob": blob})
    return _job(store, added, read)


def rerun(store: Store, caller: Caller, reference: str, idempotency_key: str, read: Reading = parsed) -> Job:
    """A new job with the same spec, placement and bundle."""
    check_idempotency_key(idempotency_key)
    with store.database.write() as session:
        job_id = _own_job(session, caller, reference).id
        # The lock keeps retention from taking the bundle away in between.
        old = session.one(
            """SELECT kind, needs, spec, shown_spec, placement, bundle, bundle_blob, secrets, command,
                   id AS rerun_of
               FROM jobs WHERE id = :id FOR UPDATE""",
            id=job_id,
        )
        if old is None or old.secrets == "":
            raise StateConflict(
                f"Job {job_id} had secrets, which were dropped when it ended."
                if old
                else "The job has expired.",
                "Submit it again with its original command.",
                reason="cannot-rerun",
            )
        added = _add(store, session, caller, idempotency_key, old._asdict(), f"rerun of {job_id}")
    return _job(store, added, read)


def cancel(store: Store, caller: Caller, reference: str, read: Reading = parsed) -> Job:
    """A job that has not started ends at once; a running one, when its host has stopped it."""
    before = get_job(store, reference, verbatim)
    why_it_waited = f" {before.waiting}" if before.no_host_can_run else ""
    with store.database.write() as session:
        job_id = _own_job(session, caller, before.id).id
        if states.request_cancel(session, job_id, caller.name):
            job = find_job(session, job_id, "kind, host, started_at")
            if job.started_at is None:
                message = f"{caller.name} cancelled the job before it started.{why_it_waited}"
                result = Result(kind=job.kind, verdict="inconclusive", reason="cancelled", message=message)
                states.end(session, job_id, "cancelled", result)
            if job.host:
                session.announce("orders", job.host)
            audit.record(session, str(caller), "job.cancel", job_id)
    return get_job(store, job_id, read)


def may_act_on(store: Store, caller: Caller, job_id: str) -> bool:
    """Whether the caller may cancel or rerun the job."""
    with store.database.read() as session:
        return _is_entitled(caller, find_job(session, job_id, "token_id"))


def _is_entitled(caller: Caller, job: Row) -> bool:
    """By the token's id, since several tokens may have one name."""
    return caller.role == "admin" or job.token_id == caller.id


def _own_job(session: Session, caller: Caller, reference: str) -> Row:
    job = find_job(session, reference, "id, token_id, submitter")
    if not _is_entitled(caller, job):
        raise Forbidden(f"Job {job.id} belongs to {job.submitter}.", "Use that token, or an admin's.")
    return job


def _add(
    store: Store,
    session: Session,
    caller: Caller,
    key: str,
    fields: dict[str, Any],
    detail: str | None = None,
) -> Row | str:
    """The new job's row, or the id of the one that this key has made before."""
    submit_key = digest(f"{caller.id} {key}")[:32]
    row = states.enqueue(session, submit_key=submit_key, token_id=caller.id, submitter=caller.name, **fields)
    if row:
        _require_room(store, session)
        audit.record(session, str(caller), "job.submit", row.id, detail or fields["kind"])
        return row
    earlier = session.one(
        "SELECT id, spec, shown_spec, placement, bundle FROM jobs WHERE submit_key = :key", key=submit_key
    )
    if _request(earlier._asdict()) != _request(fields):
        raise StateConflict(
            f"This idempotency key was used for another job, {earlier.id}.",
            "Use a new key.",
            reason="key-reused",
        )
    return earlier.id


def _request(job: Mapping[str, Any]) -> tuple[object, ...]:
    """What was asked for, whichever release stored it."""
    spec = dataclasses.replace(parsed(JobSpec, job["shown_spec"] or job["spec"]), include=[], secret_names=[])
    return spec, parsed(Placement, job["placement"]), job["bundle"]


def _job(store: Store, added: Row | str, read: Reading) -> Job:
    return get_job(store, added, read) if isinstance(added, str) else job_from_row(store, added, read)


def _require_room(store: Store, session: Session) -> None:
    require_room(store.blobs.staging)
    limit = store.settings.max_queued_jobs
    store.queued_at_most += 1
    if store.queued_at_most > limit:
        store.queued_at_most = session.one("SELECT count(*) FROM jobs WHERE queue IS NOT NULL")[0]
    if store.queued_at_most > limit:
        raise TooMany(
            f"The queue is full: {limit:,} jobs wait.",
            "Try again later, cancel jobs that no host can run, or have max_queued_jobs raised.",
            reason="queue-full",
        )
