"""The doctor's report. Its JSON form is part of the contract."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gpudoctor.checks.outcome import FAILING
from gpudoctor.checks.outcome import Status as Status
from gpudoctor.checks.purposes import PURPOSES as PURPOSES

Level = Literal["fatal", "info"]


@dataclass
class CheckResult:
    id: str
    status: Status
    level: Level
    summary: str
    fix: str | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    duration_ms: float = 0.0
    purposes: list[str] = field(default_factory=list)
    """The purposes that need this check; for a failure, those that it breaks."""
    gpu: bool = False
    """Whether it concerns the driver or a GPU, so that a `--gpus 0` job does not need it."""
    deep: bool = False
    """Whether it runs only on request, with `--deep` or `--burn`."""

    @property
    def failing(self) -> bool:
        return self.status in FAILING


@dataclass
class Gpu:
    """A card, or a MIG instance, which stands in place of its card and has the card's index.

    Whatever the driver does not say is None.
    """

    index: int
    uuid: str
    name: str
    compute_capability: str | None = None
    memory_bytes: int | None = None
    mig_parent: str | None = None
    """For a MIG instance, the UUID of its card."""
    problems: list[str] = field(default_factory=list)
    """Ids of the health checks that fail on this GPU. A GPU with problems takes no jobs."""
    rates: dict[str, float] = field(default_factory=dict)
    """What the load test measured, by the names in `gpudoctor.checks.rates.MEASURES`."""


@dataclass
class Report:
    schema_version: int = 1
    host: str = ""
    purposes: list[str] = field(default_factory=list)
    ok: bool = False
    ready: dict[str, bool | None] = field(default_factory=dict)
    ready_without_gpu: dict[str, bool | None] = field(default_factory=dict)
    """As `ready`, leaving out the checks of driver and GPU: what a `--gpus 0` job needs."""
    gpus: list[Gpu] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)
    """By component, where known: driver, nvcc, cuda-gdb, compute-sanitizer, ncu and others."""
    deep: bool = False
    """Whether the checks that compile and run something were included."""
    gpu_absent: bool = False
    """True only if the checks looked for an NVIDIA card and driver, and found no sign of either."""
    checks: list[CheckResult] = field(default_factory=list)
    lost_gpus: list[Gpu] = field(default_factory=list)
    """Cards that are not in `gpus` because they no longer answer. An unknown UUID is empty."""
