"""ncu's warnings. One that is not here may mean anything, and so keeps a profile from being clean."""

from gpudoctor.diagnosis.catalog import KnownProblem

PROBLEMS = (
    KnownProblem(
        "ncu_warning.clocks",
        "note",
        "The GPU's clocks were not fixed, so times can vary between runs.",
        phrases=("unmodified GPU clocks",),
    ),
    KnownProblem(
        "ncu_warning.caches",
        "note",
        "The GPU's caches were not flushed between passes, so figures can disagree.",
        phrases=("uncontrolled GPU caches",),
    ),
    KnownProblem(
        "ncu_warning.read-only-home",
        "note",
        "ncu could not write to the home directory, and used its own section files.",
        phrases=("section deployment", "deploy stock section"),
    ),
    KnownProblem(
        "ncu_warning.routine",
        "harmless",
        phrases=(
            "Backing up device memory",
            "taking more time than expected",
            "outstanding GPU clock reset",
            "Deprecated",
            "deprecated",
            "No source files were imported",
            "requires the --target-processes",
            "NVTX",
            "Ignoring option",
            "Sampling interval",
            "terminated after profiling all requested",
            "You can use",
            "You can profile",
            "Set the HOME environment",
            "shown averages",
        ),
    ),
    KnownProblem("ncu_warning.continued", "harmless", pattern="^(?:See|Refer) https:|^Using .*sections"),
    KnownProblem(
        "ncu_warning.left-out",
        "gap",
        "What ncu warned of: {}.",
        pattern="(?i)metric|pm sampling|not supported for profiling|skipp?ing",
    ),
)
