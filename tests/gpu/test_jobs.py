"""Local jobs on a real GPU, with the real tools."""

import os
import subprocess
from pathlib import Path

import pytest

from gpudoctor import api
from support import gpudoctor, gpudoctor_json, paste
from support.planted import CORRECT, PLANTED, diagnosis

pytestmark = pytest.mark.gpu


@pytest.fixture
def job(programs):
    def run(kind, command, *options):
        return gpudoctor_json(kind, *options, "--", *command.split(), cwd=programs, timeout=170)

    return run


@pytest.mark.parametrize("name", PLANTED)
def test_triage_names_the_cause_and_line_of_each_planted_fault(job, name):
    planted = PLANTED[name]
    status, result = job("triage", planted.command, *planted.options)
    assert (status, diagnosis(result)) == (86, (planted.category, planted.line)), result


@pytest.mark.parametrize("command", CORRECT)
def test_triage_passes_correct_programs(job, command):
    status, result = job("triage", command)
    assert (status, result["verdict"]) == (0, "clean"), result
    assert [step["name"] for step in result["steps"]][:3] == ["run", "launch-list", "memcheck"]
    done = {each["name"] for each in (*result["steps"], *result["skipped"])}
    assert done >= {"racecheck", "initcheck", "synccheck", "globalrace"}


@pytest.mark.parametrize(
    ("command", "category", "words"),
    [
        ("./faults underlaunch", "uninitialized", "threads"),
        ("./faults nosync", "lost-output", "cudaDeviceSynchronize"),
        ("./subtle chatty", "lost-output", "cudaLimitPrintfFifoSize"),
        ("./subtle brkpt", "trap", "brkpt"),
        ("./subtle resources", "api-error", "registers"),
        ("./subtle longcopy", "api-error", "cudaMemcpy"),
        ("./subtle stack", "stack-overflow", "stack"),
        ("./faults_sm80 clean", "api-error", "sm_80"),
        ("python3 triton_unmasked.py", "out-of-bounds", "past"),
        ("python3 torch_index.py", "assert", "index"),
    ],
)
def test_triage_explains_what_the_evidence_fits(job, command, category, words):
    _, result = job("triage", command)
    first = result["findings"][0]
    assert first["category"] == category, result
    assert words in f"{first['message']} {first['hint']}", first


@pytest.mark.parametrize("command", ["./faults printf", "./subtle talkative"])
def test_device_printf_that_arrives_is_not_called_lost(job, command):
    _, result = job("triage", command)
    assert (result["verdict"], "printf" in " ".join(result["not_checked"])) == ("clean", False), result


def test_triage_rebuilds_with_the_asserts_that_ndebug_deleted(job):
    _, result = job("triage", "faults.cu assert", "--build-arg", "-DNDEBUG")
    assert diagnosis(result) == ("assert", 53), result
    assert "-DNDEBUG" in result["findings"][0]["hint"]


def test_triage_says_that_a_built_program_lost_its_asserts(job):
    _, result = job("triage", "./faults_ndebug assert")
    assert "-DNDEBUG" in result["message"], result


def test_sanitize_builds_a_source_file_and_shows_its_line(job):
    status, result = job("sanitize", "faults.cu oob")
    first = result["findings"][0]
    assert (status, first["kernel"], first["file"], first["line"]) == (86, "add_unguarded", "faults.cu", 17)
    assert (first["host_line"], first["count"]) == (100, 24)
    assert "c[i] = a[i % N] + 1.0f;" in first["source"]
    assert "NVIDIA" in result["machine"]["gpus"][0]
    assert {"driver", "compute-sanitizer"} <= set(result["machine"]["versions"])


def test_the_suggested_command_stops_in_the_faulting_thread(job, programs):
    _, result = job("triage", "faults.cu oob", "--build-arg", "-DUNUSED=1", "--lineinfo")
    stopped = paste(result["suggestion"]["command"], programs, {})
    assert "-DUNUSED=1" in stopped["steps"][0]["command"]
    assert (stopped["stops"][0]["line"], stopped["stops"][0]["thread"]) == (17, [232, 0, 0]), stopped


def test_the_api_gives_the_commands_diagnosis(programs):
    first = api.run(api.JobSpec("triage", ["./faults", "race"]), programs).findings[0]
    assert (first.category, first.line) == ("race", 33)


def test_triage_does_not_pass_a_program_that_launches_nothing(job, programs):
    (programs / "idle.cu").write_text("__global__ void never() {}\nint main() { return cudaFree(0); }\n")
    assert job("triage", "idle.cu")[1]["reason"] == "no-kernels"


def test_a_program_cannot_speak_for_the_sanitizer(job):
    assert job("sanitize", "./faults spoof")[0] == 86


def test_a_users_own_exit_code_replaces_86(job):
    assert job("sanitize", "./faults oob", "--tool-arg=--error-exitcode=7")[0] == 7


@pytest.mark.parametrize(
    ("command", "options", "verdict"),
    [
        ("./faults clean", "--kernel-name kns=add", "clean"),
        ("./faults oob", "--kernel-name kns=absent", "inconclusive"),
        ("./faults oob", "--kernel-name kns=wild_write", "inconclusive"),
        ("./faults oob", "--kernel-name-exclude kns=add", "inconclusive"),
        ("./faults oob", "--launch-skip 1", "inconclusive"),
        ("./faults exit3", "--check-exit-code no", "inconclusive"),
        ("./faults nocuda", "--require-cuda-init no", "inconclusive"),
    ],
)
def test_a_weakened_run_is_clean_only_with_proof(job, command, options, verdict):
    _, result = job("sanitize", command, *(f"--tool-arg={word}" for word in options.split()))
    assert result["verdict"] == verdict, result
    assert options in " ".join(result["not_checked"])


@pytest.mark.parametrize(
    ("command", "category"), [("./subtle longcopy", "api-error"), ("./neighbour", "out-of-bounds")]
)
def test_memcheck_alone_finds_a_long_copy_and_an_overrun_into_a_neighbour(job, command, category):
    assert diagnosis(job("sanitize", command)[1])[0] == category


def test_a_sanitizer_that_patches_no_kernel_is_not_believed(job):
    _, result = job("sanitize", "./faults oob", "--env", "NV_COMPUTE_SANITIZER_BINARY_PATCHING=0")
    assert result["reason"] == "checks-weakened", result


def test_a_program_without_line_tables_is_told_so(job):
    assert "-lineinfo" in " ".join(job("sanitize", "./faults_bare oob")[1]["notes"])


def test_a_plain_run_says_that_the_program_was_built_for_another_gpu(job):
    assert "sm_80" in " ".join(job("run", "./faults_sm80 clean")[1]["notes"])


def test_debug_runs_to_the_first_fault(job):
    status, result = job("debug", "./faults_g wild")
    assert (status, diagnosis(result)) == (86, ("illegal-address", 29)), result
    assert result["stops"][0]["values"]["p"] == "0x1000"


def test_debug_shows_several_threads_from_one_stop(job):
    where = "--break transposed.cu:11 --block 1,0,0 --thread 2,3,0 --thread 10,3,0 --print src --print dst"
    status, result = job("debug", "transposed.cu", *where.split())
    assert status == 0, result
    first, second = result["stops"]
    assert (first["thread"], first["values"]["src"], first["values"]["dst"]) == ([2, 3, 0], "201", "669")
    assert (second["block"], second["thread"], second["values"]["dst"]) == ([1, 0, 0], [10, 3, 0], "965")


def test_debug_stops_once_at_each_breakpoint(job):
    where = "--break transposed.cu:9 --break transposed.cu:11 --block 1 --thread 2,3 --print col"
    status, result = job("debug", "./transposed_g", *where.split())
    assert status == 0, result
    assert [(stop["line"], stop["values"]["col"]) for stop in result["stops"]] == [(9, "18"), (11, "18")]


@pytest.mark.parametrize(
    ("program", "where"),
    [
        ("./transposed_g", "--break transposed.cu:11 --block 9,0,0 --thread 2,3,0"),
        ("./transposed_g", "--break transposed.cu:11 --block 1,0,0 --thread 2,3,0 --thread 99,0,0"),
        ("./transposed_g", "--break transposed.cu:11 --print absent"),
        ("./transposed", "--break transposed.cu:11 --print src"),
    ],
)
def test_a_stop_that_was_not_seen_is_inconclusive(job, program, where):
    assert job("debug", program, *where.split())[0] == 3


def test_debug_locates_a_hang_at_the_timeout(job):
    status, result = job("debug", "./faults_g hang", "--timeout", "4")
    assert (status, diagnosis(result), result["findings"][0]["kernel"]) == (86, ("hang", 63), "spin"), result


def test_debug_reads_a_core_dump(programs, tmp_path):
    core = tmp_path / "wild one.core"
    env = {**os.environ, "CUDA_ENABLE_COREDUMP_ON_EXCEPTION": "1", "CUDA_COREDUMP_FILE": str(core)}
    subprocess.run(["./faults_g", "wild"], cwd=programs, env=env, timeout=60)
    status, result = gpudoctor_json("debug", "--core", core, cwd=programs)
    assert (status, diagnosis(result)) == (86, ("illegal-address", 29)), result


def test_profile_gives_a_table_and_a_report_that_diff_reads(job):
    status, result = job("profile", "./copies")
    assert status == 0, result
    kernels = [launch["kernel"] for launch in result["launches"]]
    assert kernels == ["copy_coalesced", "copy_coalesced", "copy_strided", "iterate"]
    assert result["launches"][3]["bottleneck"] == "compute"
    assert "--clock-control none" in " ".join(result["notes"])
    directory = Path(result["folder"])
    assert gpudoctor("diff", "--fail-above", "5", directory, directory / "profile.ncu-rep").returncode == 0


def test_a_program_that_ncu_ends_after_the_launches_asked_for_is_profiled(job):
    _, result = job("profile", "./copies", "--launch-count", "1", "--tool-arg=--kill=yes")
    assert (result["verdict"], len(result["launches"])) == ("clean", 1), result


def test_profile_says_which_launches_it_left_out(job):
    _, result = job("profile", "./copies", "--launch-skip", "1", "--launch-count", "2")
    assert [launch["kernel"] for launch in result["launches"]] == ["copy_coalesced", "copy_strided"]
    assert sum("left out" in gap for gap in result["not_checked"]) == 2


@pytest.mark.parametrize(
    ("command", "verdict"),
    [("./transposed_g", "inconclusive"), ("./faults nocuda", "inconclusive"), ("./faults wild", "error")],
)
def test_a_profile_that_measures_nothing_real_is_not_clean(job, command, verdict):
    assert job("profile", command)[1]["verdict"] == verdict
