"""Forgetting old jobs by age and by size, and deleting the blobs that nothing refers to any more."""

from collections.abc import Sequence

from gpudoctor.coordinator.refusals import Unavailable
from gpudoctor.coordinator.settings import DAY_S
from gpudoctor.coordinator.store import Store, audit, locks
from gpudoctor.coordinator.store.blobs import clear_staging
from gpudoctor.coordinator.store.session import Row, Session
from gpudoctor.coordinator.store.transcripts import transcript_key
from gpudoctor.coordinator.store.uploads import discard, waiting_bundle_bytes
from gpudoctor.text import plural

BATCH = 200
UNUSED_BUNDLE_S = 3600
"""A bundle that no job names is kept this long, since its job may be about to be submitted."""
TURN_S = 600
"""How long a replica that dies in a clean-up keeps the others from theirs."""


def clean_up(store: Store) -> int:
    """The number of jobs forgotten. Replicas take turns, or each would free the same excess."""
    clear_staging(store.blobs)
    with store.database.write(durable=False) as session:
        locks.drop_lapsed(session)
        if not locks.take(session, locks.CLEAN_UP, TURN_S):
            return 0
    try:
        forgotten = _forget_jobs(store)
        _forget_audit(store)
        _delete_garbage(store)
    finally:
        with store.database.write(durable=False) as session:
            locks.drop(session, locks.CLEAN_UP)
    return forgotten


def _forget_jobs(store: Store) -> int:
    settings = store.settings
    keep_s = settings.keep_days * DAY_S
    _forget_unused_bundles(store, min(keep_s, UNUSED_BUNDLE_S))
    with store.database.read() as session:
        # No job's removal frees a waiting bundle, so those may push out only so much.
        excess, spared = _stored_bytes(session) - settings.keep_bytes, settings.keep_bytes // 2
        if excess > 0:
            excess -= max(waiting_bundle_bytes(session) - spared, 0)
    forgotten = 0
    while True:
        with store.database.write(durable=False) as session:
            locks.hold(session, locks.CLEAN_UP, TURN_S)
            count, freed = _forget_oldest(session, keep_s, excess)
        forgotten, excess = forgotten + count, excess - freed
        if count < BATCH:
            return forgotten


def _stored_bytes(session: Session) -> int:
    """What ended jobs and all bundles take up."""
    sums = session.one(
        """SELECT (SELECT sum(stored_bytes) FROM jobs WHERE ended_at IS NOT NULL),
                  (SELECT sum(size) FROM bundles)"""
    )
    return sum(int(size or 0) for size in sums)


def _forget_oldest(session: Session, keep_s: float, excess: int) -> tuple[int, int]:
    """How many jobs went, and how many bytes with them."""
    oldest = session.all(
        """SELECT id, ended_at, ended_at < NOW() - :keep_s AS expired, stored_bytes,
               transcript_size, artifact_count, bundle_blob, attempt_id
           FROM jobs WHERE ended_at IS NOT NULL ORDER BY ended_at LIMIT :limit FOR UPDATE SKIP LOCKED""",
        keep_s=keep_s,
        limit=BATCH,
    )
    count = freed = 0
    for job in oldest:
        if not job.expired and freed >= excess:
            break
        count, freed = count + 1, freed + _forget_job(session, job)
    if count:
        audit.record(session, "coordinator", "job.expire", plural(count, "job"), f"{freed:,} bytes")
    return count, freed


def _forget_job(session: Session, job: Row) -> int:
    if job.transcript_size:
        discard(session, transcript_key(job.attempt_id))
    if job.artifact_count:
        _discard_all(
            session, session.all("DELETE FROM artifacts WHERE job_id = :id RETURNING blob, size", id=job.id)
        )
    session.run("DELETE FROM jobs WHERE id = :id", id=job.id)
    orphaned = job.bundle_blob and session.all(
        """DELETE FROM bundles WHERE blob = :key AND used_at <= :ended_at
               AND NOT EXISTS (SELECT 1 FROM jobs WHERE bundle_blob = :key) RETURNING blob, size""",
        key=job.bundle_blob,
        ended_at=job.ended_at,
    )
    return int(job.stored_bytes) + _discard_all(session, orphaned or ())


def _forget_unused_bundles(store: Store, unused_s: float) -> None:
    with store.database.write(durable=False) as session:
        unused = session.all(
            """DELETE FROM bundles WHERE used_at < NOW() - :unused_s
                   AND NOT EXISTS (SELECT 1 FROM jobs WHERE bundle_blob = bundles.blob)
               RETURNING blob, size""",
            unused_s=unused_s,
        )
        _discard_all(session, unused)


def _discard_all(session: Session, blobs: Sequence[Row]) -> int:
    for row in blobs:
        discard(session, row.blob)
    return sum(row.size for row in blobs)


def _forget_audit(store: Store) -> None:
    deleted = BATCH
    while deleted == BATCH:
        with store.database.write(durable=False) as session:
            deleted = session.run(
                """DELETE FROM audit WHERE at < NOW() - :keep_s
                       AND number IN (SELECT number FROM audit ORDER BY number LIMIT :limit)""",
                keep_s=store.settings.keep_audit_days * DAY_S,
                limit=BATCH,
            )


def _delete_garbage(store: Store) -> None:
    """A backup that is under way may still need any of these blobs, so then they wait."""
    while True:
        # The UPDATE makes this a real, durable commit, which also flushes the deletion of the jobs' rows.
        # Otherwise a power cut could bring back rows whose blobs are gone.
        with store.database.write() as session:
            if locks.any_held(session, locks.BACKUP):
                return
            due = session.all(
                """UPDATE garbage SET due_at = 0
                   WHERE blob IN (SELECT blob FROM garbage WHERE due_at <= NOW() LIMIT :limit)
                   RETURNING blob""",
                limit=BATCH,
            )
        if not due:
            return
        _delete_blobs(store, [row.blob for row in due])


def _delete_blobs(store: Store, keys: list[str]) -> None:
    """A blob that cannot be deleted is put off, so that it does not stop the next clean-up as well."""
    deleted = []
    try:
        for key in keys:
            store.blobs.delete(key)
            deleted.append(key)
    except Unavailable:
        with store.database.write(durable=False) as session:
            discard(session, keys[len(deleted)], DAY_S)
        raise
    finally:
        with store.database.write(durable=False) as session:
            session.run("DELETE FROM garbage WHERE blob IN :keys", keys=deleted)
