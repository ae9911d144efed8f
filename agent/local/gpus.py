"""The host's GPUs: which are free, which are this agent's jobs', and which are someone else's."""

import socket
import threading
import time
from collections.abc import Callable, Sequence

import structlog

from gpudoctor.agent.attempt import NotNowError
from gpudoctor.checks.gpu_lock import lock_gpu
from gpudoctor.checks.gpu_usage import PROBE_TIMEOUT_S, Usage, usage_of
from gpudoctor.checks.report import Gpu
from gpudoctor.errors import GpuDoctorError

BUSY_RECHECK_S = 5.0
log = structlog.get_logger()


class GpuPool:
    """A GPU is locked by its UUID, against every agent on the host, until its job's processes are gone."""

    def __init__(self, *, share: bool, on_change: Callable[[], None]) -> None:
        self._share = share
        self._on_change = on_change
        self._mutex = threading.RLock()
        self._probing = threading.Lock()
        self._probed_at = 0.0
        self.gpus: dict[str, Gpu] = {}
        self._minors: dict[str, int] = {}
        self._locks: dict[str, socket.socket] = {}
        self._busy: set[str] = set()
        """Someone else computes on these."""
        self._unavailable: set[str] = set()
        """Locked by another agent, or not answering."""
        self._suspect_since: dict[str, float] = {}
        """Those of a failed job or a load test, which wait for a fresh report."""
        self._stuck: dict[str, Callable[[], bool]] = {}

    def update(self, gpus: Sequence[Gpu], checked_at: float) -> None:
        """Take the GPUs of a report that was begun at `checked_at`, on the monotonic clock."""
        is_new = any(gpu.uuid not in self.gpus for gpu in gpus)
        if is_new:
            self._probe([gpu.uuid for gpu in gpus])
        with self._mutex:
            self.gpus = {gpu.uuid: gpu for gpu in gpus}
            self._suspect_since = {uuid: at for uuid, at in self._suspect_since.items() if at > checked_at}

    def available(self) -> tuple[list[str], list[str]]:
        """The free GPUs, and those that may be shared with someone else's process."""
        with self._mutex:
            for uuid, is_stuck in list(self._stuck.items()):
                if not is_stuck():
                    log.info("gpu-recovered", gpu=uuid)
                    del self._stuck[uuid]
                    self.release([uuid], suspect=False)
            is_due = time.monotonic() - self._probed_at > BUSY_RECHECK_S and not self._probing.locked()
            if (self._busy or self._unavailable) and is_due:
                self._probed_at = time.monotonic()
                threading.Thread(target=self._probe, args=(list(self.gpus),), daemon=True).start()
            out = {*self._locks, *self._unavailable, *self._suspect_since}
            usable = [uuid for uuid, gpu in self.gpus.items() if uuid not in out and not gpu.problems]
            shared = [uuid for uuid in usable if uuid in self._busy]
            return [uuid for uuid in usable if uuid not in shared], shared if self._share else []

    def busy(self) -> list[str]:
        """A probe cannot tell this agent's jobs from other processes, so their GPUs are left out."""
        with self._mutex:
            return sorted(self._busy - self._locks.keys())

    def acquire(self, uuids: Sequence[str], *, alone: bool) -> list[Gpu]:
        """Lock all of `uuids`, or raise NotNowError. With `alone`, sharing is out of the question."""
        if not uuids:
            return []
        with self._mutex:
            free, shareable = self.available()
            if not set(uuids) <= {*free, *shareable}:
                raise NotNowError("A GPU that the job was given is no longer free.")
            gpus = [self.gpus[uuid] for uuid in uuids]
            locks = {uuid: lock for uuid in uuids if (lock := lock_gpu(uuid))}
            self._locks.update(locks)
        # Looking now, rather than all the time, keeps an idle agent idle.
        self._probe(uuids)
        with self._mutex:
            out = self._unavailable | (self._busy if alone or not self._share else set())
            if out & set(uuids) or len(locks) < len(set(uuids)):
                self.release(list(locks), suspect=False)
                raise NotNowError("Someone else is using the job's GPU, or it does not answer.")
        return gpus

    def release(self, uuids: Sequence[str], *, suspect: bool) -> None:
        with self._mutex:
            for uuid in uuids:
                self._locks.pop(uuid).close()
                if suspect:
                    self._suspect_since[uuid] = time.monotonic()

    def hold_back(self) -> None:
        """Give no GPU to a job until a report that is begun after this."""
        with self._mutex:
            self._suspect_since = dict.fromkeys(self.gpus, time.monotonic())
        self._on_change()

    def set_aside(self, uuids: Sequence[str], is_stuck: Callable[[], bool]) -> None:
        """Keep the locks for as long as `is_stuck`."""
        log.error("gpu-set-aside", gpus=list(uuids))
        with self._mutex:
            self._stuck.update(dict.fromkeys(uuids, is_stuck))

    def trouble(self) -> str | None:
        with self._mutex:
            stuck = ", ".join(self._stuck)
        return f"{stuck} set aside: a job's processes will not die; reset it or reboot" if stuck else None

    def device_minors(self, uuids: Sequence[str]) -> frozenset[int] | None:
        """None if the driver does not say which device node belongs to one of them."""
        if not self._minors.keys() >= set(uuids):
            return None
        return frozenset(self._minors[uuid] for uuid in uuids)

    def _probe(self, uuids: Sequence[str]) -> None:
        with self._probing:
            usages = _ask_driver(uuids)
            with self._mutex:
                self._probed_at = time.monotonic()
                self._busy.difference_update(uuids)
                self._unavailable.update(uuids)
                for uuid, usage in usages.items():
                    if usage.minor is not None:
                        self._minors[uuid] = usage.minor
                    if usage.pids:
                        self._busy.add(uuid)
                    if uuid in self._locks or _is_unlocked(uuid):
                        self._unavailable.remove(uuid)
        self._on_change()


def _ask_driver(uuids: Sequence[str]) -> dict[str, Usage]:
    """Leaves out a GPU that does not answer, and all of them if the driver hangs or fails."""
    try:
        return usage_of(uuids, PROBE_TIMEOUT_S)
    except GpuDoctorError as error:
        log.warning("gpu-probe-failed", error=error.message)
        return {}


def _is_unlocked(uuid: str) -> bool:
    lock = lock_gpu(uuid)
    if lock:
        lock.close()
    return lock is not None
