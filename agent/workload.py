"""The attempts that an agent holds, from a claim or an old spool until the coordinator has all of each."""

import contextlib
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import structlog

from gpudoctor.agent.attempt import HeldAttempt, NotNowError
from gpudoctor.agent.context import Context
from gpudoctor.agent.link import retry
from gpudoctor.agent.shipping import Shipper
from gpudoctor.agent.spool import RECORD_NAME, Record, Spool
from gpudoctor.agent.state import SECONDS_PER_DAY, remove_tree
from gpudoctor.errors import GpuDoctorError
from gpudoctor.remote.connection import RefusedError
from gpudoctor.remote.protocol import Attempt

GIVE_BACK_REST_S = 0.5
"""So that a host that cannot start jobs does not claim and return them without a pause."""
log = structlog.get_logger()


@dataclass
class Entry:
    record: Record
    is_running: bool = True
    """False while it is only being delivered."""
    cancelled: threading.Event = field(default_factory=threading.Event)


class Workload:
    """Each attempt has a thread that runs it, and from its start a second that ships it."""

    def __init__(self, context: Context, check_host: Callable[[], None]) -> None:
        self._context = context
        self._check_host = check_host
        self._mutex = threading.Lock()
        self._entries: dict[str, Entry] = {}

    def entries(self) -> list[Entry]:
        with self._mutex:
            return list(self._entries.values())

    def running(self) -> int:
        return sum(entry.is_running for entry in self.entries())

    def accept(self, attempt: Attempt, *, has_room: bool) -> None:
        entry = Entry(Record(attempt.id, attempt.token, attempt.job_id, attempt.spec.kind))
        work = partial(self._run, entry, attempt) if has_room else partial(self._release, entry)
        self._add(entry, work)

    def recover(self) -> None:
        """Deliver what an earlier agent left, and follow what a scheduler holds. Nothing runs again."""
        executor = self._context.executor
        for directory in self._context.state.spools.iterdir():
            if not (directory / RECORD_NAME).exists():
                remove_tree(directory)
                continue
            try:
                spool = Spool.load(directory)
            except (GpuDoctorError, OSError) as error:
                log.error("spool-unreadable", directory=str(directory), error=str(error))
                continue
            entry = Entry(spool.record, is_running=not spool.record.completion and executor.can_resume(spool))
            self._add(entry, partial(self._recover, entry, spool))

    def _add(self, entry: Entry, work: Callable[[], object]) -> None:
        def hold() -> None:
            structlog.contextvars.bind_contextvars(job=entry.record.job_id, attempt=entry.record.id)
            try:
                work()
            except Exception:
                # The spool stays for the next start, and the lease runs out.
                log.exception("attempt-abandoned")
            with self._mutex:
                del self._entries[entry.record.id]
            self._context.changed.set()

        with self._mutex:
            # A repeated claim gives the same attempt again.
            if self._entries.setdefault(entry.record.id, entry) is entry:
                threading.Thread(target=hold, daemon=True).start()

    def _run(self, entry: Entry, attempt: Attempt) -> None:
        try:
            spool = Spool.create(self._context.state.spools, entry.record)
        except OSError as error:
            log.warning("job-not-started", why=error.strerror)
            self._release(entry)
            entry.cancelled.wait(GIVE_BACK_REST_S)
        else:
            self._run_and_deliver(entry, spool, partial(self._context.executor.run, attempt))

    def _recover(self, entry: Entry, spool: Spool) -> None:
        if entry.is_running:
            self._run_and_deliver(entry, spool, self._context.executor.resume)
        elif not (spool.record.completion or spool.size) and self._release(entry):
            spool.remove()
        else:
            self._run_and_deliver(entry, spool, self._end_interrupted)

    def _run_and_deliver(self, entry: Entry, spool: Spool, execute: Callable[[HeldAttempt], None]) -> None:
        context = self._context
        shipper = Shipper(spool, context.link, entry.cancelled, context.settings.keep_days * SECONDS_PER_DAY)
        held = HeldAttempt(spool, context.link, context.terms, entry.cancelled, shipper.start)
        try:
            execute(held)
        except NotNowError as error:
            log.info("job-not-started", why=str(error))
            if not shipper.has_started and self._release(entry):
                spool.remove()
                entry.cancelled.wait(GIVE_BACK_REST_S)
                return
            # The coordinator holds that the job has started, so it cannot be queued again.
            held.fail(GpuDoctorError(f"The job never ran. {error}", "Rerun it.", reason="job-lost"), "lost")
        except GpuDoctorError as error:
            held.fail(error)
        except Exception as error:
            # A fault of the agent's own must not leave the job running for ever.
            log.exception("attempt-crashed")
            crash = f"The agent failed: {type(error).__name__}."
            held.fail(GpuDoctorError(crash, "Its log has the cause. Tell its operator.", reason="host-error"))
        if held.needs_host_check:
            self._check_host()
        entry.is_running = False
        context.changed.set()
        shipper.wait()
        spool.remove()

    def _end_interrupted(self, held: HeldAttempt) -> None:
        """For a spool whose agent died. A sealed one keeps its result."""
        interrupted = GpuDoctorError(
            f"The agent on {self._context.settings.name} stopped while the job ran.",
            f"The output so far is kept. To try again: gpudoctor jobs rerun {held.spool.record.job_id}",
            reason="agent-restarted",
        )
        held.fail(interrupted, "lost")

    def _release(self, entry: Entry) -> bool:
        """Give the attempt back. False if the coordinator holds that it has started."""

        def should_give_up() -> bool:
            # A stopping agent waits for whatever runs, and must not wait for the end of an outage.
            entry.is_running = False
            return False

        with contextlib.suppress(RefusedError):
            retry("release", partial(self._context.link.release, entry.record), until=should_give_up)
            return True
        return False
