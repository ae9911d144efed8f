"""Sanitize and triage. Without a GPU the real sanitizer checks nothing, so a stand-in replays its logs."""

import json
import os
import subprocess
import sys

import pytest

from gpudoctor.checks.locate import find_program
from gpudoctor.jobs.spec import Expectations, JobSpec, SanitizeOptions
from support import CORPUS, require
from support.jobs import run_one_shot
from support.sanitizer import REPLAY, install_stand_in


@pytest.fixture
def replay(tmp_path):
    stand_ins = install_stand_in(tmp_path / "bin")

    def run(kind="sanitize", command=("true",), env=None, **options):
        path = f"{stand_ins}:{require('cuda-gdb').parent}:{os.environ['PATH']}"
        spec = JobSpec(kind, list(command), gpus=0, env={"PATH": path, **(env or {})}, **options)
        return run_one_shot(spec, tmp_path)

    return run


def call_of(directory, tool="memcheck"):
    argv, allocator_off = json.loads((directory / f"{tool}.call").read_text())
    return " ".join(argv), allocator_off


@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_the_real_sanitizer_takes_our_options_and_a_run_without_cuda_proves_nothing(job, tool):
    spoof = "========= ERROR SUMMARY: 0 errors"
    status, result = job("sanitize", "--tool", tool, "--", "echo", spoof, tools=["compute-sanitizer"])
    assert (status, result["verdict"]) == (3, "inconclusive")
    assert result["machine"]["versions"]["compute-sanitizer"]


def test_a_tool_that_fails_under_gpus_0_does_not_send_the_user_after_the_program(replay):
    assert "--gpus 0" in replay(env={"memcheck": "memcheck-segv"}).next_step


def test_a_bad_option_is_an_error_in_the_real_sanitizers_words(job):
    status, result = job("sanitize", "--tool-arg", "--frobnicate", "--", "true", tools=["compute-sanitizer"])
    assert (status, "--frobnicate" in result["message"]) == (1, True)


@pytest.mark.parametrize(("kind", "tool"), [("profile", "ncu"), ("sanitize", "compute-sanitizer")])
def test_the_real_tools_take_a_job_directory_with_a_percent_sign(job, kind, tool):
    result = job(kind, "--job-dir", "50%p and %z", "--", "true", tools=[tool])[1]
    assert result["reason"] != "tool-failed", result


def test_the_defaults_catch_what_the_bare_tool_misses(replay, tmp_path):
    result = replay(command=["python3", "-V"])
    words, allocator_off = call_of(tmp_path)
    for default in ("--padding 1 ", "--error-exitcode 86", "--target-processes all", "--log-file"):
        assert default in words
    assert "--strip-paths" not in words, "the stand-in's usage, like an old sanitizer's, does not offer it"
    assert (result.verdict, allocator_off) == ("clean", "1")
    assert "racecheck" in " ".join(result.not_checked)


def test_a_default_gives_way_to_the_users_option(replay, tmp_path):
    result = replay(tool_args=["--padding=32", "--error-exitcode", "7"], env={"memcheck": "memcheck-oob"})
    words, _ = call_of(tmp_path)
    assert (words.count("--padding"), words.count("--error-exitcode"), result.exit_code) == (1, 1, 7)


def test_the_pools_can_be_left_on_and_no_framework_is_named_that_was_not_used(replay, tmp_path):
    result = replay(sanitize=SanitizeOptions(caching_allocator=True))
    assert call_of(tmp_path)[1] is None
    assert "PyTorch" not in " ".join([result.message, *result.not_checked, *result.notes])


def test_a_clean_log_from_a_failed_run_is_not_clean(replay):
    result = replay(tool_args=["--check-exit-code", "NO"], env={"STATUS": "3"})
    assert (result.verdict, result.reason) == ("inconclusive", "program-failed")
    assert "--check-exit-code NO" in " ".join(result.not_checked)


@pytest.mark.parametrize(
    ("status", "tool_args", "reason"),
    [
        (86, [], "only-benign"),
        (7, ["--error-exitcode=7"], "only-benign"),
        (1, [], "program-failed"),
        (86, ["--check-exit-code=no"], "program-failed"),
    ],
)
def test_the_sanitizers_status_for_ignored_errors_is_not_the_programs(replay, status, tool_args, reason):
    env = {"memcheck": "other-versions/sanitizer-nccl-probe.txt", "STATUS": str(status)}
    assert replay(sanitize=SanitizeOptions(ignore_benign=True), tool_args=tool_args, env=env).reason == reason


@pytest.mark.parametrize("words", ["--kernel-name kns=absent", "-s 5", "--launch-sk=5", "-c1"])
def test_a_filter_that_cannot_be_shown_to_match_is_inconclusive(replay, words):
    assert replay(tool_args=words.split()).reason == "filter-unproven"


@pytest.mark.parametrize(
    ("given", "stated"),
    [
        ("--suppressions=known.xml", "--suppressions known.xml"),
        ("--suppr=known.xml", "--suppressions known.xml"),
        ("--report-api=no", "--report-api-errors no"),
        ("--racecheck-memcpy-async=no", "--racecheck-memcpy-async no"),
        ("--check-device-heap=off", "--check-device-heap off"),
        ("--track-stream-ordered-races=no", "--track-stream-ordered-races no"),
    ],
)
def test_an_option_that_weakens_the_run_is_stated_even_if_abbreviated(replay, given, stated):
    assert stated in " ".join(replay(tool_args=[given]).not_checked)


@pytest.mark.parametrize(
    ("kind", "options", "reason"),
    [
        ("sanitize", {"tool_args": ["--print-lev", "fatal"]}, "checks-weakened"),
        ("sanitize", {"env": {"NV_COMPUTE_SANITIZER_BINARY_PATCHING": "0"}}, "checks-weakened"),
        ("sanitize", {"env": {"NV_COMPUTE_SANITIZER_BINARY_PATCHING": "1"}}, "no-errors"),
        ("sanitize", {"env": {"NV_COMPUTE_SANITIZER_MAX_RACECHECK_HAZARDS": "0"}}, "no-errors"),
        ("triage", {"env": {"NV_COMPUTE_SANITIZER_MAX_RACECHECK_HAZARDS": "0"}}, "checks-weakened"),
    ],
)
def test_zero_errors_from_a_blinded_sanitizer_prove_nothing(replay, kind, options, reason):
    assert replay(kind, **options).reason == reason


@pytest.mark.parametrize(
    ("kind", "chosen", "used"), [("sanitize", None, 1), ("triage", None, 256), ("sanitize", 32, 32)]
)
def test_padding_is_wide_only_where_a_second_run_checks_copies(replay, tmp_path, kind, chosen, used):
    replay(kind, sanitize=SanitizeOptions(padding=chosen))
    assert f"--padding {used} " in call_of(tmp_path)[0]


def test_all_tools_stop_at_a_memory_fault(replay):
    result = replay(sanitize=SanitizeOptions(tool="all"), env={"memcheck": "memcheck-oob"})
    assert [step.name for step in result.steps] == ["memcheck"]
    assert "(racecheck)" in " ".join(result.not_checked)


def test_all_tools_put_the_root_cause_first(replay):
    logs = {"memcheck": "memcheck-leak", "racecheck": "racecheck-race", "synccheck": "synccheck-sync"}
    result = replay(sanitize=SanitizeOptions(tool="all"), env=logs)
    assert list(dict.fromkeys(finding.category for finding in result.findings)) == ["barrier", "race", "leak"]


def test_all_tools_are_clean_only_if_each_is(replay):
    result = replay(sanitize=SanitizeOptions(tool="all"), env={"initcheck": "memcheck-hang-terminated"})
    assert result.verdict == "inconclusive"
    assert "(initcheck)" in " ".join(result.not_checked)


def test_triage_is_clean_after_a_plain_run_and_all_four_tools(replay):
    result = replay("triage")
    assert [(step.name, step.verdict) for step in result.steps] == [
        (name, "clean")
        for name in ("run", "memcheck", "memcheck-unpadded", "racecheck", "initcheck", "synccheck")
    ]
    assert (result.kind, result.verdict) == ("triage", "clean")


def test_triage_finds_what_only_another_tool_sees(replay):
    result = replay("triage", env={"initcheck": "initcheck-underlaunch"})
    assert (result.verdict, result.findings[0].category) == ("findings", "uninitialized")


def test_triage_takes_a_crash_to_the_debugger(replay):
    result = replay("triage", ["sh", "-c", "kill -SEGV $$"], env={"memcheck": "memcheck-segv"})
    assert (result.steps[-1].name, result.findings[0].category) == ("cuda-gdb", "host-crash")


def test_triage_is_not_clean_when_the_program_fails_only_alone(replay):
    result = replay("triage", ["false"])
    assert (result.verdict, result.reason) == ("inconclusive", "program-failed")


@pytest.mark.slow
def test_triage_takes_a_timeout_straight_to_the_debugger(replay):
    result = replay("triage", ["sleep", "60"], timeout=2)
    assert [step.name for step in result.steps] == ["run", "cuda-gdb"]
    assert result.verdict != "clean"
    assert "had not ended after 2 s" in result.message


def test_triage_reports_a_wrong_answer_that_no_tool_objects_to(replay):
    result = replay("triage", ["echo", "9 of 10 wrong"], expect=Expectations(output=["^0 of"]))
    assert (result.verdict, result.findings[0].category) == ("findings", "wrong-output")
    assert "9 of 10 wrong" in result.message


@pytest.mark.parametrize("others", [{}, {"initcheck": "initcheck-uninit"}, {"STATUS": "1"}])
def test_a_copy_that_padding_lets_through_is_found_by_a_run_without_it(replay, others):
    result = replay("triage", env={"unpadded": "live/copy-too-long.log", **others})
    first = result.findings[0]
    assert (result.verdict, first.category, first.host_line) == ("findings", "api-error", 7)
    assert "past the end" in first.hint


def test_only_a_verdict_without_the_unpadded_run_warns_of_long_copies(replay):
    assert "cudaMemcpy" in " ".join(replay().not_checked)
    assert "cudaMemcpy" not in " ".join(replay("triage").not_checked)


def test_the_unpadded_run_does_not_count_a_leak_twice(replay):
    once = replay(env={"memcheck": "memcheck-leak"})
    both = replay("triage", env={"memcheck": "memcheck-leak", "unpadded": "memcheck-leak"})
    assert (both.findings, both.total_errors) == (once.findings, once.total_errors)


def test_triage_is_not_clean_when_a_kernel_faults_only_alone_and_the_program_exits_0(replay):
    result = replay("triage", ["echo", "CUDA error: an illegal memory access was encountered"])
    assert (result.verdict, result.reason) == ("inconclusive", "program-failed")
    assert "cudaErrorIllegalAddress" in result.message


@pytest.mark.slow
def test_a_timeout_under_a_tool_alone_is_blamed_on_that_tool(replay, tmp_path):
    slow = REPLAY.replace(
        "sys.exit(int", "tool == 'racecheck' and __import__('time').sleep(60)\nsys.exit(int"
    )
    (tmp_path / "bin" / "compute-sanitizer").write_text(slow)
    assert replay("triage", timeout=3).message.startswith("racecheck had not ended")


@pytest.fixture(scope="module")
def one_kernel(tmp_path_factory):
    source = tmp_path_factory.mktemp("kernel") / "f_reduce.cu"
    source.write_text("__global__ void total(float* sum) { *sum = 0; }\nint main() {}")
    program = source.with_suffix("")
    subprocess.run([require("nvcc"), "-lineinfo", source, "-o", program], check=True)
    return [str(program)]


@pytest.mark.parametrize(
    ("recording", "reason"),
    [
        ("first-launch-none", "no-kernels"),
        ("first-launch-graph", "no-fault"),
        ("first-launch-in-child", "no-fault"),
        ("gdb-stack", "fault-found"),
    ],
)
@pytest.mark.slow
def test_triage_is_not_clean_if_the_debugger_sees_no_launch_or_a_fault(
    replay, one_kernel, tmp_path, recording, reason
):
    debugger = tmp_path / "bin" / "cuda-gdb"
    debugger.write_text(f"#!/bin/sh\ncat {CORPUS}/live/{recording}.log\n")
    debugger.chmod(0o755)
    assert replay("triage", one_kernel).reason == reason


@pytest.mark.parametrize(
    ("listing", "reason"),
    [
        ("Yes (*)  /usr/lib/libcudadebugger.so.1", "no-kernels"),
        ("No shared libraries matched.", "no-fault"),
    ],
)
@pytest.mark.slow
def test_a_program_that_only_counts_devices_is_told_from_one_whose_child_works(
    replay, one_kernel, tmp_path, listing, reason
):
    debugger = tmp_path / "bin" / "cuda-gdb"
    debugger.write_text(
        f"#!/bin/sh\ngrep -v 'Context Create' {CORPUS}/live/first-launch-none.log\n"
        f"""case "$*" in *'info sharedlibrary'*) echo '{listing}';; esac\n"""
    )
    debugger.chmod(0o755)
    assert replay("triage", one_kernel).reason == reason


# The host stands in for a device whose printf buffer holds 2,000 lines until it is enlarged.
PRINTER = r"""#include <cstdio>
#include <cstdlib>
__global__ void speak() { printf("line %d\n", threadIdx.x); }
size_t room = 2000;
cudaError_t cudaDeviceSetLimit(cudaLimit, size_t bytes) {
    room = bytes;
    return getenv("REFUSE") ? cudaErrorInvalidValue : cudaSuccess;
}
int main() { for (int i = 0; i < atoi(getenv("LINES_WANTED")) && i < room; ++i) printf("line %d\n", i); }
"""


@pytest.mark.slow
def test_printf_lost_to_a_full_buffer_shows_once_the_debugger_enlarges_it(replay, tmp_path):
    (tmp_path / "printer.cu").write_text(PRINTER)
    linking = ["-Xlinker", "--allow-multiple-definition"]
    subprocess.run([require("nvcc"), "-g", *linking, "printer.cu", "-o", "printer"], cwd=tmp_path, check=True)

    def triage(lines, **env):
        return replay("triage", ["./printer"], env={"RUN": "1", "LINES_WANTED": str(lines), **env})

    assert "2,000 of at least 3,000 lines" in triage(3000).findings[0].message
    assert triage(2000).findings == []
    assert "its 2,000 lines" in " ".join(triage(3000, REFUSE="1").not_checked)


@pytest.mark.slow
def test_padded_columns_are_matched_to_their_format_without_backtracking(replay, tmp_path):
    (tmp_path / "table.cu").write_text(
        f'#include <cstdio>\n__global__ void row() {{ printf("{"%8d " * 8}\\n"{", 1" * 8}); }}\n'
        f'int main() {{ puts("{"        1" * 12}"); }}'
    )
    subprocess.run([require("nvcc"), "table.cu", "-o", "table"], cwd=tmp_path, check=True)
    assert replay("triage", ["./table"]).verdict == "clean"


@pytest.mark.slow
def test_a_race_in_a_device_function_is_put_down_to_the_kernel(replay, one_kernel):
    race = replay(command=one_kernel, env={"memcheck": "live/race-in-function.log"}).findings[0]
    assert (race.kernel, race.function) == ("total", "fold")


def test_triage_takes_a_python_exception_at_its_word(replay, tmp_path):
    (tmp_path / "fails.py").write_text("\nraise ValueError('bad shape')\n")
    result = replay("triage", [sys.executable, "fails.py"])
    assert (result.findings[0].host_line, "bad shape" in result.message) == (2, True)
    assert "cuda-gdb" not in [step.name for step in result.steps]


@pytest.fixture
def triage_without(replay, tmp_path):
    """Triage with one real tool out of reach, and a debugger that sees no launch."""

    def run(tool, command):
        stand_ins = tmp_path / "bin"
        (stand_ins / "cuobjdump").symlink_to(require("cuobjdump"))
        (stand_ins / "cuda-gdb").write_text(f"#!/bin/sh\ncat {CORPUS}/live/first-launch-none.log\n")
        (stand_ins / "cuda-gdb").chmod(0o755)
        (stand_ins / tool).unlink()
        env = {"PATH": f"{stand_ins}:/usr/bin:/bin"}
        if found := find_program(tool, os.environ | env):
            pytest.skip(f"{found} cannot be hidden")
        return replay("triage", command, env=env)

    return run


@pytest.mark.parametrize("tool", ["cuobjdump", "cuda-gdb"])
def test_triage_is_not_clean_without_a_tool_that_shows_whether_kernels_ran(triage_without, one_kernel, tool):
    result = triage_without(tool, one_kernel)
    assert (result.verdict, result.reason) == ("inconclusive", "partly-checked")
    assert (result.skipped[-1].name, result.skipped[-1].why) == ("any-launch", f"{tool} is not installed")
    assert tool in result.message
    assert "gpudoctor check" in result.next_step


def test_a_program_with_no_device_code_of_its_own_needs_no_cuobjdump(triage_without):
    result = triage_without("cuobjdump", ["true"])
    assert (result.verdict, "whether any kernel was launched" in result.not_checked[1]) == ("clean", True)
    assert "Races in global memory were not checked" in result.message


@pytest.mark.parametrize(
    ("tool", "script"),
    [
        ("cuobjdump", "echo broken; exit 127"),
        ("cuda-gdb", f"cat {CORPUS}/other-versions/gdb-ptrace.txt"),
        ("cuda-gdb", "echo GLIBC_2.38 not found; exit 1"),
        ("cuda-gdb", "kill -SEGV $$"),
    ],
    ids=["cuobjdump", "no-ptrace", "unknown-words", "crash"],
)
@pytest.mark.slow
def test_a_tool_that_fails_counts_as_missing(replay, one_kernel, tmp_path, tool, script):
    (tmp_path / "bin" / tool).write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bin" / tool).chmod(0o755)
    result = replay("triage", one_kernel)
    assert (result.reason, tool in result.message) == ("partly-checked", True)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["ptx-only", "large"])
def test_kernels_that_cannot_be_read_must_still_be_launched(replay, one_kernel, tmp_path, form):
    flags = ["-gencode", "arch=compute_80,code=compute_80"] if form == "ptx-only" else []
    subprocess.run([require("nvcc"), *flags, f"{one_kernel[0]}.cu", "-o", tmp_path / "app"], check=True)
    if form == "large":
        os.truncate(tmp_path / "app", 130 << 20)
    (tmp_path / "bin" / "cuda-gdb").write_text(f"#!/bin/sh\ncat {CORPUS}/live/first-launch-none.log\n")
    (tmp_path / "bin" / "cuda-gdb").chmod(0o755)
    assert replay("triage", ["./app"]).reason == "no-kernels"


def test_wrong_output_keeps_the_list_of_what_the_tool_cannot_see(replay):
    result = replay(expect=Expectations(output=["absent"]))
    assert (result.reason, "(racecheck)" in " ".join(result.not_checked)) == ("expectation-failed", True)


def test_a_memcheck_that_proved_nothing_is_listed_with_the_tools_that_it_stopped(replay):
    result = replay("triage", env={"memcheck": "memcheck-hang-terminated"})
    assert "invalid addresses (memcheck)" in " ".join(result.not_checked)
    assert {skip.why for skip in result.skipped if skip.name == "racecheck"} == {"memcheck proved nothing"}


def test_a_program_that_lacks_a_library_is_not_said_to_use_no_cuda(job, tmp_path):
    (tmp_path / "a.c").write_text("int main() {}")
    build = "gcc -shared a.c -o libown.so && gcc a.c -Wl,--no-as-needed -L. -lown -o app"
    subprocess.run(build, shell=True, cwd=tmp_path, check=True)
    status, result = job("sanitize", "--", "./app", tools=["compute-sanitizer"])
    assert (status, "libown.so: cannot open" in result["message"]) == (3, True)
    assert "LD_LIBRARY_PATH" in result["next_step"] and "no CUDA" not in result["next_step"]
