"""What a trace shows, as it appears in a result. Times count from the program's start."""

from dataclasses import dataclass, field

from gpudoctor.diagnosis.evidence import KernelTime, Suggestion

CAUSES = {
    "input-starvation": "waiting for input",
    "host-work": "other work on the host",
    "tiny-launches": "launching kernels",
    "synchronization": "synchronizing",
    "pageable-copies": "staging pageable copies",
    "allocation": "allocating and freeing",
    "loading": "importing, compiling and loading",
    "held-up": "queued work did not start",
}
"""Why the GPU can be idle. Each is also the id of its advice."""


@dataclass
class HostTime:
    """What the host did while the GPU was idle."""

    cause: str
    time_ns: int
    host_file: str | None = None
    host_line: int | None = None
    function: str | None = None
    called_from: str | None = None
    """The line that asked the data loader for a batch, where the line above is the loader's."""
    is_next_call: bool = False
    """Native code shows only the CUDA call that follows its work, and the line is that call's."""


@dataclass
class Phase:
    """Its kernel, copy and idle times add up to its length. A copy beside a kernel counts as kernel time."""

    name: str
    """start-up, warm-up, steady state or shutdown. Without a loop, `GPU work` replaces the middle two."""
    start_ns: int
    wall_ns: int
    gpu_busy_ns: int
    copy_ns: int
    idle_ns: int
    idle_ns_by_cause: dict[str, int] = field(default_factory=dict)
    host: list[HostTime] = field(default_factory=list)
    """The largest parts of the idle time."""


@dataclass
class TimelineAdvice:
    id: str
    message: str
    host_file: str | None
    host_line: int | None
    time_ns: int
    """The most that following it could save."""
    fix: str = ""
    source: str | None = None
    """The text of `host_file` at `host_line`."""


@dataclass
class Strip:
    """A stretch of time in columns of equal length, for drawing."""

    start_ns: int
    wall_ns: int
    kernel_percent: list[int]
    copy_percent: list[int]
    causes: list[str]
    """Of each column's idle time; empty where it has none."""


@dataclass
class Timeline:
    wall_ns: int
    gpu_busy_ns: int
    """While a kernel ran on any GPU."""
    kernels: list[KernelTime]
    advice: list[TimelineAdvice]
    """For the main phase, most time first."""
    copy_ns: int = 0
    phases: list[Phase] = field(default_factory=list)
    main_phase: str = ""
    main_kernels: list[KernelTime] = field(default_factory=list)
    """Within that phase alone."""
    busy_ns_by_gpu: dict[str, int] = field(default_factory=dict)
    overview: Strip | None = None
    close_up: Strip | None = None
    profile: Suggestion | None = None
    """The job that explains the main phase's heaviest kernel."""
    is_whole: bool = True
    """False where the recording began late or ended early."""

    @property
    def main(self) -> Phase | None:
        return next((phase for phase in self.phases if phase.name == self.main_phase), None)
