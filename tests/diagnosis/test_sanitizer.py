import pytest

from gpudoctor.diagnosis.evidence import Echo, ThreadRange
from gpudoctor.diagnosis.kernel_names import kernel_name
from support import EXAMPLES
from support.transcripts import read, recording, report

WRITE = "Invalid __global__ write of size 4 bytes"
CLEAN = recording("sanitize/memcheck-clean.txt")


def test_an_overrun_is_one_finding_with_its_threads_distance_source_and_echoes():
    (finding,) = read(recording("sanitize/memcheck-oob-G.txt"), source_roots=[EXAMPLES]).findings
    assert finding.hint == "Threads 1000–1023 write past 1,000 floats: is the index guarded?"
    assert finding.threads.ranges == [ThreadRange([3, 0, 0], [3, 0, 0], [232, 0, 0], [255, 0, 0])]
    assert (finding.access.distance_bytes, finding.access.allocation_bytes) == (1, 4000)
    assert (finding.source, finding.host_line) == ("c[i] = a[i % N] + 1.0f;", 100)
    assert finding.echoes[1] == Echo("cudaErrorLaunchFailure", "cudaFree", 3)


@pytest.mark.parametrize(
    ("name", "words", "host_line"),
    [
        ("live/underlaunch.log", "1,024–3,999 of 4,000 were never written, only the first 26%", 96),
        ("live/badlaunch-all.log", "1,024 threads", 110),
        ("live/brkpt.log", "brkpt", 38),
        ("live/triton.log", "does this tl.store have a mask?", 17),
        ("sanitize/memcheck-wrongarch.txt", "another GPU", None),
        ("sanitize/memcheck-wild.txt", "null", None),
        ("sanitize/racecheck-warprace.txt", "__syncwarp", None),
        ("sanitize/memcheck-torch-index.txt", "out of range", 5),
        ("other-versions/sanitizer-cuda11-oob.txt", "guarded", 112),
    ],
)
def test_the_hint_and_the_host_line_follow_from_the_evidence(name, words, host_line):
    (finding,) = read(recording(name)).findings
    assert words in finding.hint
    assert finding.host_line == host_line


@pytest.mark.parametrize(
    ("frame", "place"),
    [
        ("0x70 in /a b/k.cu:12:void ns::k<(int)4>(int*)", ("ns::k", "/a b/k.cu", 12)),
        ("k():0x70 in C:\\My Code\\k.cu:6", ("k", "C:\\My Code\\k.cu", 6)),
        ("void <unnamed>::k<f()::[lambda(int) (instance 1)]>(T1)+0x7 in k.cu:3", ("<unnamed>::k", "k.cu", 3)),
        ("[clone k(int *)] helper()+0x70", ("k", None, None)),
    ],
)
def test_frames_of_every_release_are_read(frame, place):
    (finding,) = read(report(WRITE, f"    at {frame}")).findings
    assert (finding.kernel, finding.file, finding.line) == place


def test_mangled_names_are_demangled():
    assert kernel_name("_ZN3sim4blurIfEEvPT_") == "sim::blur"
    assert kernel_name("$fill$_RNvNtCscA8DnHRMiI6_6kernel6slices5store") == "kernel::slices::store"
    assert kernel_name("_ZN4core9panicking5panic17h0123456789abcdefE") == "core::panicking::panic"
    assert kernel_name("_Zbad") == "_Zbad"


def test_a_rust_panic_is_named_behind_its_trap():
    frames = [
        "    at core::panicking::panic_fmt+0x1 in panicking.rs:7",
        "    Device Frame: k+0x3 in main.rs:9",
    ]
    (finding,) = read(report("Trace/breakpoint trap", *frames)).findings
    assert (finding.category, finding.line, "panicked" in finding.hint) == ("trap", 9, True)


@pytest.mark.parametrize(
    ("transcript", "verdict", "reason"),
    [
        (report("Something new happened", errors=0), "inconclusive", "unknown-record"),
        (report("Something new happened"), "findings", "fault-found"),
        (report("Internal Sanitizer Error: no memory"), "inconclusive", "partly-checked"),
        (report("Error: Failed to initialize WDDM debugger interface", errors=2), "error", "no-permission"),
        (report("ERROR SUMMARY: 0 errors", errors=0), "inconclusive", "cut-short"),
        (report("3 errors were skipped (error buffer overflow).", errors=0), "inconclusive", "cut-short"),
        ("========= ERROR SUMMARY: 0 errors\n", "inconclusive", "cut-short"),
        ("========= CUDA-MEMCHECK\n========= No CUDA-MEMCHECK results found\n", "inconclusive", "cut-short"),
        (CLEAN + "========= COMPUTE-SANITIZER\n", "inconclusive", "cut-short"),
        (CLEAN + recording("sanitize/memcheck-exit3.txt") + CLEAN, "inconclusive", "program-failed"),
        (CLEAN + recording("debug/crash-wild.txt"), "findings", "fault-found"),
        (CLEAN.replace("cudaSuccess", "cudaErrorIllegalAddress"), "inconclusive", "program-failed"),
        (
            report("Target application returned an error", errors=0).replace("\n", "\n[==", 1),
            "inconclusive",
            "program-failed",
        ),
        (CLEAN * 2, "clean", "no-errors"),
    ],
)
def test_clean_needs_every_run_to_be_whole_and_understood(transcript, verdict, reason):
    result = read(transcript)
    assert (result.verdict, result.reason) == (verdict, reason)


def test_the_program_cannot_speak_for_the_tool():
    assert read("========= COMPUTE-SANITIZER\n", "sanitize", CLEAN.encode()).verdict == "inconclusive"


def test_interleaved_ranks_are_told_apart():
    ranks = [recording(f"sanitize/memcheck-{name}.txt").splitlines() for name in ("oob", "shared")]
    lines = [f"[1,{r}]<stdout>:{own[n]}\n" for n in range(400) for r, own in enumerate(ranks) if n < len(own)]
    result = read("".join(lines))
    assert [(each.line, each.count) for each in result.findings] == [(17, 24), (22, 32)]
    assert result.total_errors == 28 + 36


def test_benign_probes_stay_visible_and_hide_nothing():
    probes = recording("other-versions/sanitizer-nccl-probe.txt")
    ignored = read(probes, ignore_benign=True)
    assert (ignored.verdict, ignored.findings[0].benign, ignored.findings[0].host_line) == ("clean", True, 38)
    assert read(probes.replace("2 errors", "3 errors"), ignore_benign=True).verdict == "findings"
    assert read(probes.replace("nccl", "mine"), ignore_benign=True).verdict == "findings"


def test_a_transcript_cannot_have_other_files_quoted(tmp_path):
    (tmp_path / "secret").write_text("key\n")
    (tmp_path / "link.cu").symlink_to(tmp_path / "secret")
    for name in ("secret", "link.cu"):
        result = read(report(WRITE, f"    at k()+0x1 in {tmp_path / name}:1"), source_roots=[tmp_path])
        assert result.findings[0].source is None


def test_a_fault_in_a_frameworks_kernel_points_at_the_callers_line():
    assert "torch_index.py:5" in read(recording("sanitize/memcheck-torch-index.txt")).next_step
    assert "--break" not in read(recording("live/triton.log")).next_step
