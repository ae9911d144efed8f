"""The agent's loops. Claims, heartbeats and reports each have a thread, so none can hold up another."""

import contextlib
import threading
import time
from collections.abc import Callable
from functools import partial

import structlog

from gpudoctor.agent.claiming import Claimer
from gpudoctor.agent.context import Context
from gpudoctor.agent.link import retry
from gpudoctor.agent.reporting import Reporter
from gpudoctor.agent.workload import Workload
from gpudoctor.errors import GpuDoctorError
from gpudoctor.remote.connection import RefusedError
from gpudoctor.remote.protocol import Heartbeat
from gpudoctor.text import format_size

TICK_S = 2.0
TRIM_S = 60.0
HEARTBEAT_REST_S = 0.2
"""The least time from one heartbeat to the next, for a coordinator that answers at once."""
LAST_DELIVERY_S = 30.0
"""How long a stopping agent tries to deliver its spools. What remains is delivered at its next start."""
log = structlog.get_logger()


class Agent:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._reporter = Reporter(context)
        self._workload = Workload(context, self._reporter.check_soon)
        self._claimer = Claimer(context, self._workload, self._may_claim, self._spawn)
        self._is_draining = False
        self._fatal: GpuDoctorError | None = None
        self._told_note: str | None = None
        self._told_waiting: dict[str, str] = {}
        self._trim_at = 0.0

    def drain(self) -> None:
        """Take no more jobs, and stop once the running ones are delivered."""
        self._is_draining = True
        self._context.changed.set()

    def cancel_all(self) -> None:
        self.drain()
        for entry in self._workload.entries():
            entry.cancelled.set()

    def run(self) -> None:
        self._workload.recover()
        self._spawn(self._keep_beating)
        self._spawn(self._reporter.keep_reporting)
        while not self._is_draining or self._workload.running():
            self._tell_of_changes()
            self._reporter.notice_busy_gpus()
            self._trim_cache()
            self._claimer.keep_open()
            self._pause()
        self._wind_up()

    def _wind_up(self) -> None:
        deadline = time.monotonic() + LAST_DELIVERY_S
        # So that a claim still open at the coordinator is given no job.
        self._spawn(self._beat_early).join(TICK_S)
        while self._workload.entries() and time.monotonic() < deadline:
            self._pause()
        log.info("stopped", undelivered=len(self._workload.entries()))
        if self._fatal:
            raise self._fatal

    def _pause(self) -> None:
        self._context.changed.wait(TICK_S)
        self._context.changed.clear()

    def _may_claim(self) -> bool:
        return self._reporter.has_reported and not (self._is_draining or self._disk_shortage())

    def _tell_of_changes(self) -> None:
        note, waiting = self._note(), self._context.executor.waiting()
        if note != self._told_note:
            log.info("host-note", note=note)
        if (note, waiting) != (self._told_note, self._told_waiting):
            self._told_note, self._told_waiting = note, waiting
            self._spawn(self._beat_early)

    def _trim_cache(self) -> None:
        if time.monotonic() > self._trim_at:
            self._trim_at = time.monotonic() + TRIM_S
            settings = self._context.settings
            room = 0 if self._disk_shortage() else settings.size("cache_size")
            self._context.state.trim_bundles(room, settings.keep_days)

    def _keep_beating(self) -> None:
        while not self._fatal:
            began, wait_s = time.monotonic(), self._context.terms.heartbeat_s
            self._guarded(partial(retry, "heartbeat", partial(self._beat, wait_s)))
            time.sleep(max(began + min(wait_s, HEARTBEAT_REST_S) - time.monotonic(), 0))

    def _beat_early(self) -> None:
        """One try is enough, since the next regular heartbeat says the same."""
        with contextlib.suppress(GpuDoctorError):
            self._beat(wait_s=0)

    def _beat(self, wait_s: float) -> None:
        entries = self._workload.entries()
        beat = Heartbeat(
            attempts=[entry.record.id for entry in entries],
            stopping=[entry.record.id for entry in entries if entry.cancelled.is_set()],
            waiting=self._context.executor.waiting(),
            paused=self._note(),
            seen_check=self._reporter.seen_check,
            wait_s=wait_s,
        )
        orders = self._context.link.heartbeat(beat)
        self._context.terms = orders.terms
        for entry in self._workload.entries():
            if entry.record.id in orders.cancel:
                entry.cancelled.set()
        if orders.check:
            self._reporter.obey(orders.check)

    def _note(self) -> str | None:
        if self._is_draining:
            return "the agent is stopping"
        return self._disk_shortage() or self._context.executor.trouble()

    def _disk_shortage(self) -> str | None:
        state, needed = self._context.state, self._context.settings.size("min_free_disk")
        if state.free_bytes() >= needed:
            return None
        return f"short of disk: under {format_size(needed)} free in {state.path}"

    def _spawn(self, work: Callable[[], None]) -> threading.Thread:
        thread = threading.Thread(target=self._guarded, args=(work,), daemon=True)
        thread.start()
        return thread

    def _guarded(self, work: Callable[[], None]) -> None:
        """An agent that has lost its credential or one of its loops stops, rather than seem alive."""
        try:
            work()
        except RefusedError as error:
            if error.status == 401:
                self._stop_for(
                    GpuDoctorError(
                        "The coordinator no longer accepts this host's credential.",
                        "It may have been removed. To enrol again, start the agent with an agent token.",
                        reason="host-removed",
                    )
                )
            elif error.reason == "host-duplicated":
                self._stop_for(error)
            else:
                log.error("refused", reason=error.reason, error=error.message)
        except Exception:
            log.exception("loop-crashed")
            self._stop_for(GpuDoctorError("The agent failed.", "Its log has the cause. Start it again."))

    def _stop_for(self, error: GpuDoctorError) -> None:
        self._fatal = error
        self.cancel_all()
