"""Leases: claiming a job, starting it, heartbeats, and what happens when they stop."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpudoctor.coordinator.matching import Candidate
from gpudoctor.coordinator.refusals import StateConflict
from gpudoctor.coordinator.store import Store, audit, hosts, instances, locks, states
from gpudoctor.coordinator.store.documents import document, parsed, verbatim
from gpudoctor.coordinator.store.session import Row, Session
from gpudoctor.coordinator.store.tokens import Caller, digest
from gpudoctor.coordinator.validation import one_line_note
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.protocol import Attempt, CheckOrder, ClaimRequest, Heartbeat, Orders, Placement

SWEEP_BATCH = 500
_ATTEMPT_ID = re.compile(r"[0-9a-f]{16}")


class Holder(NamedTuple):
    """A host that speaks for one of its attempts."""

    host_id: str
    attempt_id: str
    token: str


class Claim(NamedTuple):
    host: Candidate
    attempt: Attempt | None = None
    """With its spec and placement verbatim."""
    queue: str | None = None
    """Where the job was taken from."""
    emptied: frozenset[str] = frozenset()
    """Queues that turned out to hold no job to take."""


def _lease_gone() -> StateConflict:
    return StateConflict(
        "This attempt no longer holds its job.", "End it, and claim another.", reason="lease-gone"
    )


def find_attempt(session: Session, holder: Holder, columns: str, *, lock: bool = False) -> Row:
    """The job's row, also after its end. Another host's attempt looks like none at all."""
    well_formed = _ATTEMPT_ID.fullmatch(holder.attempt_id) and holder.token.isalnum()
    row = well_formed and session.one(
        f"""SELECT {columns} FROM jobs WHERE attempt_id = :attempt_id AND attempt_token = :token
                AND host_id = :host_id {"FOR UPDATE" if lock else ""}""",
        **holder._asdict(),
    )
    if not row:
        raise _lease_gone()
    return row


def require_attempt(store: Store, holder: Holder) -> None:
    with store.database.read() as session:
        find_attempt(session, holder, "id")


def claim(
    store: Store,
    caller: Caller,
    request: ClaimRequest,
    host: Candidate | None,
    choices: Mapping[str, list[str]],
) -> Claim:
    """Lease the oldest job of the queues in `choices`, or repeat what this key was given before.

    `choices` has the GPUs for each queue, chosen for `host`. If the host has changed since, nothing is
    leased, and the caller chooses again for the one returned.
    """
    claim_key = digest(f"{caller.id} {request.idempotency_key}")[:32]
    if not choices:
        with store.database.read() as session:
            return _claimant(store, session, caller, request, claim_key)
    # A power cut may undo a claim, but not a start, and nothing runs before that.
    with store.database.write(durable=False) as session:
        if not store.database.is_sqlite:  # So that a repeated claim waits for the first, and sees its job.
            session.one("SELECT 1 FROM hosts WHERE id = :id FOR UPDATE", id=caller.id)
        found = _claimant(store, session, caller, request, claim_key)
        if found.attempt or found.host != host:
            return found
        held = _oldest_first(session, list(choices)) if len(choices) > 1 else list(choices)
        lease = {"claim_key": claim_key, "host_id": caller.id, "host": caller.name}
        for place, queue in enumerate(held):
            gpus = document(choices[queue])
            if row := states.claim_oldest(session, queue, gpus=gpus, lease_s=store.settings.lease_s, **lease):
                return Claim(found.host, _attempt(row), queue, frozenset(choices).difference(held[place:]))
    return Claim(found.host, emptied=frozenset(choices))


def _claimant(store: Store, session: Session, caller: Caller, request: ClaimRequest, claim_key: str) -> Claim:
    row = session.one(
        """SELECT name, drained, paused, brief_offer, instance,
               (SELECT attempt_id FROM jobs WHERE claim_key = :key) AS attempt_id
           FROM hosts WHERE id = :id""",
        id=caller.id,
        key=claim_key,
    )
    if row is None:
        raise hosts.removed_error()
    instances.require_own(caller, row.instance, request.instance)
    host = Candidate(
        row.name, store.fleet.offer(row.name, row.brief_offer), bool(row.drained), paused=row.paused
    )
    if row.attempt_id is None:
        return Claim(host)
    held = session.one(f"SELECT {states.ATTEMPT_COLUMNS} FROM jobs WHERE claim_key = :key", key=claim_key)
    return Claim(host, held and _attempt(held))


def _oldest_first(session: Session, queues: list[str]) -> list[str]:
    """Those that hold a job."""
    heads = session.all(
        "SELECT (SELECT min(submitted_at) FROM jobs WHERE queue = value), value FROM EACH(:queues)",
        queues=queues,
    )
    return [queue for _, queue in sorted(tuple(head) for head in heads if head[0] is not None)]


def _attempt(row: Row) -> Attempt:
    return Attempt(
        id=row.attempt_id,
        token=row.attempt_token,
        job_id=row.id,
        spec=verbatim(JobSpec, row.spec),
        placement=verbatim(Placement, row.placement),
        gpus=parsed(list[str], row.gpus),
        bundle=row.bundle,
        secrets=parsed(dict[str, str], row.secrets or "{}"),
    )


def start(store: Store, holder: Holder) -> None:
    with store.database.write() as session:
        revoked = "(SELECT revoked_at FROM tokens WHERE tokens.id = token_id) AS revoked_at"
        job = find_attempt(session, holder, f"id, cancel_requested, started_at, {revoked}", lock=True)
        # Revoking cancels a token's jobs, but misses one that is submitted in the same moment.
        if is_revoked := job.revoked_at is not None and job.started_at is None:
            states.cancel_for_revoked_tokens(session)
        elif not (job.cancel_requested or states.start(session, job.id, store.settings.lease_s)):
            raise _lease_gone()
    if job.cancel_requested or is_revoked:
        raise StateConflict("The job was cancelled.", "Do not run it.", reason="cancelled")


def release(store: Store, holder: Holder) -> None:
    with store.database.write() as session:
        try:
            job = find_attempt(session, holder, "id, started_at", lock=True)
        except StateConflict:
            return
        if job.started_at is not None:
            raise StateConflict(
                "The job has started, so it cannot be given back.", "Finish it.", reason="started"
            )
        states.requeue(session, job.id)


def heartbeat(store: Store, host: Caller, beat: Heartbeat) -> Orders:
    """Renew the host's leases, and say what it should do."""
    lease_s, paused = store.settings.lease_s, one_line_note(beat.paused)
    with store.database.write(durable=False) as session:
        before = _host_row(store, session, host)
        instances.admit(store.settings, host, before.instance, before.silent_s, beat)
        session.run(
            "UPDATE hosts SET last_seen_at = NOW(), paused = :paused, instance = :instance WHERE id = :id",
            id=host.id,
            instance=instances.named(beat.instance),
            paused=paused,
        )
        if before.offline or before.paused != paused:
            session.announce("host", host.name)
        held: Sequence[Row] = []
        if attempts := _valid_ids(beat.attempts):
            held = session.all(
                """UPDATE jobs SET lease_ends_at = NOW() + :lease_s
                   WHERE attempt_id IN :attempts AND host_id = :host_id AND ended_at IS NULL
                   RETURNING attempt_id, id, state, cancel_requested, waiting""",
                attempts=attempts,
                host_id=host.id,
                lease_s=lease_s,
            )
        for job in held:
            if (waiting := one_line_note(beat.waiting.get(job.attempt_id))) != job.waiting:
                session.run("UPDATE jobs SET waiting = :waiting WHERE id = :id", id=job.id, waiting=waiting)
    return _orders(store, beat, before, {job.attempt_id for job in held if not job.cancel_requested})


def _host_row(store: Store, session: Session, host: Caller) -> Row:
    row = session.one(
        """SELECT paused, last_seen_at < NOW() - :offline_s AS offline, NOW() - last_seen_at AS silent_s,
               instance, check_number, check_deep, check_burn_s, check_answered
           FROM hosts WHERE id = :id FOR UPDATE""",
        id=host.id,
        offline_s=store.settings.lease_s,
    )
    if row is None:
        raise hosts.removed_error()
    return row


def _valid_ids(attempt_ids: list[str]) -> list[str]:
    return sorted(filter(_ATTEMPT_ID.fullmatch, attempt_ids))


def _orders(store: Store, beat: Heartbeat, host: Row, may_go_on: set[str]) -> Orders:
    spared = may_go_on.union(beat.stopping)
    pending = host.check_number > host.check_answered and host.check_number != beat.seen_check
    return Orders(
        cancel=[attempt for attempt in beat.attempts if attempt not in spared],
        check=CheckOrder(bool(host.check_deep), host.check_number, host.check_burn_s) if pending else None,
        terms=store.settings.terms,
    )


def sweep(store: Store) -> list[str]:
    """Deal with leases that have run out, and return the ids of the jobs lost.

    Hosts cannot renew while no replica can write. A gap between sweeps shows such an outage, and then
    every lease starts afresh.
    """
    settings = store.settings
    with store.database.write(durable=False) as session:
        usual_gap_s = settings.sweep_s + settings.heartbeat_s
        locks.hold(session, locks.REPLICA + store.database.replica, usual_gap_s)
        if locks.hold(session, locks.AWAKE, usual_gap_s):
            session.run(
                "UPDATE jobs SET lease_ends_at = NOW() + :lease_s WHERE lease_ends_at > 0",
                lease_s=settings.lease_s,
            )
            return []
        expired = session.all(
            """SELECT id, kind, host FROM jobs WHERE lease_ends_at < (SELECT NOW())
               ORDER BY lease_ends_at LIMIT :limit FOR UPDATE SKIP LOCKED""",
            limit=SWEEP_BATCH,
        )
        lost = [job for job in expired if not states.requeue(session, job.id)]
        for job in lost:
            states.end(session, job.id, "lost", _lost_result(job, settings.lease_s))
            audit.record(session, "coordinator", "job.lose", job.id, f"on {job.host}")
            session.announce("orders", job.host)
    return [job.id for job in lost]


def _lost_result(job: Row, lease_s: float) -> Result:
    return Result(
        kind=job.kind,
        verdict="error",
        reason="job-lost",
        message=f"The job was lost: {job.host} sent no word of it for {lease_s:g} s after it started.",
        next_step=f"Look at the host, since the job may have stopped it. Then: gpudoctor jobs rerun {job.id}",
    )


def sign_off(store: Store) -> None:
    """Stop showing this store as in use by this replica."""
    with store.database.write(durable=False) as session:
        locks.drop(session, locks.REPLICA + store.database.replica)
