"""The bridge's view of Slurm's queue: one squeue for all of its jobs, and cancels that outlast an outage."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import structlog

from gpudoctor.agent.slurm import commands
from gpudoctor.agent.slurm.commands import SlurmError
from gpudoctor.agent.slurm.states import SlurmJob

LEAST_PAUSE_S = 1.0
"""Between two listings, however many jobs are in a hurry."""
LAST_CANCELS_S = 15.0
_NO_JOB = "gpudoctor"
"""A name to ask about when all that matters is whether Slurm answers."""
log = structlog.get_logger()


@dataclass(frozen=True)
class Listing:
    asked_at: float = 0.0
    names: frozenset[str] = frozenset()
    jobs: list[SlurmJob] = field(default_factory=list)


class SlurmQueue:
    """An idle bridge asks Slurm nothing."""

    def __init__(self, interval_s: float, on_change: Callable[[], None]) -> None:
        self._interval_s = interval_s
        self._on_change = on_change
        self._mutex = threading.Lock()
        self._watched: set[str] = set()
        self._to_cancel: set[str] = set()
        self._listing = Listing()
        self._hurry = threading.Event()
        self.outage: str | None = None
        """Why Slurm's last answer is missing. Nothing is concluded about any job meanwhile."""
        threading.Thread(target=self._keep_polling, daemon=True).start()

    @contextlib.contextmanager
    def watching(self, name: str) -> Iterator[None]:
        with self._mutex:
            self._watched.add(name)
        try:
            yield
        finally:
            with self._mutex:
                self._watched.discard(name)

    def jobs(self, name: str, since: float) -> list[SlurmJob] | None:
        """None unless Slurm has answered about `name` since then, on the monotonic clock."""
        listing = self._listing
        if listing.asked_at < since or name not in listing.names:
            return None
        return [job for job in listing.jobs if job.name == name]

    def hurry(self) -> None:
        if not self.outage:
            self._hurry.set()

    def cancel(self, name: str) -> None:
        with self._mutex:
            self._to_cancel.add(name)
        self.hurry()

    def close(self) -> None:
        deadline = time.monotonic() + LAST_CANCELS_S
        while self._to_cancel and not self.outage and time.monotonic() < deadline:
            time.sleep(0.05)

    def _keep_polling(self) -> None:
        while True:
            self._hurry.wait(min(max(self._interval_s - LEAST_PAUSE_S, 0), threading.TIMEOUT_MAX))
            self._hurry.clear()
            if self._watched or self._to_cancel or self.outage:
                self._poll()
            time.sleep(min(self._interval_s, LEAST_PAUSE_S))

    def _poll(self) -> None:
        with self._mutex:
            names, to_cancel = frozenset(self._watched), set(self._to_cancel)
        asked_at, outage = time.monotonic(), None
        try:
            jobs = commands.list_jobs((names | to_cancel) or [_NO_JOB])
        except SlurmError as error:
            outage = f"Slurm does not answer ({error.message.rstrip('.')})"
        else:
            self._listing = Listing(asked_at, names, jobs)
            self._cancel(to_cancel, {job.name for job in jobs if not job.has_ended})
        if bool(outage) != bool(self.outage):
            log.warning("slurm-unreachable" if outage else "slurm-recovered", error=outage)
        self.outage = outage
        self._on_change()

    def _cancel(self, to_cancel: set[str], living: set[str]) -> None:
        for name in to_cancel:
            try:
                if name in living:
                    commands.cancel(name)
            except SlurmError as error:
                log.warning("scancel-failed", name=name, error=error.message)
                continue
            with self._mutex:
                self._to_cancel.discard(name)


# Released names.
Queue = SlurmQueue
