"""A plain run, the sanitizer's tools, the debugger for a crash or a hang, and faults that no tool reports."""

from gpudoctor.errors import UsageError
from gpudoctor.jobs.kind import JobKind, PlannedStep
from gpudoctor.jobs.kinds import sanitize
from gpudoctor.jobs.kinds.run import RUN
from gpudoctor.jobs.kinds.sanitize.tool_args import SanitizerOptions
from gpudoctor.jobs.spec import JobSpec

DELETED_ASSERTS = PlannedStep("deleted-asserts", "asserts deleted by -DNDEBUG")
LOST_PRINTF = PlannedStep("lost-printf", "lost device printf output")
ANY_LAUNCH = PlannedStep("any-launch", "whether any kernel was launched")
QUIET_FAULTS = (DELETED_ASSERTS, LOST_PRINTF, ANY_LAUNCH)


def _validate(spec: JobSpec) -> None:
    sanitize.KIND.validate(spec)
    if SanitizerOptions(spec.tool_args).values("--tool"):
        raise UsageError("A triage runs every tool.", "For one alone, use 'gpudoctor sanitize --tool NAME'.")


KIND = JobKind(
    "triage",
    "find out what is wrong with a program, using every tool",
    examples=(
        "gpudoctor triage -- examples/faults.cu race",
        "gpudoctor triage --timeout 10 -- ./app    # a hang is interrupted and located",
        "gpudoctor triage --expect-output '^0 of' -- examples/transposed.cu",
    ),
    plan=lambda spec: [RUN, *sanitize.plan_every_tool(spec), *QUIET_FAULTS],
    purpose=sanitize.KIND.purpose,
    tool=sanitize.KIND.tool,
    options=sanitize.SHARED_OPTIONS,
    validate=_validate,
    most_runs=12,
)
