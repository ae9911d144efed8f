"""Runs ncu."""

import re
from pathlib import Path

from gpudoctor.diagnosis.parsers.ncu.report import DETAILS_OPTIONS
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kinds.profile import KIND, PROFILE
from gpudoctor.jobs.kinds.profile.tool_args import NcuOptions
from gpudoctor.jobs.record import StepRecord

REPORT = "profile.ncu-rep"
_PRINT_METRICS = ["--page", "details", *DETAILS_OPTIONS]


def observe(job: JobContext) -> None:
    options = NcuOptions(job.spec.tool_args)
    ncu = job.tool("ncu")
    report, log = job.directory.path / REPORT, job.directory.path / "ncu.log"
    # ncu expands % in the directories of the report's path, but not in those of the log's.
    files = ["--log-file", str(log), "--export", str(report).replace("%", "%%")]
    prints_metrics = _can_print_metrics(job, options)
    defaults = [*options.without_given(_defaults(job)), *(_PRINT_METRICS if prints_metrics else [])]
    words = [*defaults, *files, *job.spec.tool_args]
    step = StepRecord(PROFILE.name, [ncu, *words, *job.command], KIND.name, log.name, words)
    reader = job.run_program(step, KIND)
    cut_by = step.exit.cut_by
    imports = report.is_file() and cut_by != "cancelled" and (cut_by == "timeout" or not prints_metrics)
    if not job.read_log(step, (lambda lines: reader.feed(_messages(lines))) if imports else reader.feed):
        return
    if imports:
        reader.feed_report(report, ncu=ncu)
    step.seen = job.observation(reader)


def _can_print_metrics(job: JobContext, options: NcuOptions) -> bool:
    """Whether ncu's log can carry the metrics in our form, which spares a second ncu for the report."""
    locale = job.env.get("LC_ALL") or job.env.get("LC_NUMERIC") or job.env.get("LANG") or "C"
    has_own_form = any(name.startswith(("--page", "--csv", "--print")) for name, _ in options)
    return locale.partition(".")[0] in ("C", "POSIX", "en_US") and not has_own_form


def _messages(lines: bytes) -> bytes:
    """ncu's own messages. Any metrics among them would be counted again from the report."""
    return b"".join(re.findall(rb"(?m)^==.*\n?", lines))


def _defaults(job: JobContext) -> dict[str, object]:
    profile = job.spec.profile
    defaults: dict[str, object] = {
        "--clock-control": profile.clock_control,
        "--target-processes": "all",
        "--set": profile.set,
        "--kernel-name": profile.kernel,
        "--launch-skip": profile.launch_skip,
        "--launch-count": profile.launch_count,
    }
    # Such a file could lock the clocks unasked. An ncu too old to read it does not know the option.
    directories = (
        job.project or job.workdir,
        Path(job.env.get("HOME", "/"), ".config", "NVIDIA Corporation"),
    )
    if any((directory / "config.ncu-cfg").exists() for directory in directories):
        defaults["--config-file"] = "off"
    return {name: value for name, value in defaults.items() if value}
