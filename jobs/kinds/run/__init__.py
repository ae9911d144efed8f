"""The program alone."""

from gpudoctor.jobs.kind import JobKind, PlannedStep

RUN = PlannedStep("run", "the program alone")

KIND = JobKind(
    "run",
    "run a program alone",
    examples=(
        "gpudoctor run --remote -- ./app 128",
        "gpudoctor run --expect-file out.txt=good.txt --rtol 1e-5 -- ./app",
    ),
    plan=lambda spec: [RUN],
    debug_level="off",
)
