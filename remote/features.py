"""What a host can do, and what a job needs of it. A job goes only to a host that has all that it needs.

Job features come from the kinds' descriptors, so a new kind, option or choice is one without further work.
"""

import functools

from gpudoctor.jobs.kinds import KINDS, get_kind
from gpudoctor.jobs.options import Option
from gpudoctor.jobs.spec import JobSpec

ASSIGNS_GPUS = "assigns-gpus"
"""The host's scheduler grants the GPUs, so the coordinator chooses none."""
CHECKS_PER_JOB = "checks-per-job"
"""The host's report is of a login node. Each job checks the machine that it lands on."""
BURN = "burn"
"""The host runs the load test on order."""

VERSION_1 = frozenset(
    {
        *("kind:triage", "kind:sanitize", "kind:debug", "kind:profile", "kind:run"),
        *("--timeout", "--gpus", "--env", "--artifact", "--tool-arg"),
        *("--build-arg", "--bin", "--lineinfo", "--device-debug"),
        *("--expect-output", "--expect-file", "--atol", "--rtol", "--dtype"),
        *("--tool=memcheck", "--tool=racecheck", "--tool=initcheck", "--tool=synccheck", "--tool=all"),
        *("--leak-check", "--padding", "--caching-allocator", "--ignore-benign", "--error-exitcode"),
        *("--break", "--block", "--thread", "--print", "--script", "--core"),
        *("--set", "--kernel", "--launch-skip", "--launch-count"),
        *("--clock-control=none", "--clock-control=base", "--clock-control=boost"),
    }
)
"""What every agent can do, and so none advertises. Never add to this."""


def needed_by(spec: JobSpec) -> list[str]:
    needed = {f"kind:{spec.kind}"}
    for option in get_kind(spec.kind).all_options():
        values = option.given_in(spec)
        # A value outside the choices is passed on to the tool, as any agent can do.
        needed.update(
            _feature(option, value) for value in values if value in option.choices or not option.choices
        )
    return sorted(needed - VERSION_1)


@functools.cache
def supported() -> tuple[str, ...]:
    """The job features of this gpudoctor."""
    kinds = list(map(get_kind, KINDS))
    options = (option for kind in kinds for option in kind.all_options())
    known = {_feature(option, value) for option in options for value in option.choices or [""]}
    return tuple(sorted({*known, *(f"kind:{kind.name}" for kind in kinds)} - VERSION_1))


def _feature(option: Option, value: str) -> str:
    return f"{option.flag}={value}" if option.choices else option.flag
