"""The program under a recorder of its kernels, its copies and what the host does between them.

steps.py       the run
reading.py     from the files that its processes wrote to a recording.py
analysis.py    from that to the result's timeline, by way of phases.py, idle.py, host_time.py and advice.py
perfetto.py    trace.json
rules.py       the verdict
"""

import math

from gpudoctor.errors import UsageError
from gpudoctor.jobs.kind import JobKind, PlannedStep
from gpudoctor.jobs.options import Option
from gpudoctor.jobs.spec import JobSpec

TRACE = PlannedStep("trace", "where the time goes")


def window_of(spec: JobSpec) -> tuple[float, float]:
    """In seconds from the program's start."""
    text = spec.options.get("window", ":")
    try:
        begin, end = text.split(":")
        window = float(begin or 0), float(end or math.inf)
        if 0 <= window[0] < window[1]:
            return window
    except ValueError:
        pass
    raise UsageError(
        f"--window '{text[:80]}' is not a stretch of time.",
        "Give its start and a later end, in seconds from the program's start: --window 60:70",
    )


def _validate(spec: JobSpec) -> None:
    begin, end = window_of(spec)
    if begin >= spec.timeout:
        raise UsageError(f"The window begins after the timeout of {spec.timeout:g} s.", "Raise --timeout.")
    if spec.options.get("stop_after_window") and end == math.inf:
        raise UsageError("--stop-after-window needs a window that ends.", "Add one, such as --window 60:70")


KIND = JobKind(
    "trace",
    "find out why a program is slow",
    examples=(
        "gpudoctor trace -- python train.py",
        "gpudoctor trace --window 60:70 --stop-after-window -- python train.py",
    ),
    plan=lambda spec: [TRACE],
    purpose="trace",
    options=(
        Option(
            "--window", "options.window", "record only these seconds of the run, such as 60:70", "FROM:TO"
        ),
        Option(
            "--stop-after-window", "options.stop_after_window", "end the program once the window has passed"
        ),
    ),
    validate=_validate,
)
