"""Hosts' offers, with what stands from earlier ones, and the history of their reports."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from gpudoctor.checks.report import Report
from gpudoctor.coordinator.drift import report_changes
from gpudoctor.coordinator.refusals import NotFound
from gpudoctor.coordinator.standing import Standing, applied, updated
from gpudoctor.coordinator.store import Store, audit, instances
from gpudoctor.coordinator.store.documents import Reading, document, parsed
from gpudoctor.coordinator.store.hosts import ask_for_report, find_host, removed_error
from gpudoctor.coordinator.store.session import LARGEST_INTEGER, Row, Session
from gpudoctor.coordinator.store.tokens import Caller
from gpudoctor.records import to_data
from gpudoctor.remote.protocol import HostHistory, Offer, ReportChange


def record_offer(store: Store, host: Caller, offer: Offer, received: Mapping[str, Any] | None = None) -> None:
    # Durably if it may hold a failure that no later report will repeat.
    with store.database.write(durable=offer.report.deep) as session:
        if not (row := session.one("SELECT instance FROM hosts WHERE id = :id FOR UPDATE", id=host.id)):
            raise removed_error()
        instances.require_own(host, row.instance, offer.instance)
        last = session.one("SELECT offer, standing FROM offers WHERE host_id = :id", id=host.id)
        standing = updated(_standing(last), offer)
        if (whole := applied(standing, offer, host.name)) is not offer and received:
            received = {**received, **to_data(whole), "report": received["report"] | to_data(whole.report)}
        session.run(
            """UPDATE hosts SET brief_offer = :brief, reported_at = NOW(), last_seen_at = NOW(),
                   check_answered = CASE WHEN :answers BETWEEN check_answered AND check_number
                       THEN :answers ELSE check_answered END
               WHERE id = :id""",
            id=host.id,
            brief=document(_brief(whole)),
            answers=min(max(offer.answers_check, 0), LARGEST_INTEGER),
        )
        session.run(
            """INSERT INTO offers (host_id, offer, standing) VALUES (:id, :offer, :standing)
               ON CONFLICT (host_id) DO UPDATE SET offer = excluded.offer, standing = excluded.standing""",
            id=host.id,
            offer=document(whole, received),
            standing=document(standing),
        )
        changes = report_changes(parsed(Offer, last.offer).report, whole.report) if last else ["first report"]
        if changes:
            report = document(whole.report, received and received["report"])
            _add_to_history(session, host.id, changes, report, store.settings.keep_reports)
        session.announce("host", host.name)


def clear_faults(store: Store, caller: Caller, name: str) -> None:
    """Forget standing failures and lost cards, and ask for the report that shows it. Rates stay."""
    with store.database.write() as session:
        host = find_host(store, session, name)
        ask_for_report(session, host)  # First, since it locks the host against an offer that is arriving.
        if last := session.one("SELECT offer FROM offers WHERE host_id = :id", id=host.id):
            cleared = document(Standing([], updated(Standing(), parsed(Offer, last.offer)).cards))
            session.run("UPDATE offers SET standing = :it WHERE host_id = :id", id=host.id, it=cleared)
        audit.record(session, str(caller), "host.clear", name)


def _standing(last: Row) -> Standing:
    if last is None:
        return Standing()
    # An offer that the first release stored has none beside it.
    return (
        parsed(Standing, last.standing) if last.standing else updated(Standing(), parsed(Offer, last.offer))
    )


def _brief(offer: Offer) -> Offer:
    notable = (check for check in offer.report.checks if check.status not in ("pass", "skip"))
    checks = [dataclasses.replace(check, evidence={}) for check in notable]
    return dataclasses.replace(offer, report=dataclasses.replace(offer.report, checks=checks))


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


def host_history(
    store: Store, name: str, limit: int = 20, read: Reading = parsed, before: int | None = None
) -> HostHistory:
    with store.database.read() as session:
        rows = session.all(
            """SELECT reported_at, changes, report, number FROM reports
               WHERE host_id = :id AND number < :before ORDER BY number DESC LIMIT :limit""",
            id=find_host(store, session, name).id,
            before=LARGEST_INTEGER if before is None else before,
            limit=limit + 1,
        )
    reports = [
        ReportChange(at, parsed(list[str], changes), read(Report, report), number)
        for at, changes, report, number in rows[:limit]
    ]
    return HostHistory(reports, next_before=reports[-1].number if rows[limit:] else None)


def old_report(store: Store, name: str, number: int) -> ReportChange:
    found = host_history(store, name, 1, before=number + 1).reports
    if not found or found[0].number != number:
        raise NotFound(f"{name} has no report {number}.", "It may have passed keep_reports.")
    return found[0]
