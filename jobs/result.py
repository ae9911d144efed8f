"""How a job ended. The JSON form is part of the contract."""

from dataclasses import dataclass, field, replace
from typing import Literal

from gpudoctor.diagnosis.evidence import Finding, KernelTime, Launch, ProfileCoverage, Stop, Suggestion
from gpudoctor.errors import FINDINGS_EXIT_CODE, GpuDoctorError
from gpudoctor.jobs.timeline import Timeline

Verdict = Literal["clean", "findings", "inconclusive", "error"]

EXIT_CODES: dict[Verdict, int] = {"clean": 0, "error": 1, "inconclusive": 3, "findings": FINDINGS_EXIT_CODE}


@dataclass
class Step:
    """One command that a job ran."""

    name: str
    command: list[str]
    exit_status: int | None = None
    """Negative for a signal; None if gpudoctor ended it."""
    duration_s: float = 0.0
    verdict: Verdict | None = None
    log: str | None = None
    """The tool's own log, as a name in the job directory."""


@dataclass
class SkippedStep:
    """A step that a job would have run, and did not."""

    name: str
    why: str


@dataclass
class Machine:
    """Where a job ran."""

    host: str = ""
    gpus: list[str] = field(default_factory=list)
    versions: dict[str, str] = field(default_factory=dict)


@dataclass(kw_only=True)
class Result:
    schema_version: int = 1
    kind: str
    verdict: Verdict
    reason: str
    message: str
    next_step: str | None = None
    suggestion: Suggestion | None = None
    """The job that `next_step` ends with."""
    not_checked: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Facts that bear on the verdict without changing it."""
    total_errors: int | None = None
    findings: list[Finding] = field(default_factory=list)
    launches: list[Launch] = field(default_factory=list)
    stops: list[Stop] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    skipped: list[SkippedStep] = field(default_factory=list)
    machine: Machine | None = None
    findings_exit_code: int = FINDINGS_EXIT_CODE
    """86, or the user's own `--error-exitcode`."""
    kernels: list[KernelTime] = field(default_factory=list)
    """A profile's totals, also over the launches that are too many to list."""
    coverage: ProfileCoverage | None = None
    timeline: Timeline | None = None

    @property
    def exit_code(self) -> int:
        return self.findings_exit_code if self.verdict == "findings" else EXIT_CODES[self.verdict]

    def brief(self) -> "Result":
        """For lists of jobs."""
        return replace(self, findings=[], launches=[], stops=[], steps=[], kernels=[], timeline=None)


def failure(kind: str, error: GpuDoctorError) -> Result:
    return Result(
        kind=kind, verdict="error", reason=error.reason, message=error.message, next_step=error.remedy
    )
