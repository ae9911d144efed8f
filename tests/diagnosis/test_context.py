"""What the rest of a log changes about one of its lines."""

from string import ascii_letters

import pytest

from support.logs import prefixed, traceback
from support.transcripts import SANITIZED, read

LAUNCHER = "E0101 10:00:00.1 7 api.py:869] failed (exitcode: 1) local_rank: 0 (pid: 9) of binary: python\n"
NO_RUNTIME = "WARNING ops.py:1] Import failed: libcudart.so.12: cannot open shared object file\n"
IN_DESTRUCTOR = (
    "Exception ignored in: <function Engine.__del__ at 0x7f00>\nTraceback (most recent call last):\n"
    '  File "engine.py", line 9, in __del__\n    stop()\nAttributeError: stop\n'
)
LINK_FAILED = "collect2: error: ld returned 1 exit status\n"
TRIAL_LINK = f"Setting ds_accelerator to cuda\nld: cannot find -laio\n{LINK_FAILED}"
CUFILE_LINES = [f"libcufile.so: undefined reference to `{name}'\n" for name in ascii_letters]
CUFILE_TRIAL = f"import deepspeed\n{''.join(CUFILE_LINES)}{LINK_FAILED}"
TWO_RANKS = "".join(line * 2 for line in CUFILE_LINES) + f"{LINK_FAILED}ds_accelerator is cuda\n{LINK_FAILED}"
PANIC = "thread 't' panicked at src/main.rs:2:5:\nboom\n"
OTHER_LINK = f"nvcc -o app a.o\nld: a.o: odd trouble\n{LINK_FAILED}"


def problems(log):
    return [each.problem for each in read(log).findings]


def test_an_unknown_exception_just_above_the_launchers_line_is_the_root_cause():
    first = read(traceback("KeyError: 'label'", "train.py:7") + LAUNCHER).findings[0]
    assert (first.place(), "KeyError" in first.message) == (("train.py", 7), True)


def test_an_exception_whose_entry_lacks_its_context_is_still_unknown():
    first = read(traceback("IndexError: list index out of range", "train.py:7") + LAUNCHER).findings[0]
    assert (first.place(), "IndexError" in first.message) == (("train.py", 7), True)


def test_a_failed_assertion_that_quotes_its_condition_is_not_source_code():
    line = "[E] Error Code 1: Serialization (Serialization assertion magicTagRead == kMAGIC_TAG failed.)\n"
    assert problems(line) == ["inference.engine-mismatch"]


def test_a_crash_that_gdb_cannot_place_names_the_library():
    log = "Program received signal SIGSEGV, Segmentation fault.\n0x7fff in ?? () from /lib/libcuda.so\n"
    assert problems(log) == ["crash.in-driver"]


def test_a_failed_command_leaves_the_builds_own_line_first():
    log = traceback("subprocess.CalledProcessError: Command 'cmake' failed", "setup.py:7")
    assert problems(f"{log}ERROR: Failed building wheel for vllm\n") == ["packaging.wheel-failed"]


def test_an_exception_in_a_destructor_neither_fails_the_program_nor_hides_what_did():
    assert read(IN_DESTRUCTOR).reason == "no-evidence"
    assert "KeyError" in read(traceback("KeyError: 3", "a.py:1") + IN_DESTRUCTOR).message


def test_a_line_under_a_frame_is_its_source_only_if_it_is_indented():
    log = '  File "stream.h", line 62\n{}CUDA: an illegal memory access was encountered\n'
    assert (problems(log.format("")), problems(log.format("    "))) == (["cuda.illegal-address"], [])


def test_a_warning_of_a_known_problem_is_a_note_and_no_finding():
    result = read(NO_RUNTIME)
    assert (result.verdict, result.findings) == ("inconclusive", [])
    assert "Log, line 1" in result.notes[0] and "libcudart.so.12 was not found" in result.message


@pytest.mark.parametrize(("failure", "is_noted"), [(LAUNCHER, True), ("CUDA error: out of memory\n", False)])
def test_a_warning_is_noted_only_if_no_line_names_a_cause(failure, is_noted):
    assert any("libcudart" in note for note in read(NO_RUNTIME + failure).notes) == is_noted


def test_a_warning_does_not_count_for_an_entry_whose_context_is_missing():
    result = read("W0101 10:00:00 a.cc:1] Used ptxas at /bin/ptxas: ptxas does not support CC 8.9\n")
    assert (result.findings, "too old for this GPU" in result.message) == ([], True)


def test_a_program_that_never_started_has_failed_at_any_log_level():
    line = "WARN supervisor: app: error while loading shared libraries: libcudart.so.12: cannot open shared "
    assert problems(f"{line}object file\n") == ["loader.no-cuda-library"]


@pytest.mark.parametrize(
    ("line", "recovery"),
    [
        ("[E] Error Code 2: OutOfMemory (no further information)", "[W] Skipping tactic 3"),
        ("warning: no usable GPU found, --gpu-layers option will be ignored", "ggml_cuda_init: found 1 CUDA"),
        ("W gpu_device.cc:1] Cannot dlopen some GPU libraries.", "INFO:jax._src.xla_bridge:started"),
    ],
)
def test_a_line_is_no_finding_where_the_log_shows_that_it_did_no_harm(line, recovery):
    assert (len(problems(f"{line}\n")), problems(f"{line}\n{recovery}\n")) == (1, [])
    assert problems(f"{line}\n{recovery}\n{line}\n") == problems(f"{line}\n")


def test_nothing_clears_an_exception():
    log = traceback("RuntimeError: No valid triton configs.", "a.py:1")
    assert problems(f"{log}Ignoring this choice\n") == ["triton.no-config-fits"]


@pytest.mark.parametrize(
    ("ending", "expected"), [("", []), ("Error building extension 'async_io'\n", ["linker.no-library"])]
)
def test_deepspeeds_trial_link_is_harmless_unless_its_build_fails(ending, expected):
    assert problems(TRIAL_LINK + ending) == expected


@pytest.mark.parametrize(
    ("log", "expected"),
    [
        ((TRIAL_LINK + CUFILE_TRIAL) * 8, []),
        (TRIAL_LINK + OTHER_LINK, ["linker.failed"]),
        (OTHER_LINK + CUFILE_TRIAL, ["linker.failed"]),
        (CUFILE_TRIAL + "step\n" * 20 + OTHER_LINK, ["linker.failed"]),
        (CUFILE_TRIAL + OTHER_LINK, ["linker.failed"]),
        (CUFILE_TRIAL + OTHER_LINK + CUFILE_TRIAL, ["linker.failed"]),
        (TWO_RANKS, []),
        (f"deepspeed\nld: cannot find -laio\nld: cannot find -lcufile\n{LINK_FAILED}x\n{LINK_FAILED}", []),
        (TWO_RANKS + OTHER_LINK, ["linker.failed"]),
        (CUFILE_TRIAL * 200, []),
        (CUFILE_TRIAL * 200 + OTHER_LINK + CUFILE_TRIAL, ["linker.failed"]),
    ],
    ids=range(11),
)
def test_deepspeeds_trial_link_does_not_excuse_another_link(log, expected):
    assert problems(log) == expected


@pytest.mark.parametrize("linker", ["ld", "/usr/bin/x86_64-linux-gnu-ld.gold", "ld.lld", "mold"])
@pytest.mark.parametrize("earlier", [0, 6000])
def test_a_trial_whose_ending_is_missing_does_not_excuse_the_next_link(linker, earlier):
    other = OTHER_LINK.replace("\nld:", f"\n{linker}:")
    log = "build: a\nld: a.o: odd trouble\n" * earlier + TRIAL_LINK.removesuffix(LINK_FAILED) + other
    assert problems(log) == ["linker.failed"]


@pytest.mark.parametrize(
    "remark",
    [
        "ld: test.o: warning: relocation in read-only section",
        "ld: note to link with ./aio.a use -l:aio.a",
        "ld: libtinfo.so.6: no version information available",
        "ERROR: ld.so: object 'a.so' from LD_PRELOAD cannot be preloaded: ignored.",
    ],
)
def test_a_linkers_remark_within_a_trial_does_not_end_it(remark):
    assert problems(TRIAL_LINK.replace(LINK_FAILED, f"{remark}\n{LINK_FAILED}")) == []


def test_a_link_that_speaks_before_a_trial_and_ends_after_it_is_not_excused():
    assert problems(f"nvcc -o app a.o\nld: a.o: odd trouble\n{TRIAL_LINK}{LINK_FAILED}") == ["linker.failed"]


@pytest.mark.parametrize(
    "torn",
    [
        "ld: ldlibcufile.so: libcufile.so: undefined reference to `a'\n: undefined reference to `b'\n",
        "ld: libcufile.solibcufile.so: undefined reference to `a'\nld: undefined reference to `a'\n",
        "libcufile.sold: warning: a.so, needed by libcufile.so, not found\n: undefined reference to `a'\n",
        "ld: libcufile.so[INFO] rank 1 is ready\n: undefined reference to `a'\n",
    ],
)
def test_a_reference_that_is_torn_from_the_trials_file_is_harmless(torn):
    assert problems(CUFILE_TRIAL.replace(LINK_FAILED, torn + LINK_FAILED)) == []


@pytest.mark.parametrize("earlier", [0, 6000])
@pytest.mark.parametrize(
    "between",
    ["", LINK_FAILED, "nvcc -o app a.o /lib/libcufile.so\n", "ld: skipping incompatible libcufile.so\n"],
)
def test_a_reference_with_no_file_is_not_excused_by_a_whole_trial(between, earlier):
    torn = "ld: libcufile.solibcufile.so: undefined reference to `a'\nld: undefined reference to `foo'\n"
    trial = f"deepspeed on cuda\n{torn * earlier}{CUFILE_LINES[0]}{between}"
    result = read(SANITIZED.format(f"{trial}ld: undefined reference to `foo'\n{LINK_FAILED}"))
    assert (result.verdict, result.findings[0].problem) == ("findings", "linker.undefined-reference")


@pytest.mark.parametrize(
    "death",
    [
        "ggml.c:12: GGML_ASSERT(n > 0) failed\nAborted",
        "Segmentation fault (core dumped)",
        "run.sh: line 3:  1234 Killed                  ./app",
        "srun: error: node1: tasks 0-3: Bus error (core dumped)",
        "[1]    310 segmentation fault (core dumped)  ./app",
        "2026-01-05T10:00:00.1Z Illegal instruction",
        " 50%|#####     | 5/10 [00:01<00:01, 5it/s]Killed",
        "Loading model...Segmentation fault (core dumped)",
        "Fatal Python error: Segmentation fault",
        "mpirun noticed that process rank 1 with PID 0 on node a exited on signal 11 (Segmentation fault).",
        "[node:123] Signal: Bus error (7)",
        "zsh: killed     ./app",
        "#9 1.204 Aborted",
        "1/1 Test #1: add ....***Exception: SegFault  0.10 sec",
        "[rank1]: terminate called after throwing an instance of 'std::out_of_range'",
    ],
)
def test_a_process_that_died_is_quoted_and_rules_out_clean(death):
    for log in (f"{death}\n", f"{SANITIZED.format('')}{death}\n"):
        result = read(log)
        assert (result.verdict, result.reason) == ("inconclusive", "program-failed")
        assert result.notes[0].endswith(death[-7:])


@pytest.mark.parametrize(
    "crash",
    [traceback("KeyError: 'label'", "train.py:7"), "thread 'main' panicked at src/main.rs:2:5:\nboom\n"],
)
def test_an_unknown_exception_or_panic_rules_out_clean(crash):
    result = read(SANITIZED.format("") + crash)
    assert (result.verdict, result.reason) == ("inconclusive", "program-failed")


@pytest.mark.parametrize(
    "line",
    [
        "Aborted request 7.",
        "Killed 3 idle workers",
        "status: Aborted",
        "  Aborted    0",
        "| 12 | Killed  |",
        'puts("Segmentation fault (core dumped)");',
    ],
)
def test_the_name_of_a_signal_alone_is_no_death(line):
    assert read(SANITIZED.format(f"{line}\n")).verdict == "clean"


@pytest.mark.parametrize("prefix", ["", "      ", "#9 1.204 "])
def test_the_body_of_a_cmake_warning_does_not_outrank_the_error(prefix):
    missing = '  Could not find a package configuration file provided by "{}" with any\n  of these names:\n\n'
    warning = f"CMake Warning at CMakeLists.txt:4 (find_package):\n{missing.format('NCCL')}"
    error = f"CMake Error at CMakeLists.txt:5 (find_package):\n{missing.format('Torch')}"
    log = prefixed(prefix, warning + error)
    assert ["Torch" in each.hint for each in read(log).findings] == [True]


@pytest.mark.parametrize(
    ("session", "verdict"),
    [
        (f"test session starts\n{traceback('KeyError: 1', 't.py:7')}Aborted\n= 3 passed in 1s\n", "clean"),
        ("test session starts\n= 3 passed in 1s\nAborted\n", "inconclusive"),
        ("Aborted\ntest session starts\nAborted\n= 3 passed in 1s\n", "inconclusive"),
        ("test session starts\nAborted\nKilled\n= 3 passed in 1s\nAborted\n", "inconclusive"),
        ("Killed\n".join(["test session starts\nAborted\n= 3 passed in 1s\n"] * 2), "inconclusive"),
        (f"test t - should panic ... ok\ntest result: ok.\n{PANIC}".replace("'t'", "'main'"), "inconclusive"),
        (f"{PANIC}test t - should panic ... ok\ntest result: ok. 1 passed\n", "clean"),
        (f"{PANIC}test t - should panic ... ok\ntest result: FAILED.\ntest result: ok.\n", "inconclusive"),
    ],
    ids=range(8),
)
def test_tests_that_passed_may_have_crashed_on_purpose(session, verdict):
    assert read(SANITIZED.format(session)).verdict == verdict


@pytest.mark.parametrize(
    "before",
    [
        "-- Checking the compiler: CMake Warning (dev) at a.cmake:1:\n",
        "CMake Warning at a.cmake:1 (message):\n  ccache not found\n\n\n  ",
    ],
)
def test_a_line_after_a_cmake_warning_is_not_its_body(before):
    assert problems(f"{before}nvcc fatal: Unknown option '-x'\n") == ["build.unknown-option"]


def test_a_package_that_cmake_warned_of_is_named_beside_an_error_that_names_none():
    log = (
        'CMake Warning at a.cmake:1:\n  Could not find a package configuration file provided by "NCCL"\n\n\n'
        "CMake Error at a.cmake:2 (message):\n  CUDA dependencies are missing\n"
    )
    assert "configuration files of NCCL" in read(log).notes[-1]


def test_the_users_own_module_is_not_taken_for_another_release():
    failure = "ImportError: cannot import name 'LLM' from 'vllm' (/home/me/vllm.py)"
    assert "another release" not in read(traceback(failure, "cuda_test.py:1")).message


def test_the_failed_link_is_quoted_and_not_the_trial():
    assert read(TRIAL_LINK + OTHER_LINK).notes[0] == f"Log, line 6: {LINK_FAILED.strip()}"


def test_a_known_failure_in_a_destructor_still_counts():
    killed = "RuntimeError: DataLoader worker (pid 13) is killed by signal: Killed."
    assert problems(IN_DESTRUCTOR.replace("AttributeError: stop", killed)) == ["distributed.worker-killed"]


def test_a_message_that_goes_on_in_the_next_line_is_given_whole():
    log = "-- Found CUDA: /usr/local/cuda\nCMake Error at CMakeLists.txt:9 (message):\n  No backend chosen.\n"
    assert read(log).message.endswith("(message): No backend chosen.")


@pytest.mark.parametrize(
    "event",
    [
        'Warning  FailedCreatePodSandBox  4m  kubelet  no runtime for "nvidia" is configured',
        r'E0101 1 a.go:9] "Error syncing pod, skipping" err="no runtime for \"nvidia\" is configured"',
        'rpc error: code = Unknown desc = RuntimeHandler "nvidia" not supported',
    ],
)
def test_a_failed_kubernetes_event_is_neither_a_warning_nor_source_code(event):
    assert problems(f"{event}\n") == ["container.no-runtime"]


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("Check failed: e == cudaSuccess || e == cudaErrorCudartUnloading CUDA: out of memory", 2),
        ("   [[ Initialization error (error 3) ]]", 3),
        ("PhysX error: cuEventRecord failed with error 700", 700),
        ('error="cudart init failure: 35"', 35),
        ("cuda failed with error 2 out of memory.", 2),
        ("Call(ERRTYPE) [with ERRTYPE = cudaError; bool THRW = true] CUDA failure 2: out of memory", 2),
        ("RuntimeError: invalid argument at src/spmm.cu:59", 1),
    ],
)
def test_the_error_is_the_one_that_was_returned(line, code):
    assert read(f"{line}\n").findings[0].error_code == code


def test_a_card_with_only_its_last_megabytes_free_is_full():
    line = (
        "RuntimeError: CUDA out of memory. Tried to allocate 2.00 MiB (GPU 0; 10.00 GiB total capacity; "
        "9.00 GiB already allocated; 3.00 MiB free; 9.10 GiB reserved in total by PyTorch)\n"
    )
    assert problems(line) == ["memory.full"]


def test_a_problem_that_is_warned_of_and_then_raised_is_one_finding():
    words = "The NVIDIA driver on your system is too old (found version 12040)."
    log = f"a.py:1: UserWarning: {words}\n{traceback(f'RuntimeError: {words}', 'a.py:2')}"
    assert problems(log) == ["driver.too-old"]


def test_an_image_is_built_without_the_driver_but_not_without_the_toolkit():
    assert problems("#12 0.311 \tlibcuda.so.1 => not found\n#12 DONE 0.4s\n") == []
    assert problems("#12 0.311 \tlibcudart.so.12 => not found\n") == ["loader.not-found-by-ldd"]


BACKTRACE = (
    "[New LWP 51875]\n[Thread debugging using libthread_db enabled]\n"
    "0x00007f04a81d642f in __GI___wait4 (pid=51970, options=0) at wait4.c:30\n"
    "[Inferior 1 (process 51874) detached]\n"
)


@pytest.mark.parametrize("refusal", ["", "ptrace: Operation not permitted.\nNo stack.\n"])
def test_the_error_above_an_aborting_programs_own_backtrace_is_the_root_cause(refusal):
    log = f"CUDA error: an illegal memory access was encountered\n{refusal}{BACKTRACE}"
    assert problems(log) == ["cuda.illegal-address"]


def test_an_aborting_programs_own_backtrace_is_never_clean():
    result = read(f"========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n{BACKTRACE}")
    assert (result.verdict, result.reason) == ("inconclusive", "program-crashed")


def test_a_users_session_with_a_waiting_process_is_still_a_session():
    assert read(f"(cuda-gdb) attach 51874\n{BACKTRACE}").reason == "nothing-stopped"


@pytest.mark.parametrize(
    "log",
    [
        "W a.cc:16] OP_REQUIRES failed at b.cc:15 : Resource exhausted: OOM when allocating tensor on GPU_0",
        "E cupti_tracer.cc:14] Subscribe failed with error CUPTI_ERROR_INSUFFICIENT_PRIVILEGES",
        "Maximum allocatable device memory: 23.5 GiB",
        "stats: frames=1000 VK_ERROR_DEVICE_LOST=0",
        "configure: error: in `/home/me/ucx-cuda':",
        "Error: No supported device detected. Plug in the USB programmer.",
        "torch._inductor is on\nNameError: name 's1' is not defined",
    ],
)
def test_a_line_that_a_run_outlives_or_that_is_not_the_gpus_is_no_finding(log):
    assert problems(f"{log}\n") == []
