"""A tool's clean report does not make a log clean that also shows a failure."""

import pytest

from gpudoctor.diagnosis import catalog
from support.logs import interleaved, prefixed, traceback
from support.transcripts import SANITIZED, read, recording, report

NO_ROOM = "CUDA out of memory"
PASSING_TESTS = "test session starts\n{}= 3 passed in 1s\n"
HEADER = "Traceback (most recent call last):\n"
WARNED_OF = f"WARNING:root:no cache\n{traceback('KeyError: 1', 'a.py:7')}"


def verdict_beside_a_clean_report(output):
    return read(SANITIZED.format(output)).verdict


def test_no_known_failure_is_clean_beside_a_clean_report():
    faults = [each for each in catalog.log_problems() if each.effect == "fault" and each.example]
    clean = [each.id for each in faults if verdict_beside_a_clean_report(f"{each.example}\n") == "clean"]
    assert faults and clean == []


@pytest.mark.parametrize("name", ["sanitize/racecheck-clean.txt", "profile/copies-stdout.txt"])
def test_a_launch_that_failed_is_not_clean_under_a_tool_that_reports_no_api_errors(name):
    assert read(recording(name)).verdict == "clean"
    result = read(f"CUDA error: invalid argument\n{recording(name)}")
    assert (result.verdict, result.reason) == ("inconclusive", "program-failed")
    assert "cudaErrorInvalidValue" in result.message
    assert result.notes[0] == "Log, line 1: CUDA error: invalid argument"


@pytest.mark.parametrize(
    ("printed", "verdict"),
    [("cudaErrorPeerAccessAlreadyEnabled", "clean"), ("cudaErrorInvalidValue", "inconclusive")],
)
def test_only_the_error_of_a_benign_probe_may_be_printed(printed, verdict):
    probe = report(
        'Program hit cudaErrorPeerAccessAlreadyEnabled (error 704) due to "peer access is already enabled" '
        "on CUDA API call to cudaDeviceEnablePeerAccess.",
        "",
    )
    assert read(f"CUDA error: {printed}\n{probe}", ignore_benign=True).verdict == verdict


@pytest.mark.parametrize(
    "line",
    [
        "make: *** [Makefile:3: all] Error 3",
        "gmake[2]: *** [all] Aborted",
        "ninja: build stopped: subcommand failed.",
        "=== 1 failed, 3 passed in 2.01s ===",
        "3 passed, 2 errors in 0.31s",
        "FAILED (failures=1)",
        "[  FAILED  ] Gemm.Small (3 ms)",
        "50% tests passed, 1 tests failed out of 2",
        "test result: FAILED. 1 passed; 1 failed; 0 ignored",
        "srun: error: node1: task 0: Exited with exit code 1",
        "slurmstepd: error: *** JOB 12 ON node1 CANCELLED AT 2026-01-05T10:00:00 DUE TO TIME LIMIT ***",
        "##[error]Process completed with exit code 1.",
        "app: app.cu:10: int main(int, char**): Assertion `c==7' failed.",
        "free(): double free detected in tcache 2",
        "*** stack smashing detected ***: terminated",
        "==12==ERROR: AddressSanitizer: heap-buffer-overflow on address 0x60",
        "a.cu:3: void f(T) [with T = int]: Assertion `x > 0' failed.",
        "realloc(): invalid pointer",
        "SUMMARY: ThreadSanitizer: data race a.c:4 in work",
        "1 failed, 2 passed, 1 subtests passed in 0.13s",
        "2026-01-05T10:00:00.1Z 1 failed in 0.13s",
        "FAILED tests/test_a.py::test_sum - assert 1 == 2",
        "error: could not compile `app` due to 1 previous error",
        "srun: error: node1: task 0: Out Of Memory",
        "MPI_ABORT was invoked on rank 0 in communicator MPI_COMM_WORLD",
        '{"level": "ERROR", "exc": "Traceback (most recent call last):\\nKeyError: 1"}',
        "trainer-1  | Killed",
        "50%|#####     | Killed",
        f"ERROR: {NO_ROOM}, skipping the evaluation",
        HEADER.strip(),
    ],
)
def test_a_failure_without_a_finding_rules_out_clean_and_is_quoted(line):
    result = read(f"{SANITIZED.format('')}{line}\n")
    assert (result.verdict, result.reason, result.findings) == ("inconclusive", "program-failed", [])
    assert result.notes[0] == f"Log, line 3: {line}"


@pytest.mark.parametrize(
    "output",
    [
        "make: [Makefile:3: clean] Error 1 (ignored)\n",
        "100% tests passed, 0 tests failed out of 2\n",
        "3 passed, 1 xfailed in 0.31s\n",
        "0 errors in 0.5s\n",
        "Process completed with exit code 0.\n",
        "| job 12 | Aborted\n",
        "corrected 3 errors in 0.5s\n",
        "malloc(): allocated 1024 bytes\n",
        "Look for Traceback (most recent call last) in the log.\n",
        WARNED_OF.replace("KeyError", "socket.gaierror"),
        f'assert "{HEADER.strip()}" in output\n',
        f"{NO_ROOM}, retrying with batch size 16\n",
        f"WARNING: ERROR state: {NO_ROOM}\n",
        WARNED_OF * 300,
        interleaved(*(prefixed(f"[rank{n}]:W0101 10:00:00.1 7 a.py:1] ", WARNED_OF) for n in range(4))),
        PASSING_TESTS.format(f"{HEADER}make: *** [all] Error 2\nERROR: {NO_ROOM}, retrying\n"),
    ],
    ids=range(16),
)
def test_what_went_well_stays_clean(output):
    assert verdict_beside_a_clean_report(output) == "clean"


@pytest.mark.parametrize(
    "output",
    [
        f'{HEADER}  File "a.py", line 7, in <module>\n    f()\n',
        traceback("socket.timeout: timed out", "a.py:7"),
        traceback("KeyError: 2", "b.py:3") + WARNED_OF,
        HEADER * 300 + WARNED_OF * 300,
        f"WARNING: {NO_ROOM}\nERROR: {NO_ROOM}, retrying\n",
        f"ERROR: {NO_ROOM}, retrying\n{PASSING_TESTS.format('')}",
        f"make: *** [all] Error 2\n{PASSING_TESTS.format('')}",
        f"{PASSING_TESTS.format('')}make: *** [all] Error 2\n3 passed in 1s\n",
        PASSING_TESTS.format("test session starts\n= 1 failed in 1s\n"),
        HEADER + prefixed("W0101 10:00:00.1 7 a.py:1] ", WARNED_OF.partition(HEADER)[2]),
    ],
    ids=range(10),
)
def test_what_went_well_does_not_hide_what_did_not(output):
    assert verdict_beside_a_clean_report(output) == "inconclusive"


def test_the_traceback_that_is_quoted_is_the_one_that_was_not_handled():
    assert read(SANITIZED.format(WARNED_OF + HEADER)).notes[0] == f"Log, line 7: {HEADER.strip()}"
