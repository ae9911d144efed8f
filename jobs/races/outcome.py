"""What one run under gpudoctor's own instrumentation saw, and what that supports."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from gpudoctor.diagnosis.catalog import doctor
from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.jobs.decision.assessment import FIX_AND_RERUN, Assessment, Conclusion
from gpudoctor.jobs.races import GLOBALRACE
from gpudoctor.jobs.record import JobRecord, StepRecord
from gpudoctor.text import first_few

_NAMES_SHOWN = 3
_KERNEL_GAPS = {
    "memory": "Races in part of the memory of {}: the check's own memory was full.",
    "threads": "Races of the threads after the first 16,777,216 of {}.",
    "sites": "Races at some instructions of {}: there are too many.",
    "reports": "Further races in {}: there are too many.",
    "barriers": "Races within a block or a warp of {} after its barriers became too many to count.",
    "uneven": "Races in {} between threads that each passed a named, split or cluster barrier of their own.",
    "child-grids": "Races in the kernels that {} launches on the GPU.",
    "sampled": "Races in later launches of {}: the first ones were checked.",
    "unchecked": "Races in {}: it could not be instrumented, or did not end.",
    "not-launched": "Races in {}: this run did not launch it, or took it for a library's.",
    "output-full": "Later races: the check wrote too much.",
    "cut": "Races in later launches: the run was ended once each kernel had been checked.",
    "shared-writes": "Uninitialized shared memory in {}: a bulk copy or a cluster may write it unseen.",
    "shared-layout": "Overruns between the shared arrays of {}: their layout needs -lineinfo and no -G.",
}
_STREAM_GAPS = {
    "memory": "Stream races in part of the memory: the check's own was full.",
    "streams": "Some stream races: there are too many streams or events to follow.",
    "window": "Stream races between operations that lie thousands apart.",
    "copies": "The host's use of some asynchronous copies: too many were under way.",
    "shared-page": "The host's use of some asynchronous copies, whose pages hold other data too.",
    "signals": "Stream races around memory signals, copies between GPUs, or a graph's host and event nodes.",
    "pitched": "Stream races on a 3D copy's later slices, and the host's use of a 2D copy's later rows.",
    "polled": "Stream races behind an event query: with the work serialized, every query succeeds.",
    "undecided": "Stream races of vendor libraries' kernels, as between {}: their test did not end.",
    "graph": "Races between the branches of one CUDA graph.",
    "sampled": "Stream races later in the run: the check's time was up.",
    "unchecked": "Stream races of a kernel that failed.",
    "output-full": "Later stream races: the check wrote too much.",
    "cut": "Stream races later in the run: serialized, it took too long, and was ended.",
    "library": "Stream races of vendor libraries' kernels that leave the result unchanged, as between {}.",
}
_ROUTINE_GAPS = ("shared-layout", "graph", "shared-page", "library", "uneven", "polled")


@dataclass
class RaceOutcome:
    findings: list[Finding] = field(default_factory=list)
    gaps: dict[str, set[str]] = field(default_factory=dict)
    """By kind, the names that each concerns."""
    doubts: dict[str, set[str]] = field(default_factory=dict)
    """By why they could not be judged, the kernels that have unordered accesses."""
    checked: set[str] = field(default_factory=set)
    """The symbols of those kernels."""
    uses: set[str] = field(default_factory=set)
    """See `native/stream_use.h`."""
    was_watched: bool = False
    """Whether any process used CUDA."""
    is_blind: bool = False
    """Whether the Sanitizer API refused one."""
    why_unread: str | None = None
    """Why the instructions of a kernel with reports could not be read."""

    def add_gap(self, kind: str, *names: str) -> None:
        self.gaps.setdefault(kind, set()).update(names)

    @property
    def is_partial(self) -> bool:
        return bool(self.gaps.keys() - {*_ROUTINE_GAPS})


def assess_outcome(record: JobRecord, step: StepRecord, outcome: RaceOutcome) -> Assessment:
    from gpudoctor.jobs.decision.root_cause import conclude_from

    assessment = Assessment(findings=sorted(outcome.findings, key=lambda each: each.benign))
    assessment.not_checked += _left_open(step, outcome)
    counted = [
        each
        for each in assessment.findings
        if record.spec.options.get("count_library_reports") or not each.benign
    ]
    for first in counted[:1]:
        conclusion = conclude_from(first, None)
        if first.category == "stream-race" or not (first.file or first.threads):
            conclusion = conclusion._replace(fix=FIX_AND_RERUN, suggestion=None)
        assessment.conclude(conclusion)
    if outcome.is_blind:
        message = f"{step.name} could not watch the program: the Sanitizer API refused it."
        fix = "Run it without a profiler. 'gpudoctor --for races --deep' tests the check."
        assessment.conclude(Conclusion("inconclusive", "partly-checked", message, fix))
    elif not outcome.was_watched and not step.exit.cut_by and not step.exit.code:
        message = f"The program made no CUDA call that {step.name} could see."
        assessment.conclude(
            Conclusion("inconclusive", "no-cuda-call", message, "Check that it uses the GPU.")
        )
    elif step.name == GLOBALRACE.name and (missed := outcome.gaps.get("unchecked")):
        message = f"Nothing was found, but {step.name} could not check {listed(missed)}."
        fix = (
            "The kernel may have faulted, which a triage finds, or the GPU had no memory left for the check."
        )
        assessment.conclude(Conclusion("inconclusive", "partly-checked", message, fix))
    elif outcome.why_unread:
        message = f"{step.name} saw accesses that may race, and could not judge them: {outcome.why_unread}."
        assessment.conclude(Conclusion("inconclusive", "partly-checked", message, suggestion=doctor("races")))
    assessment.conclude(Conclusion("clean", "no-errors", f"{step.name} found no race."))
    return assessment


def _left_open(step: StepRecord, outcome: RaceOutcome) -> Iterator[str]:
    if step.exit.left_running and not step.exit.cut_by:
        yield "The processes that the program left running: they were ended."
    for why, kernels in outcome.doubts.items():
        yield f"Could not judge the unordered accesses of {listed(kernels)}: {why}."
    for kind, words in (_KERNEL_GAPS if step.name == GLOBALRACE.name else _STREAM_GAPS).items():
        if kind in outcome.gaps:
            yield words.format(listed(outcome.gaps[kind]))


def listed(names: Collection[str]) -> str:
    return first_few(sorted(names), _NAMES_SHOWN)
