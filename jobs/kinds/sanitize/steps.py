"""Runs the sanitizer's tools."""

import functools

from gpudoctor.errors import FINDINGS_EXIT_CODE
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kinds.sanitize import KIND, MEMCHECK, UNPADDED, planned_runs
from gpudoctor.jobs.kinds.sanitize.coverage import VARIABLE_PREFIX, SanitizerSetup, filters_of
from gpudoctor.jobs.kinds.sanitize.tool_args import SanitizerOptions
from gpudoctor.jobs.record import JobRecord, Skip, StepRecord
from gpudoctor.jobs.spec import NARROW_PADDING_BYTES, WIDE_PADDING_BYTES
from gpudoctor.process import run_child

PRINT_LIMIT = 1000
HELP_TIMEOUT_S = 10.0

_ALLOCATOR_SWITCH = "PYTORCH_NO_CUDA_MEMORY_CACHING"
# The kernels have been checked already, so they may run at full speed.
_UNPADDED_OPTIONS = {"--padding": 0, "--launch-count": 1}


def observe(job: JobContext) -> None:
    record, sanitizer = job.record, job.tool("compute-sanitizer")
    variables = {name: value for name, value in job.env.items() if name.startswith(VARIABLE_PREFIX)}
    record.facts.append(SanitizerSetup(_usage(sanitizer), variables))
    planned = planned_runs(job.spec)
    padding = WIDE_PADDING_BYTES if len(planned) > 1 else NARROW_PADDING_BYTES
    for each in planned:
        if each == UNPADDED and not _offers(sanitizer, "--padding"):
            record.checked.add(each.name)  # The first run had no padding either.
            continue
        step = _run_tool(job, sanitizer, each.name, padding)
        if record.was_cancelled:
            return
        if each in (MEMCHECK, UNPADDED) and _ends_the_runs(record, step):
            break
    if filters_of(record.spec):
        _match_filters(job)


def _ends_the_runs(record: JobRecord, memcheck: StepRecord) -> bool:
    from gpudoctor.jobs.decision.steps import assess_step
    from gpudoctor.jobs.kinds.sanitize.rules import rest_would_mislead

    if not rest_would_mislead(record, memcheck):
        return False
    if not assess_step(record, memcheck).has_fault:
        rest = [each for each in planned_runs(record.spec) if not record.step(each.name)]
        record.skipped += [Skip(each, f"{memcheck.name} proved nothing", "partly-checked") for each in rest]
    return True


def _match_filters(job: JobContext) -> None:
    from gpudoctor.jobs.kinds.sanitize.filters import kernels_let_through
    from gpudoctor.jobs.kinds.sanitize.rules import FilterMatches, assess_runs

    if assess_runs(job.record).verdict == "clean":
        job.record.facts.append(FilterMatches(kernels_let_through(job, SanitizerOptions(job.spec.tool_args))))


def _run_tool(job: JobContext, sanitizer: str, name: str, padding: int) -> StepRecord:
    """`padding` is for memcheck, unless the user chose one."""
    given, log = SanitizerOptions(job.spec.tool_args), f"{name}.log"
    tool, changes = (MEMCHECK.name, _UNPADDED_OPTIONS) if name == UNPADDED.name else (name, {})
    defaults = given.without_given(_defaults(job, sanitizer, tool, padding) | changes)
    options = [*defaults, "--log-file", str(job.directory.path / log).replace("%", "%%"), *job.spec.tool_args]
    step = StepRecord(name, [sanitizer, *options, *job.command], KIND.name, log, options)
    # Without this check, nothing would tell of a failed program whose exit code the tool has replaced.
    if given.value("--check-exit-code") in (None, "yes"):
        step.findings_exit_code = given.findings_exit_code
    env = {} if job.spec.sanitize.caching_allocator else {_ALLOCATOR_SWITCH: "1"}
    reader = job.run_program(step, KIND, env=env)
    if job.read_log(step, reader.feed):
        step.seen = job.observation(reader)
    return step


def _defaults(job: JobContext, sanitizer: str, tool: str, padding: int) -> dict[str, object]:
    defaults: dict[str, object] = {
        "--tool": tool,
        "--error-exitcode": FINDINGS_EXIT_CODE,
        "--target-processes": "all",
        "--launch-timeout": 0,  # The job's own timeout bounds a slow starter.
        "--print-limit": PRINT_LIMIT,
    }
    newer: dict[str, object] = {"--strip-paths": "no"}
    if tool == MEMCHECK.name:
        chosen = job.spec.sanitize.padding
        newer |= {"--padding": padding if chosen is None else chosen, "--track-stream-ordered-races": "all"}
        if job.spec.sanitize.leak_check:
            defaults["--leak-check"] = "full"
    return defaults | {name: value for name, value in newer.items() if _offers(sanitizer, name)}


def _offers(sanitizer: str, option: str) -> bool:
    """An older sanitizer stops at an option that it does not know. One that gave no help is taken for new."""
    usage = _usage(sanitizer)
    return option in usage or "--tool" not in usage


@functools.cache
def _usage(sanitizer: str) -> str:
    return run_child([sanitizer, "--help"], timeout_s=HELP_TIMEOUT_S).output
