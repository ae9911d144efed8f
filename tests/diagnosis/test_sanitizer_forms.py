"""Lines that the recordings lack, put together from the sanitizer's manual and its message strings."""

import pytest

from support.transcripts import read, recording, report

AT = ("    at k()+0x10 in k.cu:3", "    by thread (0,0,0) in block (0,0,0)")
WRITE = ("Invalid __global__ write of size 4 bytes", *AT)


def called_from(*frames):
    return [
        "    Saved host backtrace up to driver entry point at error",
        *(f"    Host Frame: {f}" for f in frames),
    ]


def hit(name, code, call, *frames):
    return [
        f'Program hit {name} (error {code}) due to "x" on CUDA API call to {call}.',
        *called_from(*frames),
    ]


def logged(words, *frames):
    return [f"CUDA API Error: {words}", *called_from(*frames)]


@pytest.mark.parametrize(
    ("line", "verdict", "reason"),
    [
        (
            "Error: CUDA initialized before the Sanitizer. The Sanitizer will be disabled",
            "error",
            "tool-failed",
        ),
        ("Error: GPU debugging features are disabled. Please consult the list", "error", "no-permission"),
        ("Error: Sanitizer injection library failed to initialize.", "error", "tool-broken"),
        ("Error: CUDA Dynamic Parallelism is not supported by the selected tool", "error", "unsupported"),
        ("Warning: Detected an OptiX workload. False positives may occur.", "inconclusive", "partly-checked"),
        ("Warning: Not all records were printed (see Racecheck Severity", "inconclusive", "partly-checked"),
    ],
)
def test_the_tools_own_failure_is_not_a_finding_though_it_is_counted(line, verdict, reason):
    result = read(report(line, errors=1))
    assert (result.verdict, result.reason, result.findings) == (verdict, reason, [])


@pytest.mark.parametrize("stray", ["    at k()+0x10 in k.cu:3", "Access larger than allocation."])
@pytest.mark.parametrize("before", [[], ["LEAK SUMMARY: 0 bytes leaked in 0 allocations"]])
def test_a_line_that_belongs_to_no_record_is_never_clean(before, stray):
    assert read(report(*before, stray, errors=0)).reason == "unknown-record"


def test_traced_barriers_are_no_faults():
    traces = [
        f"{kind} called by threads starting at (0,0,0) in block (0,0,0) at k()+0x2 in k.cu:4"
        for kind in ("Cuda::barrier wait", "Cluster barrier arrive", "Syncwarp")
    ]
    assert read(report(*traces, "        Sync mask of thread 0: 0xf", errors=0)).verdict == "clean"


@pytest.mark.parametrize(
    ("lines", "category", "words"),
    [
        ([*WRITE, "    Access to 0x7000 is not writable"], "illegal-address", "0x7000 is not writable"),
        (["Malloc/Free Warning encountered : Device-side malloc failed", *AT], "api-error", "HeapSize"),
        (["Uninitialized __shared__ memory read of size 4 bytes", *AT], "uninitialized", "Shared memory"),
        (["Barrier error detected. Missing init.", *AT], "barrier", "init()"),
    ],
)
def test_a_record_gets_its_own_category_and_cause(lines, category, words):
    (finding,) = read(report(*lines)).findings
    assert finding.category == category
    assert words in f"{finding.message} {finding.hint}"


def test_the_drivers_log_explains_its_call_and_is_not_taken_for_the_tools_failure():
    site = "main in app.cu:9"
    lines = [
        *logged("Failed to find the allocation", site),
        *hit("cudaErrorInvalidValue", 1, "cudaMemcpy", site),
    ]
    result = read(report(*lines, errors=2))
    (finding,) = result.findings
    assert (result.verdict, finding.host_line) == ("findings", 9)
    assert finding.hint.startswith("The driver says: Failed to find the allocation.")


def test_a_benign_probe_covers_its_own_log_and_no_other():
    nccl = "ncclCuMemEnable [0x1] in libnccl.so.2"
    log, probe = logged("Failed to allocate", nccl), hit("CUDA_ERROR_NOT_PERMITTED", 800, "cuMemCreate", nccl)
    assert read(report(*log, *probe, errors=2), ignore_benign=True).verdict == "clean"
    for lines in ([*log, *probe, *log], [*logged("Bad size", "main in app.cu:9"), *log, *probe]):
        assert read(report(*lines, errors=3), ignore_benign=True).verdict == "findings"


@pytest.mark.parametrize(
    ("offsets", "unprinted", "words"),
    [
        ((0, 64, 96), [], "Some parts"),
        (range(0, 96, 32), ["ERROR SUMMARY: 9 errors were not printed."], "first 96 of 512"),
    ],
)
def test_a_copy_with_gaps_all_through_it_may_be_of_padded_structs(offsets, unprinted, words):
    copy = "Host API memory access error at host access to 0x1000 of size 512 bytes"
    lines = [line for at in offsets for line in (copy, f"    Uninitialized access to {0x1000 + at:#x}")]
    hint = read(report(*lines, *unprinted)).findings[0].hint
    assert words in hint and "Padding" in hint


@pytest.mark.parametrize(
    ("offsets", "start", "last_offset"),
    [
        (range(4000, 4088, 8), "0x1000", 4080),
        (range(4080, 3992, -8), "0x1000", 4080),
        (range(4024, 4096, 8), "0x2000", -8),
    ],
)
def test_accesses_between_two_allocations_belong_to_the_one_that_they_run_on_from(
    offsets, start, last_offset
):
    lines = []
    for offset in offsets:
        nearest = "0x1000" if offset < 4048 else "0x2000"
        lines += [*WRITE, f"    Access to {0x1000 + offset:#x} is out of bounds"]
        lines.append(f"    and is near the nearest allocation at {nearest} of size 4000 bytes")
    access = read(report(*lines)).findings[0].access
    assert (access.allocation_address, access.last_offset) == (start, last_offset)


def test_xml_tells_of_the_tools_own_failure():
    record = "<record><kind>Sanitizer</kind><what><text>Device not supported.</text></what></record>"
    assert read(f"<ComputeSanitizerOutput>{record}</ComputeSanitizerOutput>").reason == "unsupported"


def test_xml_names_the_same_threads_and_addresses_as_the_text():
    xml, text = (read(recording(f"sanitize/memcheck-oob.{form}")).findings[0] for form in ("xml", "txt"))
    assert (xml.threads, xml.count, xml.access.address[-3:]) == (text.threads, 24, text.access.address[-3:])


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("test session starts =========", "no-errors"),
        ("FAILURES ==========", "no-errors"),
        ("config: lr=0.1 ============", "no-errors"),
        ("A fault of a new kind[======", "unknown-record"),
        ("A fault of a new kind ====", "unknown-record"),
        ("Warning: Detected an OptiX workload. False positives may occur. =========", "partly-checked"),
    ],
)
def test_only_a_heading_is_taken_for_the_programs_line(line, reason):
    assert read(report(line, errors=0)).reason == reason


@pytest.mark.parametrize("form", ["{log}{xml}", "{xml}{log}", "{xml}{log}{xml}"])
@pytest.mark.parametrize("end", ["/>", ">\n</ComputeSanitizerOutput>"])
def test_the_programs_output_around_xml_is_read(form, end):
    xml = recording("sanitize/memcheck-clean.xml").replace("/>", end)
    result = read(form.format(xml=xml, log="RuntimeError: No CUDA GPUs are available\n"))
    assert [each.problem for each in result.findings] == ["pytorch.no-gpu"]


@pytest.mark.parametrize(
    ("kernel", "advice"), [("nvjet_sm90_tst_128x64", "framework's"), ("scale", "-lineinfo")]
)
def test_a_librarys_kernel_is_not_to_be_rebuilt(kernel, advice):
    fault = report(
        "Invalid __global__ read of size 4 bytes",
        f"    at {kernel}+0xe10",
        "    by thread (0,0,0) in block (8,0,0)",
        "    Access to 0x7f1844940000 is out of bounds",
        "",
    )
    assert advice in read(fault).next_step
