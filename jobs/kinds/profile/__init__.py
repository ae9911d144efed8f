"""The program under ncu."""

from gpudoctor.jobs.kind import JobKind, PlannedStep
from gpudoctor.jobs.kinds.profile.tool_args import NcuOptions
from gpudoctor.jobs.options import Option
from gpudoctor.jobs.spec import DEFAULT_LAUNCH_COUNT

PROFILE = PlannedStep("ncu", "the kernels' speed")

KIND = JobKind(
    "profile",
    "run a program under ncu",
    examples=(
        "gpudoctor profile -- examples/copies.cu",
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
        Option(
            "--clock-control",
            "profile.clock_control",
            "let ncu lock the GPU's clocks (default none)",
            choices=("none", "base", "boost"),
        ),
    ),
    validate=lambda spec: NcuOptions(spec.tool_args).validate(),
    exclusive_gpu=True,
    tool_needs_driver=True,
)
