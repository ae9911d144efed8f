"""A mention is not a failure, and a failure is not taken for a mention."""

import pytest

from support.logs import prefixed, traceback
from support.transcripts import read

SESSION = "===== test session starts =====\n{}\n===== {} in 0.31s =====\n"


@pytest.mark.parametrize(
    "log",
    [
        "tests/test_errors.py::test_maps[cudaErrorInvalidValue] PASSED  [ 50%]",
        "tests/test_errors.py::test_maps[cudaErrorIllegalAddress] ",
        "0.31s call     tests/test_errors.py::test_maps[CUDA out of memory]",
        "[       OK ] Errors.Maps/cudaErrorInvalidValue (0 ms)",
        "test errors::maps_CUDA_ERROR_NO_DEVICE ... ok",
        "    if (status == cudaErrorMemoryAllocation) {",
        "    case CUDA_ERROR_ILLEGAL_ADDRESS:",
        "   41 |     report(cudaErrorInvalidValue, 3);",
        '+        if "CUDA out of memory" in str(error):',
        '    printf("CUDA error: an illegal memory access was encountered\\n");',
        '    with pytest.raises(RuntimeError, match="CUDA error: device-side assert triggered"):',
        "If you see CUDA error: no kernel image is available for execution on the device, rebuild.",
        "Note that a large batch may cause CUDA out of memory.",
        "WARNING 05-02 14:20:37 runner.py:5] CUDA out of memory at batch size 64",
        "CUDA out of memory, retrying with batch size 16",
        "a.py:3: UserWarning: skipped cuDNN plan: CUDNN_STATUS_NOT_SUPPORTED",
        "W tensorflow/dso_loader.cc:64] dlerror: libcudart.so.11.0: cannot open shared object file",
        "host:12:12 [0] NCCL INFO NET/Plugin : libnccl-net.so: cannot open shared object file",
        "CUDA error: no error",
        "cublasSgemm failed as expected: CUBLAS_STATUS_INVALID_VALUE",
        "GPU not found, falling back to the CPU: libcudart.so.12: cannot open shared object file",
        "CUDA out of memory, retrying 3 times before giving up",
        "CUDA out of memory, aborting this batch and retrying",
        "succeeded after retrying: CUDA out of memory",
        "SKIPPED [1] test_a.py:3: ERROR: CUDA out of memory",
        "status = CUBLAS_STATUS_EXECUTION_FAILED",
        "tests/test_errors.py::test_maps[ERROR-cudaErrorInvalidValue] PASSED",
        prefixed(
            "W0312 09:41:09.1 5100 convert_frame.py:1] ",
            traceback("RuntimeError: CUDA out of memory.", "a.py:1"),
        ),
        traceback("KeyError: 3", "a.py:1").replace("    f()", "    check(cudaErrorInvalidValue, x)"),
        SESSION.format("test_a.py CUDA error: invalid argument\n.", "3 passed, 1 skipped"),
    ],
)
def test_a_mention_is_no_finding(log):
    result = read(f"{log}\n")
    assert (result.verdict, result.findings) == ("inconclusive", [])


@pytest.mark.parametrize(
    ("log", "problem"),
    [
        (
            'CUDA error at main.cu:40 code=700(cudaErrorIllegalAddress) "cudaDeviceSynchronize()"',
            "cuda.illegal-address",
        ),
        ("GPUassert: invalid argument kernel.cu 12", "cuda.invalid-value"),
        (
            "WARNING: going on after CUDA error: an illegal memory access was encountered",
            "cuda.illegal-address",
        ),
        ("INFO worker stderr: RuntimeError: CUDA out of memory.", "memory.pytorch"),
        ("host:1:2 [0] alloc.h:178 NCCL WARN Cuda failure 'out of memory'", "cuda.memory-allocation"),
        ("#8 12.31 nvcc fatal   : Unsupported gpu architecture 'compute_35'", "build.architecture-dropped"),
        ("FAILED tests/test_a.py::test_big - RuntimeError: CUDA out of memory.", "memory.pytorch"),
        (" 40%|████      | 4/10 [00:01<00:02]RuntimeError: CUDA out of memory.", "memory.pytorch"),
        (
            SESSION.format("E   RuntimeError: CUDA error: invalid argument", "1 failed, 2 passed"),
            "cuda.invalid-value",
        ),
    ],
)
def test_a_failure_is_one(log, problem):
    assert read(f"{log}\n").findings[0].problem == problem


@pytest.mark.parametrize(
    "line",
    [
        "ERROR: training skipped: {}",
        "FATAL: {}, so the GPU will not be used",
        "{}, not retrying",
        "{}, gave up after retrying 3 times",
        "{}, and cannot fall back",
        "{}; this can't be ignored",
        "{} and could not be recovered",
        "{}: retrying also failed",
        "{}; falling back to CPU failed",
        "{} cannot be safely ignored",
        "level=error training skipped: {}",
        "cublasSgemm did not work as expected: {}",
        "cublasSgemm failed, status = {}",
        "test_gemm PASSED test_conv FAILED {}",
        "ERROR: NOT PASSED: {}",
    ],
)
def test_words_that_would_excuse_a_failure_do_not_where_the_line_denies_them(line):
    result = read(line.format("CUBLAS_STATUS_EXECUTION_FAILED") + "\n")
    assert [each.problem for each in result.findings] == ["libraries.cublas-failed"]


def test_pytests_own_traceback_gives_the_innermost_line():
    log = "tests/test_ops.py:12: \n_ _ _\n>   y = f(x)\n"
    log += "E   RuntimeError: CUDA out of memory.\n\nops.py:7: RuntimeError\n"
    assert read(log).findings[0].place() == ("ops.py", 7)
