"""Who did what. An entry is written in the transaction of the act that it records."""

from gpudoctor.coordinator.store import Store
from gpudoctor.coordinator.store.session import LARGEST_INTEGER, Session
from gpudoctor.coordinator.validation import one_line_note
from gpudoctor.remote.protocol import AuditEntry, AuditPage


def record(session: Session, actor: str, action: str, subject: str, detail: str | None = None) -> None:
    session.run(
        """INSERT INTO audit (at, actor, action, subject, detail)
           VALUES (NOW(), :actor, :action, :subject, :detail)""",
        actor=actor,
        action=action,
        subject=one_line_note(subject) or "",
        detail=one_line_note(detail),
    )


def record_failed_login(store: Store, address: str, action: str, reason: str) -> None:
    with store.database.write(durable=False) as session:
        record(session, address, action, reason)


def read_audit(store: Store, limit: int, before: int | None = None) -> AuditPage:
    with store.database.read() as session:
        rows = session.all(
            """SELECT number, at, actor, action, subject, detail FROM audit
               WHERE number < :before ORDER BY number DESC LIMIT :limit""",
            before=LARGEST_INTEGER if before is None else before,
            limit=limit + 1,
        )
    entries = [AuditEntry(*row) for row in rows[:limit]]
    return AuditPage(entries, entries[-1].number if len(rows) > limit else None)
