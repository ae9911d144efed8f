"""Copying one moment of a store into an empty one, whichever database and blob store each has."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import sqlalchemy as sa

from gpudoctor.coordinator.store import Store, audit, locks, schema
from gpudoctor.coordinator.store.blobs import Incoming, MissingBlob, stream
from gpudoctor.coordinator.store.session import Row, Session
from gpudoctor.coordinator.store.transcripts import transcript_key
from gpudoctor.errors import GpuDoctorError
from gpudoctor.text import plural

HOLD_S = 3600
THREADS = 8
PAGE_ROWS = 500
LARGE_PAGE_ROWS = 8  # Of chunks, each of which may hold megabytes.
_LEFT_OUT = ("marks", "sessions", "garbage")


@dataclass
class Copied:
    jobs: int = 0
    unfinished_jobs: int = 0
    hosts: int = 0
    tokens: int = 0
    blobs: int = 0
    blob_bytes: int = 0
    damaged_blobs: list[str] = field(default_factory=list)


def copy_store(
    source: Store, target: Store, actor: str, action: str | None, *, skip_damaged: bool = False
) -> Copied:
    """All or nothing: the rows arrive last, in one transaction, with `action` in the audit log."""
    source.database.verify()
    with target.database.read() as session:
        _require_empty(target, session)
    target.blobs.check()
    shares_blobs = source.blobs.place == target.blobs.place
    with _Hold(source) as hold, source.database.snapshot() as old:
        copied = _count(old)
        if not shares_blobs:
            _copy_blobs(source, target, old, copied, hold, skip_damaged)
        with target.database.write() as new:
            new.extend_deadlines()
            if not target.database.is_sqlite:
                new.run("LOCK TABLE tokens, hosts, jobs IN EXCLUSIVE MODE")
            _require_empty(target, new)
            new.run("DELETE FROM audit")  # At most failed logins, whose numbers would collide.
            for table in schema.metadata.sorted_tables:
                if table.name not in _LEFT_OUT or (table is schema.garbage and shares_blobs):
                    _copy_table(table, old, new)
            if action:
                audit.record(new, actor, action, plural(copied.jobs, "job"))
    return copied


def require_stopped(store: Store) -> None:
    with store.database.read() as session:
        _require_stopped(store, session)


def _require_stopped(store: Store, session: Session) -> None:
    if locks.any_held(session, locks.REPLICA):
        raise GpuDoctorError(
            f"A coordinator is running on the database {store.database.name}.",
            "Stop every replica first. One that was killed counts as running for some seconds more.",
            reason="store-in-use",
        )


def _require_empty(target: Store, session: Session) -> None:
    _require_stopped(target, session)
    if any(session.one(f"SELECT 1 FROM {table} LIMIT 1") for table in ("tokens", "hosts", "jobs")):
        raise GpuDoctorError(
            f"The database {target.database.name} already holds data, and was left as it is.",
            "Name a new directory or an empty database.",
            reason="store-not-empty",
        )


class _Hold:
    """Keeps a running coordinator from deleting the blobs of jobs that expire during the copy."""

    def __init__(self, store: Store) -> None:
        self._store, self._name, self._renew_at = store, locks.BACKUP + os.urandom(4).hex(), 0.0

    def __enter__(self) -> "_Hold":
        self.renew()
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(GpuDoctorError), self._store.database.write(durable=False) as session:
            locks.drop(session, self._name)

    def renew(self) -> None:
        if time.monotonic() >= self._renew_at:
            self._renew_at = time.monotonic() + 60
            with self._store.database.write(durable=False) as session:
                locks.hold(session, self._name, HOLD_S)


def _count(session: Session) -> Copied:
    return Copied(
        *session.one(
            """SELECT count(*), count(*) - count(ended_at), (SELECT count(*) FROM hosts),
                   (SELECT count(*) FROM tokens) FROM jobs"""
        )
    )


def _pages(session: Session, table: sa.Table, *names: str) -> Iterator[Sequence[Row]]:
    """Every row in the order of its key, with the columns named or else with all."""
    key = list(table.primary_key)
    columns = dict.fromkeys([*key, *(table.c[name] for name in names)] if names else table.c)
    size = LARGE_PAGE_ROWS if table is schema.chunks else PAGE_ROWS
    query = first = sa.select(*columns).order_by(*key).limit(size)
    while rows := session.connection.execute(query).all():
        yield rows
        query = first.where(sa.tuple_(*key) > tuple(rows[-1]._mapping[column] for column in key))


def _copy_table(table: sa.Table, old: Session, new: Session) -> None:
    for rows in _pages(old, table):
        new.connection.execute(table.insert(), [row._asdict() for row in rows])
    if new.connection.dialect.name == "postgresql":
        if "number" in table.c:
            new.one(f"SELECT setval(pg_get_serial_sequence('{table}', 'number'), max(number)) FROM {table}")
        new.run(f"ANALYZE {table}")


def _blob_pages(session: Session) -> Iterator[list[tuple[str, int, str]]]:
    """The key, size and SHA-256 of every blob that a row refers to."""
    for table in (schema.bundles, schema.artifacts):
        for rows in _pages(session, table, "blob", "size", "sha256"):
            yield [(row.blob, row.size, row.sha256) for row in rows]
    for rows in _pages(session, schema.jobs, "attempt_id", "transcript_size", "transcript_sha256"):
        yield [
            (transcript_key(attempt), size, sha256) for _, attempt, size, sha256 in rows if size and sha256
        ]


def _copy_blobs(
    source: Store, target: Store, old: Session, copied: Copied, hold: _Hold, skip_damaged: bool
) -> None:
    def copy(blob: tuple[str, int, str]) -> bool:
        key, size, sha256 = blob
        with contextlib.suppress(MissingBlob), Incoming(target.blobs) as incoming:
            for piece in stream(source.blobs, key, size):
                incoming.write(piece)
            if incoming.sha256 == sha256:
                incoming.keep_as(key)
                return True
        return False

    with ThreadPoolExecutor(THREADS) as threads:
        for page in _blob_pages(old):
            for (key, size, _), is_intact in zip(page, threads.map(copy, page), strict=True):
                hold.renew()
                if is_intact:
                    copied.blobs, copied.blob_bytes = copied.blobs + 1, copied.blob_bytes + size
                elif skip_damaged:
                    copied.damaged_blobs.append(key)
                else:
                    raise GpuDoctorError(
                        f"The blob {key} is missing from {source.blobs.place} or does not have its SHA-256.",
                        "Check --data-dir and --blob-url. To copy everything else, add --skip-damaged.",
                        reason="blob-damaged",
                    )
