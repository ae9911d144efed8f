"""Jobs on real programs, replayed from their recordings on a GPU: see `support.recording`."""

import base64
import dataclasses
import shutil

import pytest

from support import CORPUS
from support.real_programs import CASES, PROGRAMS, assert_right
from support.recording import replay_case, run_named


@pytest.fixture
def job(tmp_path):
    def run(name, *options, change=lambda recording: None):
        workdir = shutil.copytree(PROGRAMS / CASES[name].directory, tmp_path / "work")
        return replay_case(CASES[name], name, workdir, options, change)

    return run


@pytest.mark.parametrize("name", CASES)
def test_each_program_gets_its_right_answer(job, name):
    assert_right(CASES[name], dataclasses.asdict(job(name)))


def everything_said(result):
    return " ".join([result.message, *result.notes, *result.not_checked])


@pytest.mark.parametrize(("name", "used"), [("cupy-ok", ""), ("own-pool", "CuPy"), ("graph", "PyTorch")])
def test_only_the_frameworks_that_were_used_are_named(job, name, used):
    said = everything_said(job(name))
    assert [each for each in ("PyTorch", "CuPy", "JAX", "RMM") if each in said] == used.split()


@pytest.mark.parametrize(("name", "category"), [("torchrun", "api-error"), ("sanitize-sdpa", "race")])
def test_library_reports_are_shown_and_can_be_counted(job, name, category):
    result = job(name, "--count-library-reports")
    assert result.verdict == "findings"
    assert category in [finding.category for finding in result.findings if finding.benign]


def test_a_printed_nan_can_be_allowed(job):
    def prints_nan(recording):
        run_named(recording, "run")["output"].append([0, "mean nan\n"])

    assert job("cupy-ok", "--allow-nan", change=prints_nan).verdict == "clean"


def test_a_printed_nan_is_a_finding_without_pytorch_too(job):
    def prints_nan(recording):
        run_named(recording, "run")["output"].append([0, "best inf\nmean nan\n"])

    result = job("cupy-ok", change=prints_nan)
    assert (result.verdict, result.findings[0].category) == ("findings", "nan")
    assert "mean nan" in result.message
    assert "best inf" in " ".join(result.notes)


def crash_memcheck(times):
    def change(recording):
        crashed = {"exit": [-11, None, True], "log": "========= COMPUTE-SANITIZER\n"}
        crashed["output"] = [
            [0, 'Traceback (most recent call last):\n  File "a.py", line 1\nKeyboardInterrupt\n']
        ]
        recording["runs"][:0] = [run_named(recording, "memcheck") | crashed] * times

    return change


def test_a_sanitizer_that_crashes_is_run_again(job):
    result = job("jax-ok", change=crash_memcheck(1))
    assert (result.verdict, "itself crashed 1 time" in everything_said(result)) == ("clean", True)


def test_a_sanitizer_that_keeps_crashing_is_named_and_the_program_is_not_blamed(job):
    result = job("jax-ok", change=crash_memcheck(3))
    assert (result.verdict, result.reason, result.findings) == ("error", "tool-failed", [])
    assert "SIGSEGV" in result.message
    assert "KeyboardInterrupt" not in everything_said(result)


def test_the_sanitizer_follows_children_only_where_one_launches_kernels(job):
    (memcheck,) = (step.command for step in job("jax-ok").steps if step.name == "memcheck")
    assert "application-only" in memcheck


def test_a_cancel_keeps_what_had_been_found(job):
    def cancelled(recording):
        run_named(recording, "memcheck").update(exit=[None, "cancelled", True], log=None, output=[])

    result = job("mask", change=cancelled)
    assert (result.reason, result.findings[0].category, result.findings[0].line) == (
        "cancelled",
        "barrier",
        11,
    )
    assert "oddities.cu:11" in result.message


def test_a_tool_that_the_budget_cuts_short_leaves_no_clean_verdict(job):
    def slow(recording):
        cut = {"exit": [None, "timeout", True], "log": "========= COMPUTE-SANITIZER\n"}
        recording["runs"][:0] = [run_named(recording, "racecheck") | cut] * 2

    result = job("many", "--budget", "60", change=slow)
    assert (result.verdict, result.reason, "--budget" in result.next_step) == (
        "inconclusive",
        "timeout",
        True,
    )


def test_a_tool_that_is_too_slow_is_tried_on_fewer_launches(job):
    def slow(recording):
        recording["runs"].insert(0, run_named(recording, "racecheck") | {"exit": [None, "timeout", True]})

    result = job("many", change=slow)
    assert (result.verdict, "it checked 1 of 30,000" in everything_said(result)) == ("clean", True)


def test_doubtful_reports_that_no_experiment_settles_are_neither_clean_nor_a_finding(job):
    def unfilled(recording):
        files = run_named(recording, "fill-ones")["files"]
        files.update({name: "" for name in files if name.endswith(".events")})

    assert job("train", change=unfilled).verdict == "inconclusive"


@pytest.mark.parametrize(("launches", "verdict"), [(1, "findings"), (50_000, "inconclusive")])
def test_a_program_that_printed_lately_after_many_launches_is_slow_and_not_hung(job, launches, verdict):
    def talkative(recording):
        run_named(recording, "run")["watched"][0] = 0.1
        for answer in recording["helpers"].values():
            answer[1] = answer[1].replace("grid 1,", f"grid {launches},")

    result = job("shell-hang", change=talkative)
    assert (result.verdict, result.stops[0].kernel) == (verdict, "spin")


def with_fill_outputs(zeros, ones):
    """Each is the output of the first such run, and of the second."""

    def change(recording):
        listed, filled = run_named(recording, "launch-list"), run_named(recording, "fill-ones")
        listed["output"], filled["output"] = [[0, zeros[0]]], [[0, ones[0]]]
        recording["runs"] += [
            listed | {"name": "fill-zeros-again", "output": [[0, zeros[1]]]},
            filled | {"name": "fill-ones-again", "output": [[0, ones[1]]]},
        ]

    return change


@pytest.mark.parametrize(
    ("zeros", "ones", "verdict"),
    [
        (["sum 5 in 3 ms", "sum 5 in 9 ms"], ["sum 5 in 4 ms"] * 2, "clean"),
        (["sum 5"] * 2, ["sum 4"] * 2, "findings"),
        (["sum 51", "sum 57"], ["sum 99"] * 2, "findings"),
        (["done 1\n"] * 2, ["MISMATCH\ndone 1\n"] * 2, "findings"),
        (["sum 51", "sum 57"], ["sum 53", "sum 52"], "clean"),
    ],
)
def test_only_a_change_that_repeats_shows_unwritten_memory(job, zeros, ones, verdict):
    assert job("unwritten", change=with_fill_outputs(zeros, ones)).verdict == verdict


def test_a_report_in_the_users_kernel_is_not_set_aside_by_output_that_shows_no_result(job):
    def own_kernel(recording):
        with_fill_outputs(["saved"] * 2, ["saved"] * 2)(recording)
        initcheck = run_named(recording, "initcheck")
        initcheck["log"] = initcheck["log"].replace("at::native::", "mine::")

    assert job("unwritten", change=own_kernel).verdict == "inconclusive"


def test_a_crash_of_the_driver_as_it_dumps_is_not_the_programs(job):
    def dump_crashes(recording):
        crash = base64.b64encode((CORPUS / "dumps/driver.crash").read_bytes()).decode()
        run_named(recording, "run").update(files={"7.crash": crash}, exit=[-11, None, False])

    result = job("token", change=dump_crashes)
    assert [(each.category, each.host_line) for each in result.findings] == [("assert", 22)]


def test_a_race_stands_though_the_tool_crashes_after_it(job):
    def crashes(recording):
        run_named(recording, "racecheck-2")["exit"] = [-11, None, True]

    assert job("late", change=crashes).findings[0].kernel == "late_race"


def test_a_failure_that_only_the_first_runs_driver_log_shows_rules_out_clean(job):
    def failed(recording):
        recording["driver_log"] = "[1:2:3][4][CUDA][E] Returning 700 (X) from cuCtxSynchronize\n"

    result = job("unsynchronized", change=failed)
    assert (result.verdict, "cuCtxSynchronize failed" in result.message) == ("inconclusive", True)


def test_children_are_checked_where_the_list_of_launches_is_incomplete(job):
    def cut(recording):
        run_named(recording, "launch-list")["exit"] = [None, "timeout", True]
        recording["runs"].append(run_named(recording, "memcheck") | {"name": "memcheck-unpadded"})

    assert "application-only" not in job("cupy-ok", change=cut).steps[2].command


def test_a_budget_that_allows_no_tool_is_inconclusive(job):
    result = job("unsynchronized", "--budget", "0.01")
    assert (result.verdict, "--budget" in result.next_step) == ("inconclusive", True)


def test_a_vectorized_store_is_not_taken_for_the_element_size(job):
    assert "bytes 4,000–4,095, past an allocation of 4,000 bytes" in job("pytest").findings[0].hint


@pytest.mark.parametrize("uses_cupy", [False, True])
def test_the_headline_says_when_jax_keeps_another_frameworks_streams_from_being_checked(job, uses_cupy):
    def import_cupy(recording):
        for files in (run["files"] for run in recording["runs"]):
            for name in (each for each in files if uses_cupy and each.endswith(".python")):
                events = base64.b64decode(files[name]) + b'{"event": "imported-cupy"}\n'
                files[name] = base64.b64encode(events).decode()

    result = job("jax-ok", change=import_cupy)
    assert (result.verdict, "between streams were not checked" in result.message) == ("clean", uses_cupy)
