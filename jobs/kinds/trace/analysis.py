"""From a recording to the timeline of a result."""

import itertools
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable

from gpudoctor.diagnosis.evidence import KernelTime, Suggestion
from gpudoctor.diagnosis.kernel_names import kernel_name, short_name
from gpudoctor.diagnosis.kernel_times import OTHER_KERNELS, KernelTimes
from gpudoctor.jobs.kinds.trace import strips
from gpudoctor.jobs.kinds.trace.advice import Work, advise, is_collective
from gpudoctor.jobs.kinds.trace.host_time import share_out
from gpudoctor.jobs.kinds.trace.idle import LARGE_BYTES, find_idle, host_waits_for
from gpudoctor.jobs.kinds.trace.lines import Lines
from gpudoctor.jobs.kinds.trace.phases import ONCE, STEADY, Stretch, split_run
from gpudoctor.jobs.kinds.trace.recording import Column, Recording, column, lane_parts
from gpudoctor.jobs.kinds.trace.spans import Spans
from gpudoctor.jobs.timeline import Phase, Timeline

_HOST_ROWS = 12
_LAUNCHES_TO_PROFILE = 3


def analyze(recording: Recording, lines: Lines, begin: int, end: int, *, has_ended: bool = True) -> Timeline:
    """The recording has an operation. `has_ended` is False where the program went on after `end`."""
    operations = recording.operations
    stretches = split_run(recording, begin, end, has_ended=has_ended)
    main = next(each for each in stretches if each.name in (STEADY, ONCE))
    begin, end = stretches[0].start, stretches[-1].end
    is_kernel = [name.kind == "kernel" for name in recording.names]
    kernel_rows = bytes(map(is_kernel.__getitem__, operations.name))
    kernels, busy = _spans(recording, kernel_rows), _spans(recording, itertools.repeat(True))
    idle = find_idle(recording, begin, end)
    phases = {each: _phase(each, kernels, busy) for each in stretches}
    hosts = {each: lines.host_times(share_out(recording, idle, each)) for each in stretches}
    for each in stretches:
        phases[each].host, causes = hosts[each][:_HOST_ROWS], Counter[str]()
        for row in hosts[each]:
            causes[row.cause] += row.time_ns
        phases[each].idle_ns_by_cause = dict(causes.most_common())
    first_row = bisect_left(operations.start, main.start)
    durations, earlier = _durations(recording), Counter(operations.name[:first_row])
    # A loop's rarest kernel runs once in each round.
    counts = (len(own) - earlier[number] for number, own in enumerate(durations) if is_kernel[number])
    rounds = min((count for count in counts if count > 2), default=0)
    work = Work(
        phases[main],
        hosts[main],
        _kernel_times(recording, durations, earlier),
        _calls(recording, main),
        *_copies(recording, first_row),
        rounds,
        is_python=any(process.samples for process in recording.processes),
    )
    return Timeline(
        end - begin,
        kernels.within(begin, end),
        _kernel_times(recording, durations, Counter()),
        advise(work),
        copy_ns=sum(phase.copy_ns for phase in phases.values()),
        phases=list(phases.values()),
        main_phase=main.name,
        main_kernels=work.kernels,
        busy_ns_by_gpu=_busy_by_gpu(recording, kernel_rows, kernels, begin, end),
        overview=strips.draw(recording, kernels, busy, idle, begin, end),
        close_up=strips.draw(recording, kernels, busy, idle, *strips.close_up_of(main, rounds)),
        profile=_profile_of(recording, work.kernels, durations, earlier),
    )


def _spans(recording: Recording, rows: Iterable[int]) -> Spans:
    operations = recording.operations
    return Spans(itertools.compress(zip(operations.start, operations.end, strict=True), rows))


def _phase(stretch: Stretch, kernels: Spans, busy: Spans) -> Phase:
    name, start, end = stretch
    in_kernels, in_all = kernels.within(start, end), busy.within(start, end)
    return Phase(name, start, end - start, in_kernels, in_all - in_kernels, end - start - in_all)


def _durations(recording: Recording) -> list[Column]:
    """By name, in the order in which they ran."""
    operations, durations = recording.operations, [column() for _ in recording.names]
    for name, start, end in zip(operations.name, operations.start, operations.end, strict=True):
        durations[name].append(end - start)
    return durations


def _kernel_times(recording: Recording, durations: list[Column], left_out: Counter[int]) -> list[KernelTime]:
    times = KernelTimes()
    for number, (kind, symbol) in enumerate(recording.names):
        if kind == "kernel":
            times.add(symbol, durations[number][left_out[number] :])
    return times.ranked(recording.kernel_names)


def _calls(recording: Recording, stretch: Stretch) -> Counter[str]:
    counts = Counter[str]()
    for process in recording.processes:
        first, last = (bisect_left(process.calls.start, time) for time in (stretch.start, stretch.end))
        for number, count in Counter(process.calls.name[first:last]).items():
            counts[process.names[number].kind] += count
    return counts


def _copies(recording: Recording, first_row: int) -> tuple[Counter[str], Counter[str], int]:
    """The time and the bytes of the large ones, and how many small ones the host waits for."""
    operations, times, sizes, small = recording.operations, Counter[str](), Counter[str](), 0
    for row in itertools.compress(itertools.count(first_row), operations.detail[first_row:]):
        name = recording.names[operations.name[row]]
        if operations.detail[row] < LARGE_BYTES:
            small += host_waits_for(name)
        else:
            times[name.kind] += operations.end[row] - operations.start[row]
            sizes[name.kind] += operations.detail[row]
    return times, sizes, small


def _busy_by_gpu(
    recording: Recording, kernel_rows: bytes, kernels: Spans, begin: int, end: int
) -> dict[str, int]:
    if len(recording.gpus) == 1:
        return {recording.gpus[0]: kernels.within(begin, end)}
    operations = recording.operations
    gpu_of = {lane: lane_parts(lane)[1] for lane in set(operations.lane)}
    own = [(column(), column()) for _ in recording.gpus]
    rows = zip(operations.start, operations.end, operations.lane, strict=True)
    for start, finish, lane in itertools.compress(rows, kernel_rows):
        starts, ends = own[gpu_of[lane]]
        starts.append(start)
        ends.append(finish)
    busy = (Spans(zip(*times, strict=True)).within(begin, end) for times in own)
    return dict(sorted(zip(recording.gpus, busy, strict=True)))


def _profile_of(
    recording: Recording, kernels: list[KernelTime], durations: list[Column], earlier: Counter[int]
) -> Suggestion | None:
    """ncu replays a kernel, and a collective would then wait for ever."""
    kernel = next((each for each in kernels if not is_collective(each) and each.name != OTHER_KERNELS), None)
    if not kernel:
        return None
    symbols = {number: text for number, (kind, text) in enumerate(recording.names) if kind == "kernel"}
    own = (number for number, symbol in symbols.items() if recording.kernel_names.get(symbol) == kernel.name)
    number = max(own, key=lambda each: sum(durations[each]))
    functions = Counter(kernel_name(symbol).rpartition("::")[2] for symbol in symbols.values())
    options = {"--kernel": kernel_name(symbols[number]).rpartition("::")[2]}
    if functions[options["--kernel"]] > 1:
        options = {"--kernel": symbols[number], "--tool-arg": "--kernel-name-base=mangled"}
    options |= {"--launch-skip": str(earlier[number])} if earlier[number] else {}
    options["--launch-count"] = str(_LAUNCHES_TO_PROFILE)
    return Suggestion(f"See what limits {short_name(kernel.name)}", "profile", options)
