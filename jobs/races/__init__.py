"""gpudoctor's own checks, for faults that compute-sanitizer cannot see. `native/races` observes them."""

from gpudoctor.jobs.kind import PlannedStep

GLOBALRACE = PlannedStep("globalrace", "races in global memory and uninitialized shared memory (globalrace)")
STREAMS = PlannedStep("streams", "races between streams")
