"""A briefly cached view of every host, so that saying why a job waits does not read the fleet each time."""

import threading
import time

from gpudoctor.coordinator.matching import Candidate, Needs, Traits
from gpudoctor.coordinator.outliers import usual_by_model
from gpudoctor.coordinator.store.database import Database
from gpudoctor.coordinator.store.documents import parsed
from gpudoctor.coordinator.store.session import Event, Row, Session
from gpudoctor.coordinator.wait_reasons import Wait, explain_wait
from gpudoctor.remote.protocol import Offer

FRESH_S = 2.0
MAX_WAITS = 50_000
_COLUMNS = "name, drained, paused, last_seen_at < NOW() - :offline_s, reported_at"


class Fleet:
    def __init__(self, database: Database, offline_s: float) -> None:
        self._database = database
        self._offline_s = offline_s
        self._lock = threading.Lock()
        self._stale_at = 0.0
        self._offers: dict[str, tuple[str, Offer]] = {}
        self._changed: set[str] = set()
        self._hosts: dict[str, Candidate] = {}
        self._rows: dict[str, Row] = {}
        self._by_traits: dict[Traits | None, list[Candidate]] = {}
        self._waits: dict[str, Wait] = {}
        self._usual: dict[str, dict[str, float]] | None = None
        database.listeners.append(self._notice)

    def offer(self, name: str, brief_offer: str | None) -> Offer | None:
        """Parsed once and shared, so not to be changed."""
        if brief_offer is None:
            return None
        known = self._offers.get(name)
        if known is None or known[0] != brief_offer:
            known = self._offers[name] = brief_offer, parsed(Offer, brief_offer)
        return known[1]

    def why_waiting(self, needs_key: str) -> Wait:
        with self._lock:
            self._catch_up()
            if needs_key not in self._waits:
                self._waits[needs_key] = self._explain(Needs.from_key(needs_key))
            return self._waits[needs_key]

    def usual_rates(self) -> dict[str, dict[str, float]]:
        """By model, what the load test measures on most of the fleet's cards."""
        with self._lock:
            self._catch_up()
            if self._usual is None:
                self._usual = usual_by_model(host.offer for host in self._hosts.values())
            return self._usual

    def _explain(self, needs: Needs) -> Wait:
        if not self._hosts:
            return Wait("No host is enrolled. Start 'gpudoctor agent' on one.")
        if needs.host is None:
            return explain_wait(needs, self._by_traits)
        named = self._hosts.get(needs.host)
        return explain_wait(needs, {named.traits: [named]} if named else {})

    def _notice(self, event: Event) -> None:
        if event.topic == "host":
            self._changed.add(event.subject)
        elif event.topic == "removed":
            self._offers.pop(event.subject, None)

    def _catch_up(self) -> None:
        """Read the hosts that events named, and now and then those that have changed without one."""
        if not self._changed and time.monotonic() < self._stale_at:
            return
        stale_at, self._stale_at = self._stale_at, 0.0  # If a read fails, the next call looks at every host.
        names = {self._changed.pop() for _ in range(len(self._changed))}  # Other threads add to it.
        with self._database.read() as session:
            if time.monotonic() >= stale_at:
                stale_at = time.monotonic() + min(FRESH_S, self._offline_s / 2)
                names |= self._differing(session)
            if names:
                self._reload(session, names)
        if names or len(self._waits) > MAX_WAITS:
            self._waits = {}
        self._stale_at = stale_at

    def _differing(self, session: Session) -> set[str]:
        """The names of the hosts that are new, gone, or not as remembered."""
        rows = session.all(f"SELECT {_COLUMNS} FROM hosts", offline_s=self._offline_s)
        return {name for name, *_ in set(self._rows.values()).symmetric_difference(rows)}

    def _reload(self, session: Session, names: set[str]) -> None:
        rows = session.all(
            f"SELECT {_COLUMNS}, brief_offer FROM hosts WHERE name IN :names",
            offline_s=self._offline_s,
            names=list(names),
        )
        for name in names & self._hosts.keys():
            del self._hosts[name], self._rows[name]
        for row in rows:
            name, drained, paused, offline, _, brief_offer = row
            offer = self.offer(name, brief_offer)
            self._hosts[name] = Candidate(name, offer, bool(drained), bool(offline), paused)
            self._rows[name] = row[:-1]
        self._by_traits, self._usual = {}, None
        for _, host in sorted(self._hosts.items()):
            self._by_traits.setdefault(host.traits, []).append(host)
