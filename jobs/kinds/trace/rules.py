"""What a trace supports. A slow program is no finding: `clean` says that the recording can be trusted."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gpudoctor.diagnosis.catalog import doctor
from gpudoctor.jobs.decision.assessment import Assessment, Conclusion
from gpudoctor.jobs.decision.steps import assess_step
from gpudoctor.jobs.formats.text import host_place, kernel_time
from gpudoctor.jobs.kinds.trace import TRACE, window_of
from gpudoctor.jobs.kinds.trace.recording import RECORD_LIMIT
from gpudoctor.jobs.record import JobRecord, StepRecord
from gpudoctor.jobs.timeline import CAUSES, Phase, Timeline
from gpudoctor.text import percent_of, plural

TRACE_FILE = "trace.json"
_MOST_LOST = 0.01
"""Of a trace's launches. The time of a lost kernel would be read as idle."""
_MOST_OUTSIDE = 10
"""A run that takes so many times as long as its main phase has its answer elsewhere."""
_NOTABLE_NS = 500_000_000
"""Any program takes nearly this long to start CUDA."""
NO_FAULTS = "Whether the results are right: a trace looks for no faults."
_WITHOUT_PROFILER = "Turn the program's own profiler off: CUPTI serves one at a time."
_UNWRITTEN_FIX = "Free some space for the job directory, and do not close descriptors that you did not open."
_WINDOW = "Choose the seconds that matter, and end the program after them: --window 60:70 --stop-after-window"


class ProcessCoverage(NamedTuple):
    label: str
    status: dict[str, str]
    launches: int
    lost: int
    unfinished: int


@dataclass
class Traced:
    begin_s: float
    end_s: float
    """The window, which ends shortly before the timeout at the latest."""
    timeline: Timeline | None = None
    """None if no kernel or copy was recorded."""
    processes: list[ProcessCoverage] = field(default_factory=list)
    """Those that used CUDA."""
    is_full: bool = False
    refused_a_profiler: bool = False
    why_no_file: str | None = None

    def is_cut(self, step: StepRecord) -> bool:
        """Whether the recording ended before the program did."""
        return self.is_full or step.duration_s > self.end_s or step.exit.cut_by is not None


def assess(record: JobRecord) -> Assessment:
    step, traced = record.step(TRACE.name), record.fact(Traced)
    if not (step and traced):
        return Assessment()
    assessment = assess_step(record, step)
    assessment.timeline = timeline = traced.timeline
    assessment.conclusions += _objections(record, traced)
    assessment.not_checked += _gaps(record, step, traced)
    if traced.refused_a_profiler:
        assessment.notes.append(
            "The program's own profiler got no GPU activity, and its overhead is in this trace. "
            + _WITHOUT_PROFILER
        )
    if not timeline:
        return assessment
    answer = _answer(timeline)
    if assessment.verdict == "clean" or not assessment.conclusions:
        assessment.conclusions.insert(0, answer)
    elif assessment.verdict != "findings":
        assessment.notes.insert(0, f"By what was recorded: {answer.message}")
    if any(advice.id == "tiny-launches" for advice in timeline.advice[:1]):
        assessment.notes.append("Tracing slows each launch a little, and so overstates their cost.")
    if assessment.reason == "timeout":
        assessment.advise(_WINDOW)
    assessment.notes.append(
        f"{TRACE_FILE} could not be written: {traced.why_no_file}."
        if traced.why_no_file
        else f"The job's {TRACE_FILE} opens in Perfetto (ui.perfetto.dev)."
    )
    return assessment


def _answer(timeline: Timeline) -> Conclusion:
    main = timeline.main
    assert main
    first = next(iter(timeline.advice), None)
    share = percent_of(main.gpu_busy_ns, main.wall_ns)
    message = (
        f"{first.message if first else 'No single cost stands out.'} "
        f"The {main.name} took {kernel_time(main.wall_ns)}, and kernels ran for {share} of it."
    )
    if not first or _MOST_OUTSIDE * main.wall_ns < timeline.wall_ns:
        message = f"{message} {_outside(timeline, main)}".strip()
    if first and first.id == "dominant-kernel":
        return Conclusion("clean", "traced", message, suggestion=timeline.profile, limits=(NO_FAULTS,))
    return Conclusion("clean", "traced", message, first.fix if first else "", limits=(NO_FAULTS,))


def _outside(timeline: Timeline, main: Phase) -> str:
    if not (others := [phase for phase in timeline.phases if phase is not main]):
        return ""
    names = _listed([each.name for each in others])
    text = f"The other {kernel_time(timeline.wall_ns - main.wall_ns)} went to {names}"
    top = max((row for phase in others for row in phase.host), key=lambda row: row.time_ns, default=None)
    if top and top.host_file and top.time_ns >= _NOTABLE_NS:
        return f"{text}; {kernel_time(top.time_ns)} of that {host_place(top)} ({CAUSES[top.cause]})."
    return f"{text}."


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _objections(record: JobRecord, traced: Traced) -> Iterator[Conclusion]:
    for label, status, *_ in traced.processes:
        if "clash" in status:
            message = f"Another profiler holds CUPTI in {label}, which was therefore not traced."
            yield Conclusion("inconclusive", "tool-busy", message, _WITHOUT_PROFILER)
        elif "refused" in status:
            message = f"The recorder could not start in {label}: {status['refused']}."
            yield Conclusion("error", "tool-failed", message, suggestion=doctor("trace"))
        elif "unwritten" in status:
            message = f"The records of {label} could not all be written."
            yield Conclusion("inconclusive", "partly-checked", message, _UNWRITTEN_FIX)
    lost = sum(each.lost for each in traced.processes)
    launches = sum(each.launches for each in traced.processes)
    if lost > _MOST_LOST * launches:
        was_killed = any(each.lost and "finished" not in each.status for each in traced.processes)
        fix = (
            "Let the program exit normally, or end the recording earlier with --window." if was_killed else ""
        )
        message = f"The trace lacks {plural(lost, 'record')}, of {plural(launches, 'launch', 'launches')}."
        yield Conclusion(
            "inconclusive", "partly-checked", message, fix or f"{_WITHOUT_PROFILER} Else use --window."
        )
    if traced.timeline:
        return
    if "window" in record.spec.options:
        message = "No kernel or copy ran within the window."
        yield Conclusion("inconclusive", "no-kernels", message, "Move or widen --window.")
    elif traced.processes:
        message = "The program used CUDA, but ran no kernel or copy."
        yield Conclusion("inconclusive", "no-kernels", message, "Check that its data is on the GPU.")
    else:
        message = (
            "No process of the program used CUDA, or each dropped the environment that loads the recorder."
        )
        yield Conclusion("inconclusive", "no-cuda-call", message, suggestion=doctor("python"))


def _gaps(record: JobRecord, step: StepRecord, traced: Traced) -> Iterator[str]:
    begin_s, end_s = traced.begin_s, traced.end_s
    if begin_s:
        yield f"The first {begin_s:g} s (--window)."
    if traced.is_full and traced.timeline:
        last = traced.timeline.phases[-1]
        yield (
            f"Anything after {kernel_time(last.start_ns + last.wall_ns)}: "
            f"a trace holds {RECORD_LIMIT:,} records. --window chooses a later stretch."
        )
    elif end_s < step.duration_s:
        stopped = "; the program was then stopped" if step.exit.cut_by == "enough" else ""
        option = "--window" if end_s == window_of(record.spec)[1] else "shortly before --timeout"
        yield f"Anything after {end_s:g} s ({option}){stopped}."
    for label, status, _, lost, unfinished in traced.processes[:20]:
        if lost:
            yield f"{plural(lost, 'lost record')} of {label}, whose time is read as idle."
        if "library" in status and not status.keys() & {"finished", "refused"}:
            yield f"The last moments of {label}, which ended before it could write its last records."
        if "replaced" in status:
            yield f"What {label} did before it started another program in its place."
        if unfinished and not traced.is_cut(step):
            work = plural(unfinished, "kernel or copy", "kernels or copies")
            yield f"{work} that had not finished when {label} ended."
