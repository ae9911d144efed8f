"""Hosts: enrolment, their offers and report history, and what operators order."""

import dataclasses
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from gpudoctor.checks.report import Report
from gpudoctor.coordinator.drift import find_drift, report_changes
from gpudoctor.coordinator.health import failing_checks, status_of
from gpudoctor.coordinator.refusals import NotFound, NotSignedIn, Refusal, StateConflict
from gpudoctor.coordinator.store import Store, audit
from gpudoctor.coordinator.store.documents import Reading, document, parsed
from gpudoctor.coordinator.store.session import LARGEST_INTEGER, Row, Session
from gpudoctor.coordinator.store.tokens import Caller, digest
from gpudoctor.coordinator.validation import HOST_NAME, one_line_note
from gpudoctor.remote.protocol import Enrolment, Host, HostHistory, HostList, HostStatus, Offer, ReportChange

MIN_CREDENTIAL_CHARS = 32
_COLUMNS = """id, name, drained, note, paused, last_seen_at, reported_at, brief_offer,
    check_number > check_answered AS check_pending, last_seen_at < NOW() - :offline_s AS offline"""


def removed_error() -> NotSignedIn:
    return NotSignedIn("This host was removed from the fleet.", "Enrol it again with an agent token.")


def enrol(store: Store, caller: Caller, enrolment: Enrolment) -> None:
    name, credential = enrolment.name, digest(enrolment.credential)
    if not re.fullmatch(HOST_NAME, name):
        raise Refusal(
            f"{name[:80]!r} cannot name a host.", "Use letters, digits and . _ -", reason="bad-name"
        )
    if not re.fullmatch(rf"[!-~]{{{MIN_CREDENTIAL_CHARS},512}}", enrolment.credential):
        raise Refusal(
            f"A host's credential has {MIN_CREDENTIAL_CHARS} to 512 ASCII characters.", "Use random ones."
        )
    with store.database.write() as session:
        if session.one("SELECT 1 FROM tokens WHERE digest = :digest", digest=credential):
            raise Refusal("A token cannot be a host's credential.", "Use a new random one.")
        added = session.run(
            """INSERT INTO hosts
                   (id, name, digest, last_seen_at, drained, check_number, check_deep, check_answered)
               VALUES (:id, :name, :digest, NOW(), FALSE, 0, FALSE, 0) ON CONFLICT DO NOTHING""",
            id=os.urandom(8).hex(),
            name=name,
            digest=credential,
        )
        if not added:
            _confirm_enrolled(session, name, credential)
            return
        if session.one("SELECT count(*) FROM hosts")[0] > (limit := store.settings.max_hosts):
            raise StateConflict(
                f"The fleet has its {limit:,} hosts.", "Remove some, or raise max_hosts.", reason="fleet-full"
            )
        audit.record(session, str(caller), "host.enrol", name)
        session.announce("host", name)


def _confirm_enrolled(session: Session, name: str, credential: str) -> None:
    known = session.one("SELECT name FROM hosts WHERE digest = :digest", digest=credential)
    if known is None:
        raise StateConflict(
            f"Another host is enrolled as '{name}'.",
            f"Give this one another name, or have an admin run: gpudoctor hosts remove {name}",
            reason="name-taken",
        )
    if known.name != name:
        raise StateConflict(
            f"This credential belongs to the host '{known.name}'.",
            "Keep that name, or give this agent a state directory of its own.",
            reason="credential-taken",
        )


def record_offer(store: Store, host: Caller, offer: Offer, received: Mapping[str, Any] | None = None) -> None:
    notable = [check for check in offer.report.checks if check.status not in ("pass", "skip")]
    brief_report = dataclasses.replace(
        offer.report, checks=[dataclasses.replace(c, evidence={}) for c in notable]
    )
    with store.database.write(durable=False) as session:
        if not session.run(
            """UPDATE hosts SET brief_offer = :brief, reported_at = NOW(), last_seen_at = NOW(),
                   check_answered = CASE WHEN :answers BETWEEN check_answered AND check_number
                       THEN :answers ELSE check_answered END
               WHERE id = :id""",
            id=host.id,
            brief=document(dataclasses.replace(offer, report=brief_report)),
            answers=min(max(offer.answers_check, 0), LARGEST_INTEGER),
        ):
            raise removed_error()
        last = session.one("SELECT offer FROM offers WHERE host_id = :id", id=host.id)
        changes = report_changes(parsed(Offer, last.offer).report, offer.report) if last else ["first report"]
        session.run(
            """INSERT INTO offers (host_id, offer) VALUES (:id, :offer)
               ON CONFLICT (host_id) DO UPDATE SET offer = excluded.offer""",
            id=host.id,
            offer=document(offer, received),
        )
        if changes:
            report = document(offer.report, received and received["report"])
            _add_to_history(session, host.id, changes, report, store.settings.keep_reports)
        session.announce("host", host.name)


def _add_to_history(session: Session, host_id: str, changes: list[str], report: str, keep: int) -> None:
    session.run(
        "INSERT INTO reports (host_id, reported_at, changes, report) VALUES (:id, NOW(), :changes, :report)",
        id=host_id,
        changes=document(changes),
        report=report,
    )
    session.run(
        """DELETE FROM reports WHERE host_id = :id AND number <=
               (SELECT number FROM reports WHERE host_id = :id ORDER BY number DESC LIMIT 1 OFFSET :keep)""",
        id=host_id,
        keep=keep,
    )


def get_host(store: Store, name: str, read: Reading = parsed) -> Host:
    with store.database.read() as session:
        row = _find(store, session, name)
        host = _host(store, row, _running(session)[row.id])
        if whole := session.one("SELECT offer FROM offers WHERE host_id = :id", id=row.id):
            host.offer = read(Offer, whole.offer)
    return host


def list_hosts(store: Store, failing: str | None = None) -> HostList:
    """`failing` is a check's id, or a family such as `gpu`. Drift is always that of the whole fleet."""
    with store.database.read() as session:
        rows = session.all(f"SELECT {_COLUMNS} FROM hosts ORDER BY name", offline_s=store.settings.lease_s)
        running = _running(session)
    hosts = [_host(store, row, running[row.id]) for row in rows]
    drift = find_drift(hosts)
    if failing:
        hosts = [
            host for host in hosts if any(f"{check}.".startswith(f"{failing}.") for check in host.failing)
        ]
    return HostList(hosts, drift)


def whole_offers(store: Store, names: list[str]) -> dict[str, str]:
    """By host, the JSON of its latest offer, with the checks that a listing leaves out."""
    with store.database.read() as session:
        return dict(
            session.all(
                "SELECT name, offer FROM hosts JOIN offers ON host_id = id WHERE name IN :names", names=names
            )
        )


def host_history(store: Store, name: str, limit: int = 20, read: Reading = parsed) -> HostHistory:
    with store.database.read() as session:
        rows = session.all(
            """SELECT reported_at, changes, report FROM reports
               WHERE host_id = :id ORDER BY number DESC LIMIT :limit""",
            id=_find(store, session, name).id,
            limit=limit,
        )
    return HostHistory(
        [ReportChange(at, parsed(list[str], changes), read(Report, report)) for at, changes, report in rows]
    )


def set_drained(store: Store, caller: Caller, name: str, drained: bool, note: str | None = None) -> None:
    with store.database.write() as session:
        session.run(
            "UPDATE hosts SET drained = :drained, note = :note WHERE id = :id",
            id=_find(store, session, name).id,
            drained=drained,
            note=one_line_note(note),
        )
        audit.record(session, str(caller), "host.drain" if drained else "host.resume", name, note)
        session.announce("host", name)


def order_check(store: Store, caller: Caller, name: str, deep: bool) -> None:
    """A deep check that is still pending stays deep."""
    with store.database.write() as session:
        session.run(
            """UPDATE hosts SET check_number = check_number + 1,
                   check_deep = :deep OR (check_deep AND check_number > check_answered) WHERE id = :id""",
            id=_find(store, session, name).id,
            deep=deep,
        )
        audit.record(session, str(caller), "host.check", name, "deep" if deep else None)
        session.announce("orders", name)


def remove_host(store: Store, caller: Caller, name: str) -> None:
    """Ends its credential and frees its name. Its leases are no longer renewed, and so run out."""
    with store.database.write() as session:
        session.run("DELETE FROM hosts WHERE id = :id", id=_find(store, session, name).id)
        audit.record(session, str(caller), "host.remove", name)
        session.announce("removed", name)
        session.announce("host", name)
        session.announce("orders", name)


def _find(store: Store, session: Session, name: str) -> Row:
    row = re.fullmatch(HOST_NAME, name) and session.one(
        f"SELECT {_COLUMNS} FROM hosts WHERE name = :name", name=name, offline_s=store.settings.lease_s
    )
    if not row:
        raise NotFound(f"There is no host {name[:80]!r}.", "See 'gpudoctor hosts'.", reason="no-such-host")
    return row


def _running(session: Session) -> dict[str, list[str]]:
    by_host = defaultdict(list)
    for host_id, job_id in session.all("SELECT host_id, id FROM jobs WHERE lease_ends_at > 0"):
        by_host[host_id].append(job_id)
    return by_host


def _standing_note(offer: Offer | None, health: HostStatus) -> str | None:
    if offer is None:
        return "It has sent no report yet."
    return "It takes only --gpus 0 jobs." if health == "no-gpu" else None


def _host(store: Store, row: Row, running: list[str]) -> Host:
    _, name, drained, note, paused, last_seen_at, reported_at, brief_offer, check_pending, offline = row
    offer = store.fleet.offer(name, brief_offer)
    health = status_of(offer)
    return Host(
        name=name,
        status="offline" if offline else "drained" if drained else health,
        offer=offer,
        failing=[check.id for check in failing_checks(offer)] if offer else [],
        note=note or paused or _standing_note(offer, health),
        running=running,
        last_seen_at=last_seen_at,
        reported_at=reported_at,
        check_pending=bool(check_pending),
    )
