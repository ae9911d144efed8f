"""The host's own limits on a job, which hold whatever the coordinator sends."""

import copy
import math
import os
import time

from gpudoctor.agent.local.runner import Runner
from gpudoctor.agent.settings import AgentSettings
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.protocol import Attempt
from gpudoctor.text import format_size

WIND_UP_S = 25.0
"""For the runner to end the job's processes, ever harder, and to read the tool's log."""
WATCH_S = 0.25


def permitted_spec(attempt: Attempt, settings: AgentSettings) -> JobSpec:
    """The job's spec with its secrets, and with no more time than the host allows."""
    spec, environment = copy.deepcopy(attempt.spec), attempt.placement.environment
    spec.env.update(attempt.secrets)
    spec.validate()
    if settings.kinds is not None and spec.kind not in settings.kinds:
        raise GpuDoctorError(
            f"The host {settings.name} does not allow {spec.kind} jobs.",
            f"It allows: {', '.join(settings.kinds) or 'none'}.",
            reason="host-policy",
        )
    if environment and environment not in settings.environments:
        raise GpuDoctorError(
            f"The host {settings.name} has no environment '{environment}'.",
            f"See 'gpudoctor hosts show {settings.name}'.",
            reason="host-policy",
        )
    spec.timeout = min(spec.timeout, settings.max_timeout or math.inf)
    return spec


def allowance_s(spec: JobSpec, settings: AgentSettings) -> float:
    """The most that all of a job's steps may take together."""
    return min(spec.longest_s(), settings.max_timeout or math.inf)


class Watchdog:
    """Winds up a runner that is cancelled or overdue, and says when to stop waiting for it."""

    def __init__(self, runner: Runner, spec: JobSpec, settings: AgentSettings) -> None:
        self._runner = runner
        self._result_path = JobDirectory(runner.workspace.job_directory).result
        self._memory_limit = settings.size("max_memory")
        self._allowance_s = allowance_s(spec, settings)
        # The runner enforces the job's own timeout, and gets a head start at that.
        self._overdue_at = time.monotonic() + self._allowance_s + WIND_UP_S
        self._kill_at = math.inf
        self._look_at = 0.0
        self._is_cancelled = False
        self.breach: GpuDoctorError | None = None
        """The limit that the job broke."""

    def cancel(self) -> None:
        self._is_cancelled, self._look_at = True, 0.0

    def may_go_on(self) -> bool:
        """Call this often."""
        if (now := time.monotonic()) >= self._look_at:
            self._look_at = now + WATCH_S
            self._look(now)
        return now < self._kill_at

    def _look(self, now: float) -> None:
        if now > self._overdue_at and not self.breach:
            self.breach = GpuDoctorError(
                f"The job was ended after the {self._allowance_s:g} s that it may take in all on this host.",
                "Give it less to do.",
                reason="time-limit",
            )
        is_stopping = self._is_cancelled or self.breach
        if is_stopping:
            # Again each time, since a runner that is still starting misses the signal.
            self._runner.interrupt()
        # Even after the runner's last act, a process that will not die keeps the sandbox open.
        if is_stopping or os.path.lexists(self._result_path):
            self._kill_at = min(self._kill_at, now + WIND_UP_S)
        if self._memory_limit and self._runner.memory_exceeds(self._memory_limit):
            self._kill_at = now
            self.breach = GpuDoctorError(
                f"The job passed the host's memory limit of {format_size(self._memory_limit)}.",
                "Give it less to do, or ask the host's operator to raise max_memory.",
                reason="memory-limit",
            )
