"""What a clean verdict must say about the race checks."""

from gpudoctor.jobs.decision.assessment import Assessment, Conclusion
from gpudoctor.jobs.kinds.sanitize import is_globalrace_alone
from gpudoctor.jobs.races import GLOBALRACE, STREAMS
from gpudoctor.jobs.races.outcome import listed
from gpudoctor.jobs.record import JobRecord

_SUBJECTS = {GLOBALRACE: "Races in global memory", STREAMS: "Races between streams"}


def qualify_clean(record: JobRecord, assessment: Assessment) -> None:
    """Beside other tools, a gap is put in the headline. Alone, the check must have judged every kernel."""
    words = [
        f"{_SUBJECTS[skip.step]} were not checked."
        for skip in record.skipped
        if skip.step in _SUBJECTS and (skip.suggestion or skip.fix)
    ]
    for planned, subject in _SUBJECTS.items():
        if (step := record.step(planned.name)) and step.races and step.races.is_partial:
            words.append(f"{subject} were checked only in part.")
    kernels = step.races if (step := record.step(GLOBALRACE.name)) else None
    unjudged = {name for names in kernels.doubts.values() for name in names} if kernels else set()
    words += [f"globalrace could not judge {listed(unjudged)}."] if unjudged else []
    if words:
        assessment.describe(" ".join([assessment.conclusion.message, *words]))
    if not kernels or not is_globalrace_alone(record.spec):
        return
    if unjudged:
        why = next(iter(kernels.doubts))
        message = f"No race was found, but globalrace could not judge {listed(unjudged)}: {why}."
        assessment.conclude(
            Conclusion("inconclusive", "partly-checked", message, "Review that synchronization yourself.")
        )
    elif not kernels.checked and not record.step(STREAMS.name):
        message = "The program launched no kernel of its own, and globalrace leaves those of libraries alone."
        assessment.conclude(
            Conclusion("inconclusive", "no-kernels", message, "Give it the input that makes it launch them.")
        )
