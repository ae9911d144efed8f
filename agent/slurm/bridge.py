"""The agent's executor on a login node: it offers a cluster, and relays each attempt through Slurm."""

import contextlib
import dataclasses
import hashlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import structlog

from gpudoctor.agent.attempt import HeldAttempt
from gpudoctor.agent.executor import Capacity, Executor
from gpudoctor.agent.settings import AgentSettings
from gpudoctor.agent.slurm import commands
from gpudoctor.agent.slurm.commands import SlurmError
from gpudoctor.agent.slurm.handover import Handover
from gpudoctor.agent.slurm.queue import SlurmQueue
from gpudoctor.agent.slurm.relay import Relay
from gpudoctor.agent.slurm.settings import SlurmSettings
from gpudoctor.agent.slurm.submission import hand_over
from gpudoctor.agent.spool import Spool, read_record
from gpudoctor.agent.state import StateDirectory, remove_tree
from gpudoctor.checks.report import PURPOSES, CheckResult, Report
from gpudoctor.errors import GpuDoctorError, UsageError
from gpudoctor.remote.features import ASSIGNS_GPUS, CHECKS_PER_JOB
from gpudoctor.remote.protocol import Attempt, Offer
from gpudoctor.text import suggest

DEFAULT_MAX_JOBS = 16
_PREFIX = "gpudoctor-"
log = structlog.get_logger()


class SlurmBridge(Executor):
    def __init__(
        self,
        slurm: SlurmSettings,
        settings: AgentSettings,
        state: StateDirectory,
        on_change: Callable[[], None],
    ) -> None:
        commands.require_commands()
        shared_dir = (slurm.shared_dir or state.path / "slurm").resolve()
        self._slurm = dataclasses.replace(slurm, shared_dir=shared_dir)
        self._settings = settings
        self._bundles = state.bundles
        self._directory = _own_directory(shared_dir, settings)
        self._partition_minutes: int | None = None
        try:
            self._read_partitions()
        except SlurmError as error:
            if not error.is_transient:
                raise GpuDoctorError(error.message, "Check SLURM_CONF.", reason="no-slurm") from None
        if settings.allow_unsandboxed:
            log.warning("unsandboxed", meaning="on a node without bubblewrap, jobs can act as this user")
        self._queue = SlurmQueue(slurm.poll_interval, on_change)
        self._relays: dict[str, Relay] = {}
        self._clear_leftovers(state)

    def offer(self, *, deep: bool, toolchains: bool) -> Offer:
        """The doctor's checks wait for a compute node, so nothing here claims that one is ready."""
        check = CheckResult("slurm.partition", "pass", "fatal", "", purposes=list(PURPOSES))
        try:
            check.summary = f"Jobs go to the partition {self._read_partitions()}, and check their node first."
        except GpuDoctorError as error:
            check.status = "unknown" if isinstance(error, SlurmError) else "fail"
            check.summary, check.fix = error.message, "Run 'sinfo' on the login node."
        unknown: dict[str, bool | None] = dict.fromkeys(PURPOSES)
        gpu = self._slurm.declared_gpu()
        return Offer(
            Report(host=self._settings.name, ready=unknown, ready_without_gpu=unknown, checks=[check]),
            [gpu] if gpu else [],
            environments=dict.fromkeys(self._settings.environments, unknown),
            sandbox="none" if self._settings.allow_unsandboxed else "bubblewrap",
            executor="slurm",
            features=[ASSIGNS_GPUS, CHECKS_PER_JOB],
        )

    def capacity(self) -> Capacity:
        return Capacity(0 if self._queue.outage else self._settings.max_jobs or DEFAULT_MAX_JOBS)

    def trouble(self) -> str | None:
        return self._queue.outage

    def waiting(self) -> dict[str, str]:
        return {attempt: why for attempt, relay in self._relays.copy().items() if (why := relay.waiting)}

    def run(self, attempt: Attempt, held: HeldAttempt) -> None:
        with self._handover(held.spool) as handover:
            bundle = None
            if attempt.bundle:
                bundle = held.fetch_bundle(attempt.bundle, self._bundles, self._settings.size("max_bundle"))
            hand_over(
                self._settings, self._slurm, handover, attempt, held.terms, bundle, self._partition_minutes
            )
            self._relay(held, handover, is_new=True)

    def can_resume(self, spool: Spool) -> bool:
        return Handover(self._handover_path(spool)).ticket.exists()

    def resume(self, held: HeldAttempt) -> None:
        with self._handover(held.spool) as handover:
            self._relay(held, handover, is_new=False)

    def close(self) -> None:
        self._queue.close()

    def _relay(self, held: HeldAttempt, handover: Handover, *, is_new: bool) -> None:
        relay = self._relays[held.spool.record.id] = Relay(held, handover, self._queue, self._slurm)
        try:
            with self._queue.watching(handover.name):
                relay.run(is_new=is_new)
        finally:
            del self._relays[held.spool.record.id]
            if relay.needs_scancel:
                self._queue.cancel(handover.name)

    @contextlib.contextmanager
    def _handover(self, spool: Spool) -> Iterator[Handover]:
        """The attempt's directory, which is removed afterwards."""
        handover = Handover(self._handover_path(spool))
        try:
            yield handover
        except OSError as error:
            message = f"The bridge cannot use {self._directory}: {error.strerror}."
            raise GpuDoctorError(message, "Tell its operator.", reason="host-error") from None
        finally:
            remove_tree(handover.path)

    def _handover_path(self, spool: Spool) -> Path:
        job = re.sub(r"[^0-9a-z]", "", spool.record.job_id)[:32]
        return self._directory / f"{_PREFIX}{job}-{spool.directory.name}"

    def _read_partitions(self) -> str:
        """Note the time that all of the chosen partitions allow, and return their names."""
        known = {partition.name: partition for partition in commands.list_partitions()}
        default = [name for name, partition in known.items() if partition.is_default]
        names = self._slurm.partition.split(",") if self._slurm.partition else default
        if not names:
            raise UsageError("Slurm has no default partition.", f"Give --partition: {', '.join(known)}.")
        for name in names:
            if name not in known:
                raise UsageError(f"Slurm has no partition '{name}'.", suggest(name, known))
        self._partition_minutes = min(filter(None, (known[name].max_minutes for name in names)), default=None)
        return ",".join(names)

    def _clear_leftovers(self, state: StateDirectory) -> None:
        """What no spool is waiting for: the last bridge died before its ticket, or after its seal."""
        awaited = {directory.name for directory in state.spools.iterdir() if _is_unsealed(directory)}
        for path in self._directory.glob(f"{_PREFIX}*"):
            if path.name.rpartition("-")[2] not in awaited or not Handover(path).ticket.exists():
                self._queue.cancel(path.name)
                remove_tree(path)


def _is_unsealed(directory: Path) -> bool:
    try:
        return not read_record(directory).completion
    except (GpuDoctorError, OSError):
        return False


def _own_directory(shared_dir: Path, settings: AgentSettings) -> Path:
    """Several bridges may be given one `shared_dir`."""
    if re.search(r"[%\\\n]", str(shared_dir)):
        raise UsageError(f"sbatch would read {shared_dir} as a pattern.", "Give another --shared-dir.")
    directory = shared_dir / hashlib.sha256(f"{settings.name} {settings.state_dir}".encode()).hexdigest()[:12]
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot create {directory}: {error.strerror}.", "Check --shared-dir.") from None
    return directory
