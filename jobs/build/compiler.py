"""What every build shares: running the compiler, and saying why it failed."""

import contextlib
import re
from collections.abc import Mapping

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kind import DebugLevel
from gpudoctor.jobs.log_limit import CappedLog
from gpudoctor.jobs.record import StepRecord
from gpudoctor.jobs.spec import BUILD_TIMEOUT_S, JobSpec
from gpudoctor.jobs.supervisor import Pipe

QUERY_TIMEOUT_S = 60.0
_SHOWN_LINES = 12
_ERROR = r"\berror\b|\bfatal\b|undefined ref|^CMake Error"


def level_asked_for(spec: JobSpec) -> DebugLevel | None:
    """Full debug information beats line tables."""
    return "full" if spec.build.device_debug else "line-tables" if spec.build.lineinfo else None


def compile_step(
    job: JobContext, name: str, argv: list[str], env: Mapping[str, str] | None = None
) -> list[str]:
    """Returns the lines that the compiler printed."""
    step = StepRecord(name, argv, log=f"{name}.log")
    log = CappedLog(job.directory.path / f"{name}.log")
    with contextlib.closing(log), Pipe(log.write) as output:
        job.run_step(step, output, env=env, timeout_s=BUILD_TIMEOUT_S)
    if step.exit.cut_by == "cancelled":
        raise GpuDoctorError("The job was cancelled during its build.", reason="cancelled")
    lines = log.path.read_text(errors="replace").splitlines()
    if step.exit.code == 0:
        return lines
    _read_failure(job, step, lines)
    problem = f"had not ended after {BUILD_TIMEOUT_S:g} s" if step.exit.cut_by else "failed"
    raise GpuDoctorError(
        f"The build {problem}:\n{_first_errors(lines)}",
        f"Fix the build error, or pass flags with --build-arg. The whole output is in {step.log}.",
        reason="build-failed",
    )


def _read_failure(job: JobContext, step: StepRecord, lines: list[str]) -> None:
    from gpudoctor.diagnosis.reader import TranscriptReader

    reader = TranscriptReader([])
    # Cargo's JSON messages repeat its text. They become empty lines, so that the numbers fit the log.
    reader.feed_program("\n".join("" if line.startswith("{") else line for line in lines).encode())
    step.seen = job.observation(reader)


def _first_errors(lines: list[str]) -> str:
    text = [line[:300] for line in lines if line.strip() and not line.startswith("{")]
    errors = (index for index, line in enumerate(text) if re.search(_ERROR, line))
    start = next(errors, max(len(text) - _SHOWN_LINES, 0))
    return "\n".join(text[start : start + _SHOWN_LINES])
