"""The program under ncu."""

from gpudoctor.errors import UsageError
from gpudoctor.jobs.kind import JobKind, PlannedStep
from gpudoctor.jobs.kinds.profile.tool_args import NcuOptions
from gpudoctor.jobs.options import Option
from gpudoctor.jobs.spec import DEFAULT_LAUNCH_COUNT, JobSpec

PROFILE = PlannedStep("ncu", "the kernels' speed")
MOST_PER_KERNEL = 100


def _validate(spec: JobSpec) -> None:
    options = NcuOptions(spec.tool_args)
    options.validate()
    if (count := spec.options.get("per_kernel")) is None:
        return
    if not 1 <= count <= MOST_PER_KERNEL:
        raise UsageError(f"--per-kernel is {count}.", f"Give a number from 1 to {MOST_PER_KERNEL}.")
    if options.values("--kernel-id"):
        raise UsageError("--per-kernel cannot be combined with --kernel-id.", "Use one of them.")


KIND = JobKind(
    "profile",
    "run a program under ncu",
    examples=(
        "gpudoctor profile -- examples/copies.cu",
        "gpudoctor profile --per-kernel 2 -- python train.py",
        "gpudoctor profile --set full --kernel regex:copy --launch-count 3 -- ./app",
    ),
    plan=lambda spec: [PROFILE],
    purpose="profile",
    tool="ncu",
    parsers=["ncu"],
    options=(
        Option("--set", "profile.set", "ncu's metric set: basic (default), detailed, full", "NAME"),
        Option("--kernel", "profile.kernel", "only this kernel, or regex:PATTERN", "NAME"),
        Option("--launch-skip", "profile.launch_skip", "leave out the first N", "N", int),
        Option(
            "--launch-count",
            "profile.launch_count",
            f"profile at most N launches (default {DEFAULT_LAUNCH_COUNT}; 0 for all)",
            "N",
            int,
        ),
        Option("--per-kernel", "options.per_kernel", "profile the first N launches of each kernel", "N", int),
        Option(
            "--clock-control",
            "profile.clock_control",
            "let ncu lock the GPU's clocks (default none)",
            choices=("none", "base", "boost"),
        ),
    ),
    validate=_validate,
    exclusive_gpu=True,
    tool_needs_driver=True,
)
