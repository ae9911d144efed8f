"""Device asserts that -DNDEBUG has taken out of the program."""

import os
import re
from pathlib import Path

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.causes import attribute
from gpudoctor.jobs.build.nvcc import build_cu
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.device_code import DeviceCode
from gpudoctor.jobs.kinds.run.steps import run_alone
from gpudoctor.jobs.kinds.triage import DELETED_ASSERTS
from gpudoctor.jobs.kinds.triage.rules import QuietFaults
from gpudoctor.jobs.record import Skip

_DEVICE_FUNCTION = re.compile(r"__(?:global|device)__[^;{]*\{")
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)


def check_asserts(job: JobContext, code: DeviceCode, quiet: QuietFaults) -> None:
    sources = [job.workdir / name for name in code.sources if name.endswith((".cu", ".cuh"))]
    if not (code.has_asserts or any(map(os.path.isfile, sources))):
        job.record.skipped.append(Skip(DELETED_ASSERTS, "the program names no source file that is at hand"))
        return
    job.record.checked.add(DELETED_ASSERTS.name)
    source = None if code.has_asserts else next(filter(_has_device_assert, sources), None)
    if source and not _check_in_second_build(job, quiet):
        quiet.asserts_deleted_in = source.name


def _check_in_second_build(job: JobContext, quiet: QuietFaults) -> bool:
    """Whether a build that keeps the asserts showed that they hold, or that one fails."""
    args = job.spec.build.args
    if not (job.spec.command[0].endswith(".cu") and any("NDEBUG" in arg for arg in args)):
        return False
    executable = build_cu(job, "build-with-asserts", [*args, "-UNDEBUG"])
    rerun = run_alone(job, "run-with-asserts", [executable, *job.command[1:]])
    failed = rerun.seen.program.asserts if rerun.seen else []
    if not failed and rerun.exit.code != 0:
        return False
    quiet.findings += [attribute(finding, catalog.get("cause.deleted-assert")) for finding in failed]
    job.record.notes.append("-DNDEBUG deletes the device asserts, so they were checked in a second build.")
    return True


def _has_device_assert(source: Path) -> bool:
    try:
        text = _COMMENT.sub("", source.read_text(errors="replace"))
    except OSError:
        return False
    for function in _DEVICE_FUNCTION.finditer(text):
        depth = 1
        for token in re.compile(r"[{}]|\bassert\s*\(").finditer(text, function.end()):
            if token[0] not in "{}":
                return True
            depth += 1 if token[0] == "{" else -1
            if not depth:
                break
    return False
