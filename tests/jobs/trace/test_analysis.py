"""The analysis, on timelines that are written out by hand. Times are in microseconds."""

import json

import pytest

from gpudoctor.jobs.kinds.trace.analysis import analyze
from gpudoctor.jobs.kinds.trace.diff import diff_traces
from gpudoctor.jobs.kinds.trace.lines import Lines
from gpudoctor.jobs.kinds.trace.perfetto import write_trace
from gpudoctor.jobs.kinds.trace.recording import Name, Recording, Records, TracedProcess, column
from gpudoctor.jobs.kinds.trace.rules import NO_FAULTS
from gpudoctor.jobs.result import Result

CALLS = [Name(kind, kind) for kind in ("launch", "sync", "copy", "allocation", "loading")]


class Program:
    """One host thread and one queue for each stream."""

    def __init__(self):
        self.now, self.free_at, self.calls, self.operations, self.names = 1000, {}, [], [], []

    def call(self, kind, length):
        self.calls.append((self.now * 1000, (self.now + length) * 1000, CALLS.index((kind, kind)), 1, 1, 0))
        self.now += length

    def launch(self, name, length, stream=0, kind="kernel", size=0, gpu=0, delay=3):
        self.call("launch" if kind == "kernel" else "copy", 5)
        self.names += [Name(kind, name)] * ((kind, name) not in self.names)
        start = max(self.now + delay, self.free_at.get((gpu, stream), 0))
        end = self.free_at[gpu, stream] = start + length
        number = self.names.index((kind, name))
        self.operations.append((start * 1000, end * 1000, number, self.now * 1000, gpu << 32 | stream, size))

    def sync(self):
        self.call("sync", max(max(self.free_at.values()) - self.now, 0) + 5)

    def recording(self):
        calls, operations = (
            Records(*map(column, zip(*sorted(rows), strict=True))) for rows in (self.calls, self.operations)
        )
        gpus = [str(gpu) for gpu in sorted({gpu for gpu, _ in self.free_at})]
        return Recording(
            [TracedProcess(1, "process 1", "app", {}, CALLS, calls)], self.names, gpus, operations
        )

    def timeline(self):
        self.sync()
        return analyze(self.recording(), Lines(list, str, []), 0, self.now * 1000)


def loop(rounds, *, kernel=1000, host=0, small=0):
    program = Program()
    for _ in range(rounds):
        program.now += host
        program.launch("main", kernel)
        program.launch("small", 3 + small)
        program.sync()
    return program


def advice(program):
    return [each.id for each in program.timeline().advice]


def test_overlaps_are_merged_and_a_copy_beside_a_kernel_costs_nothing():
    program = Program()
    for _ in range(10):
        program.launch("left", 10_000)
        program.launch("right", 9_000, stream=1)
        program.launch("to the GPU", 8_000, stream=2, kind="pageable", size=1 << 30)
        program.sync()
    timeline = program.timeline()
    assert (timeline.gpu_busy_ns, timeline.copy_ns) == (100_000_000, 0)
    assert [(each.name, each.total_ns) for each in timeline.kernels] == [
        ("left", 10**8),
        ("right", 9 * 10**7),
    ]
    assert {each.id for each in timeline.advice} == {"dominant-kernel"}
    assert sum(each.time_ns for each in timeline.advice) <= timeline.main.wall_ns


def test_each_phases_parts_add_up():
    for phase in loop(20, host=700).timeline().phases:
        assert phase.gpu_busy_ns + phase.copy_ns + phase.idle_ns == phase.wall_ns
        assert sum(phase.idle_ns_by_cause.values()) == phase.idle_ns


def test_a_wait_in_each_step_of_a_busy_gpu_and_host_work_beside_a_kernel_are_not_blamed():
    program = Program()
    for _ in range(20):
        program.launch("main", 20_000)
        program.now += 15_000
        program.sync()
    assert advice(program) == ["dominant-kernel"]


def test_gaps_between_queued_kernels_are_not_blamed_on_the_wait_for_them():
    program = Program()
    for number in range(2000):
        program.launch("tiny", 6, delay=50_000 + 7 * number)
    assert advice(program) == ["tiny-launches"]


def test_work_that_is_queued_and_does_not_start_is_not_the_hosts_fault():
    program = Program()
    for _ in range(20):
        program.launch("main", 100, delay=5000)
        program.sync()
    assert advice(program) == ["held-up"]


def test_a_slow_first_step_is_warm_up():
    program = Program()
    for step in range(10):
        for name in "abc":
            program.now += 2_000_000 * (step == 0)
            program.launch(name, 1000)
    timeline = program.timeline()
    assert [each.name for each in timeline.phases] == ["start-up", "warm-up", "steady state", "shutdown"]
    assert (timeline.main.gpu_busy_ns, timeline.advice[0].id) == (27_000_000, "dominant-kernel")


def test_a_kernel_that_first_runs_late_does_not_turn_the_training_into_warm_up():
    program = loop(500, host=5000)
    for _ in range(2000):
        program.launch("evaluate", 1000)
    timeline = program.timeline()
    assert (timeline.phases[1].wall_ns < 10**7, timeline.advice[0].id) == (True, "host-work")


@pytest.mark.parametrize("stages", [1, 40])
def test_without_a_loop_there_is_no_steady_state(stages):
    program = Program()
    for stage in range(stages):
        for _ in range(1 if stages == 1 else 10):
            program.launch(f"test_{stage}", 2000)
    timeline = program.timeline()
    assert (timeline.main_phase, timeline.main.gpu_busy_ns) == ("GPU work", timeline.gpu_busy_ns)


def test_an_upload_and_a_compilation_before_the_loop_are_warm_up():
    program = Program()
    for _ in range(300):
        program.launch("to the GPU", 50_000, kind="pageable", size=50 << 20)
        program.sync()
    program.call("loading", 30_000_000)
    for _ in range(500):
        program.launch("gemm", 20_000)
    assert advice(program) == ["dominant-kernel"]


def test_a_starved_loop_before_a_busy_one_is_no_warm_up():
    program = loop(200, kernel=500, host=50_000)
    for _ in range(2000):
        program.launch("evaluate", 4000)
    assert advice(program) == ["host-work", "dominant-kernel"]


def test_short_work_on_the_host_is_not_blamed_on_the_synchronization_before_it():
    assert advice(loop(500, kernel=50, host=450))[0] == "host-work"


@pytest.mark.parametrize("every", [1, 1000])
def test_allocation_is_blamed_only_when_it_recurs(every):
    program = Program()
    for step in range(1, 20):
        program.launch("main", 100)
        program.sync()
        if step % every == 5 % every:
            program.call("allocation", 9000)
    assert ("allocation" in advice(program)) == (every == 1)


def test_the_idle_edges_of_a_window_count():
    recording = loop(100).recording()
    recording.processes[0].status["earlier-work"] = "yes"
    timeline = analyze(recording, Lines(list, str, []), 0, 3 * 10**9, has_ended=False)
    assert (timeline.main.wall_ns, timeline.advice[0].id) == (3 * 10**9, "host-work")


def test_a_collective_is_not_offered_to_ncu_and_each_gpu_has_its_figure():
    program = Program()
    for _ in range(10):
        program.launch("ncclDevKernel_AllReduce", 5000)
        program.launch("gemm", 1000, gpu=1)
    timeline = program.timeline()
    assert (timeline.advice[0].id, timeline.profile.options["--kernel"]) == ("communication", "gemm")
    assert timeline.busy_ns_by_gpu == {"0": 50_000_000, "1": 10_000_000}


def test_the_profile_command_picks_one_instantiation():
    program = Program()
    for _ in range(10):
        program.launch("_Z4blurILi4EEvPf", 1000)
        program.launch("_Z4blurILi8EEvPf", 3000)
    options = program.timeline().profile.options
    assert (options["--kernel"], options["--launch-skip"]) == ("_Z4blurILi8EEvPf", "1")
    assert options["--tool-arg"] == "--kernel-name-base=mangled"


def test_trace_json_has_no_overlap_on_a_track_and_keeps_names_as_text(tmp_path):
    program, name = Program(), 'a"\\ \u00e9\udcff'
    for _ in range(3):
        program.free_at[0, 0] = 0
        program.launch(name, 1000)
    write_trace(tmp_path / "trace.json", program.recording(), [])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert len({each["tid"] for each in events if each.get("cat") == "kernel"}) == 3


def traced(program, *, is_whole=True):
    timeline = program.timeline()
    timeline.is_whole = is_whole
    return Result(kind="trace", verdict="clean", reason="traced", message="", timeline=timeline)


@pytest.mark.parametrize(
    ("after", "verdict", "says"),
    [
        (loop(20, kernel=1020), "clean", "main adds the most"),
        (loop(20, small=2), "clean", "small adds"),
        (loop(20, kernel=1200), "findings", "main adds the most"),
        (loop(20, host=600), "findings", "other work on the host"),
        (loop(10, kernel=1500), "inconclusive", "main saves the most"),
        (loop(20, kernel=500), "clean", "main saves the most"),
    ],
)
def test_two_traces_are_compared_by_their_kernels_and_their_idle_time(after, verdict, says):
    diff = diff_traces(traced(loop(20)), traced(after), 5)
    assert (diff.kind, diff.verdict, says in diff.summary) == ("trace-diff", verdict, True), diff.summary


def test_a_slower_program_does_not_pass_because_both_windows_are_equally_long():
    before, after = (traced(each, is_whole=False) for each in (loop(200), loop(100, host=1000)))
    assert diff_traces(before, after, 5).verdict == "findings"
    assert diff_traces(before, traced(loop(100), is_whole=False), 5).verdict == "clean"


def test_a_trace_that_proves_nothing_never_passes():
    failed = Result(kind="trace", verdict="inconclusive", reason="no-kernels", message="None ran.")
    assert diff_traces(traced(loop(20)), failed, 5).verdict == "inconclusive"


def test_a_slower_step_does_not_pass_because_warm_up_took_more_of_the_steps():
    def run(recompilations, host):
        program = Program()
        for step in range(100):
            if step % 5 == 0 and step <= 5 * recompilations:
                program.call("loading", 2_000_000)
            program.now += host
            program.launch("gemm", 10_000)
            program.sync()
        return traced(program)

    assert [diff_traces(run(0, 0), run(8, host), 5).verdict for host in (4000, 0)] == [
        "findings",
        "inconclusive",
    ]


def test_steady_states_of_different_stages_are_not_compared():
    def run(length):
        program = Program()
        for name, count, each in (("prepare", 26, length), ("gemm", 101, 10_000)):
            for _ in range(count):
                program.launch(name, each)
        return traced(program)

    assert diff_traces(run(9900), run(10_100), 5).verdict == "inconclusive"


def test_windows_whose_steps_launch_other_numbers_of_kernels_do_not_pass():
    def run(layers, steps):
        program = Program()
        for _ in range(steps):
            for name in ["attention", "mlp", "norm"] * layers + ["loss"]:
                program.launch(name, 100)
        return traced(program, is_whole=False)

    assert diff_traces(run(4, 200), run(8, 100), 5).verdict == "inconclusive"


def test_many_kernels_that_each_add_little_and_a_slower_start_do_not_pass():
    def run(length, start=0):
        program = Program()
        program.now += start
        for step in range(3000):
            program.now += 500
            program.launch(f"kernel_{step % 300}", length)
        return traced(program)

    assert "kernels together" in diff_traces(run(100), run(120), 5).message
    assert diff_traces(run(100), run(100, 5_000_000), 5).verdict == "inconclusive"


def test_a_comparison_states_what_either_trace_left_out():
    before, after = traced(loop(20), is_whole=False), traced(loop(20))
    before.not_checked = ["Anything after 3 s (--window).", NO_FAULTS]
    after.not_checked = ["1 lost record of process 7, whose time is read as idle.", NO_FAULTS]
    assert diff_traces(before, after).not_checked == [before.not_checked[0], after.not_checked[0]]
