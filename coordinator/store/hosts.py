"""Hosts: enrolment, their status, and what operators order."""

import importlib
import os
import re
from collections import defaultdict
from collections.abc import Mapping

from gpudoctor.checks.rates import Rates, checked_burn_s
from gpudoctor.coordinator.drift import find_drift
from gpudoctor.coordinator.health import failing_checks, status_of
from gpudoctor.coordinator.outliers import outliers_of
from gpudoctor.coordinator.refusals import NotFound, NotSignedIn, Refusal, StateConflict
from gpudoctor.coordinator.store import Store, audit
from gpudoctor.coordinator.store.documents import Reading, parsed
from gpudoctor.coordinator.store.session import Row, Session
from gpudoctor.coordinator.store.tokens import Caller, digest
from gpudoctor.coordinator.validation import HOST_NAME, one_line_note
from gpudoctor.errors import UsageError
from gpudoctor.remote.features import BURN
from gpudoctor.remote.protocol import Enrolment, Host, HostList, HostStatus, Offer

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


def get_host(store: Store, name: str, read: Reading = parsed) -> Host:
    usual = store.fleet.usual_rates()
    with store.database.read() as session:
        row = find_host(store, session, name)
        host = _host(store, row, _running(session)[row.id], usual)
        if whole := session.one("SELECT offer FROM offers WHERE host_id = :id", id=row.id):
            host.offer = read(Offer, whole.offer)
    return host


def list_hosts(store: Store, failing: str | None = None) -> HostList:
    """`failing` is a check's id, or a family such as `gpu`. Drift is always that of the whole fleet."""
    with store.database.read() as session:
        rows = session.all(f"SELECT {_COLUMNS} FROM hosts ORDER BY name", offline_s=store.settings.lease_s)
        running = _running(session)
    usual = store.fleet.usual_rates()
    hosts = [_host(store, row, running[row.id], usual) for row in rows]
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


def set_drained(store: Store, caller: Caller, name: str, drained: bool, note: str | None = None) -> None:
    """Draining again without a note keeps the note."""
    with store.database.write() as session:
        host = find_host(store, session, name)
        session.run(
            "UPDATE hosts SET drained = :drained, note = :note WHERE id = :id",
            id=host.id,
            drained=drained,
            note=host.note if drained and note is None else one_line_note(note),
        )
        audit.record(session, str(caller), "host.drain" if drained else "host.resume", name, note)
        session.announce("host", name)


def order_check(store: Store, caller: Caller, name: str, deep: bool, burn_s: float | None = None) -> None:
    with store.database.write() as session:
        host = find_host(store, session, name)
        if burn_s is not None:
            _require_burn(store.fleet.offer(name, host.brief_offer), name, burn_s)
        ask_for_report(session, host, deep, burn_s)
        asked = [*(["deep"] if deep else []), *([f"burn {burn_s:g} s"] if burn_s else [])]
        audit.record(session, str(caller), "host.check", name, ", ".join(asked))


def ask_for_report(session: Session, host: Row, deep: bool = False, burn_s: float | None = None) -> None:
    """A deep check or a load test that is still pending stays ordered."""
    session.run(
        """UPDATE hosts SET check_number = check_number + 1,
               check_deep = :deep OR (check_deep AND check_number > check_answered),
               check_burn_s = coalesce(:burn_s, CASE WHEN check_number > check_answered THEN check_burn_s END)
           WHERE id = :id""",
        id=host.id,
        deep=deep,
        burn_s=burn_s,
    )
    session.announce("orders", host.name)


def _require_burn(offer: Offer | None, name: str, burn_s: float) -> None:
    try:
        checked_burn_s(burn_s)
    except UsageError as error:
        raise Refusal(error.message, error.remedy) from None
    if offer is None or BURN not in offer.features:
        on_node = "Run 'gpudoctor --for fleet --burn SECONDS' on its compute nodes."
        fix = (
            on_node if offer and offer.checks_per_job else "Upgrade its agent, and wait for its first report."
        )
        raise StateConflict(f"{name} cannot run the load test.", fix, reason="no-burn")


def remove_host(store: Store, caller: Caller, name: str) -> None:
    """Ends its credential and frees its name. Its leases are no longer renewed, and so run out."""
    with store.database.write() as session:
        session.run("DELETE FROM hosts WHERE id = :id", id=find_host(store, session, name).id)
        audit.record(session, str(caller), "host.remove", name)
        session.announce("removed", name)
        session.announce("host", name)
        session.announce("orders", name)


def find_host(store: Store, session: Session, name: str) -> Row:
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


def _health_note(offer: Offer | None, health: HostStatus) -> str | None:
    if offer is None:
        return "It has sent no report yet."
    return "It takes only --gpus 0 jobs." if health == "no-gpu" else None


def _host(store: Store, row: Row, running: list[str], usual: Mapping[str, Rates]) -> Host:
    _, name, drained, note, paused, last_seen_at, reported_at, brief_offer, check_pending, offline = row
    offer = store.fleet.offer(name, brief_offer)
    health = status_of(offer)
    own_status = "paused" if paused and health != "unhealthy" else health
    return Host(
        name=name,
        status="offline" if offline else "drained" if drained else own_status,
        offer=offer,
        failing=[check.id for check in failing_checks(offer)] if offer else [],
        note=note or paused or _health_note(offer, health),
        running=running,
        last_seen_at=last_seen_at,
        reported_at=reported_at,
        check_pending=bool(check_pending),
        drained=bool(drained),
        paused=paused,
        outliers=outliers_of(offer, usual),
    )


def __getattr__(name: str) -> object:
    """Released names. Their module imports this one."""
    if name in ("record_offer", "host_history"):
        return getattr(importlib.import_module("gpudoctor.coordinator.store.offers"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
