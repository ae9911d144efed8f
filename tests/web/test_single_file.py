"""`--html`, and the figures behind its pictures."""

import gzip
import html
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpudoctor.diagnosis.evidence import Access, Finding, Launch, ThreadRange, Threads
from gpudoctor.diagnosis.threads import describe_threads
from gpudoctor.jobs.pages import fault_maps, profile_charts
from gpudoctor.jobs.pages.excerpts import excerpt
from gpudoctor.jobs.pages.single_file import to_html
from gpudoctor.jobs.result import Result, Step
from gpudoctor.jobs.transcripts import read_file
from support import CORPUS, gpudoctor

OVERRUN = CORPUS / "sanitize/memcheck-oob.txt"


def result_with(**fields):
    return Result(kind="sanitize", verdict="findings", reason="fault-found", message="A fault.", **fields)


def filled(grid):
    """The cells that are drawn as reported, as pairs of row label and column."""
    return {(row.label, first + n) for row in grid.rows for first, length in row.hits for n in range(length)}


@pytest.mark.slow
def test_every_recording_makes_a_page_with_its_verdict_and_limits():
    paths = [path for path in (*CORPUS.glob("*/*.txt"), *CORPUS.glob("*/*.log")) if path.stat().st_size > 1]
    assert len(paths) > 100
    for path in paths:
        result = read_file(path)
        text = html.unescape(to_html(result, str(path)).decode())
        assert f'class="verdict is-{result.verdict}"' in text, path
        assert all(part in text for part in (result.message, *result.not_checked)), path


def test_a_local_job_is_written_without_the_server_extra(tmp_path):
    hide = "import sys; sys.modules.update(dict.fromkeys(['fastapi', 'starlette', 'sqlalchemy', 'uvicorn']))"
    command = [sys.executable, "-c", f"{hide}; from gpudoctor.cli.main import main; sys.exit(main())"]
    job = ["run", "--gpus", "0", "--html", tmp_path / "job.html", "--", "seq", "1", "300000"]
    assert subprocess.run([*command, *job], capture_output=True, timeout=60).returncode == 0
    text = (tmp_path / "job.html").read_text()
    assert all(
        part in text for part in ("verdict is-clean", "seq 1 300000", "\n1\n2\n", "\n300000\n", "left out")
    )
    assert len(text) < 200_000 and "<script" not in text


@settings(deadline=None)
@given(st.sampled_from([b"\n", b"x", b"some words\n", b"y" * 999 + b"\n"]), st.integers(0, 300_000))
def test_an_excerpt_is_short_keeps_both_ends_and_counts_what_it_leaves_out(unit, size):
    content = b"<" + (unit * (size // len(unit))) + b">"
    shown = excerpt(len(content), lambda offset, length: content[offset : offset + length])
    text = shown.head + shown.tail
    assert text.encode() == content[: len(shown.head)] + content[len(shown.head) + shown.gap_bytes :]
    assert (text[0], text[-1]) == ("<", ">") and (shown.gap_bytes or not shown.tail)
    assert len(text) <= 128 << 10 and text.count("\n") <= 8000


def test_a_compressed_transcript_is_quoted_and_a_piped_one_is_not(tmp_path):
    packed, page = tmp_path / "log.gz", tmp_path / "job.html"
    packed.write_bytes(gzip.compress(OVERRUN.read_bytes()))
    for source, is_quoted in ((packed, True), ("/dev/stdin", False)):
        assert gpudoctor("explain", source, "--html", page, input=OVERRUN.read_text()).returncode == 86
        assert ("ERROR SUMMARY" in page.read_text()) == is_quoted


def test_a_failure_replaces_an_earlier_page(tmp_path):
    page = tmp_path / "job.html"
    page.write_text("<!doctype html>clean")
    assert gpudoctor("explain", tmp_path / "missing.log", "--html", page).returncode == 1
    assert "verdict is-error" in page.read_text()


def test_only_a_jobs_own_logs_are_quoted(tmp_path):
    (directory := tmp_path / "job").mkdir()
    (directory / "memcheck.log").write_text("the tool's words")
    (tmp_path / "other").write_text("not for the page")
    (directory / "link").symlink_to(tmp_path / "other")
    steps = [
        Step("s", [], log=name) for name in ("memcheck.log", "../other", str(tmp_path / "other"), "link")
    ]
    text = html.unescape(to_html(result_with(steps=steps), str(directory)).decode())
    assert "the tool's words" in text and "not for the page" not in text


@given(st.sets(st.integers(0, 1023), min_size=1, max_size=200))
def test_the_picture_fills_exactly_the_threads_reported(threads):
    [pattern] = fault_maps.thread_patterns(describe_threads(("3,0,0", f"{x},0,0") for x in threads))
    assert {label + column for label, column in filled(pattern.threads)} == threads
    assert filled(pattern.blocks) == {(0, 3)}


def test_blocks_with_different_threads_get_a_picture_each():
    seen = [("0,0,0", "1,2,0"), ("1,1,0", "3,1,0"), ("2,1,0", "3,1,0")]
    patterns = fault_maps.thread_patterns(describe_threads(seen))
    assert [(filled(each.blocks), filled(each.threads)) for each in patterns] == [
        ({(0, 0)}, {(2, 1)}),
        ({(1, 1), (1, 2)}, {(1, 3)}),
    ]


def test_an_overrun_is_drawn_after_its_allocation_and_a_far_one_not_at_all():
    near = fault_maps.memory_map(Access(size_bytes=4, allocation_bytes=80, first_offset=80, last_offset=96))
    assert (near.allocation, near.accessed) == (fault_maps.Span(0, 80), fault_maps.Span(80, 20))
    assert fault_maps.memory_map(Access(allocation_bytes=80, first_offset=9000, last_offset=9000)) is None


def test_a_kernel_at_the_peak_bandwidth_lies_on_the_memory_roof():
    peaks = {"peak_flops_per_s": 6e13, "peak_bytes_per_s": 4e12}
    launch = Launch("axpy", 9, flops_per_s=1e12, arithmetic_intensity=0.25, **peaks)
    chart = profile_charts.roofline(profile_charts.kernels([launch]))
    [roof], (x, y) = chart.roofs, chart.foot(chart.roofs[0])
    slope = (chart.y.at(6e13) - y) / (chart.x.at(roof.ridge) - x)
    assert roof.ridge == 15
    assert chart.y.at(1e12) == pytest.approx(y + slope * (chart.x.at(0.25) - x))
    assert profile_charts.roofline(profile_charts.kernels([Launch("basic", 9)])) is None


whole = st.integers(-(2**63), 2**63)
real = st.none() | st.floats(allow_nan=False, allow_infinity=False)
points = st.lists(whole, max_size=4) | st.lists(st.integers(0, 2**31), min_size=3, max_size=3)
figures = ("compute_percent", "memory_percent", "flops_per_s", "arithmetic_intensity")


@settings(deadline=None, max_examples=25)
@given(
    st.lists(st.builds(ThreadRange, points, points, points, points), max_size=6),
    st.builds(
        Access, **dict.fromkeys(("size_bytes", "allocation_bytes", "first_offset", "last_offset"), whole)
    ),
    st.builds(
        Launch, st.text(), whole, **dict.fromkeys((*figures, "peak_flops_per_s", "peak_bytes_per_s"), real)
    ),
)
def test_any_figures_make_a_page_of_bounded_size(ranges, access, launch):
    finding = Finding("race", "m", threads=Threads(1, "s", ranges), access=access)
    assert len(to_html(result_with(findings=[finding], launches=[launch]))) < 100_000
