"""The race checks' runs on a GPU, replayed: see `support.recording`."""

import base64
import dataclasses
import re

import pytest

from gpudoctor.jobs.formats.text import plain_report
from gpudoctor.jobs.pages.single_file import to_html
from support import CORPUS
from support.real_programs import assert_right
from support.recording import replay_case, run_named
from support.silent_faults import CASES, copy_sources


@pytest.fixture
def job(tmp_path):
    def run(name, *options, change=lambda recording: None):
        copy_sources(workdir := tmp_path / "work")
        return replay_case(CASES[name], f"silent/{name}", workdir, options, change)

    return run


@pytest.mark.parametrize("name", CASES)
def test_each_program_gets_its_right_answer(job, name):
    result = job(name)
    assert_right(CASES[name], dataclasses.asdict(result))
    assert sum(not each.benign for each in result.findings) == (CASES[name].verdict == "findings")


def with_log(step, edit):
    def change(recording):
        files = run_named(recording, step)["files"]
        for name in [each for each in files if each.endswith(".found")]:
            files[name] = base64.b64encode(edit(base64.b64decode(files[name]).decode()).encode()).decode()

    return change


@pytest.mark.parametrize(
    ("edit", "verdict", "words"),
    [
        (lambda log: log + "gap memory 1\n", "clean", "checked only in part"),
        (lambda log: log + "gap sampled 1\n", "clean", "checked only in part"),
        (lambda log: log.replace("checked 1\n", ""), "inconclusive", "could not check sum"),
        (lambda log: log.replace("subscribed\n", ""), "inconclusive", "could not watch"),
        (lambda log: "", "inconclusive", "could not watch"),
    ],
)
def test_what_the_check_missed_is_in_the_headline(job, edit, verdict, words):
    result = job("sum-fixed", change=with_log("globalrace", edit))
    assert (result.verdict, words in result.message) == (verdict, True), result.message


@pytest.mark.parametrize("ending", [[-11, None, False], [1, None, False], [None, "timeout", True]])
@pytest.mark.parametrize(("name", "verdict"), [("sum-fixed", "inconclusive"), ("sum", "findings")])
def test_a_run_that_fails_is_not_clean_and_keeps_its_finding(job, ending, name, verdict):
    assert (
        job(name, change=lambda recording: run_named(recording, "globalrace").update(exit=ending)).verdict
        == verdict
    )


def test_without_the_instructions_nothing_is_accused(job):
    result = job("smooth", change=lambda recording: recording["helpers"].clear())
    assert (result.verdict, result.findings, "nvdisasm failed" in result.message) == (
        "inconclusive",
        [],
        True,
    )


def test_a_read_of_unwritten_memory_stands_unless_both_fills_store_the_same(job):
    result = job("discarded", change=with_log("shared-poison", lambda log: log + "stored 1 5\n"))
    assert (result.verdict, result.findings[0].problem) == ("findings", "race.shared-unwritten")


def test_benign_reports_can_be_counted(job):
    assert job("flag", "--count-library-reports").verdict == "findings"


@pytest.mark.parametrize(
    ("outputs", "verdict"),
    [
        (
            {"streams": "2.0", "overlapped": "1.0", "serialized-again": "2.0", "overlapped-again": "1.5"},
            "findings",
        ),
        ({"streams": "2.0", "overlapped": "2.001"}, "clean"),
        (
            {
                "streams": "ok",
                "overlapped": "mismatch at 7",
                "serialized-again": "ok",
                "overlapped-again": "mismatch at 9",
            },
            "findings",
        ),
        ({"streams": "done yet: True", "overlapped": "done yet: False"}, "clean"),
        ({"streams": "2.0", "overlapped": "1.0", "serialized-again": "3.0"}, "clean"),
        (
            {"streams": "2.0", "overlapped": "1.0", "serialized-again": "2.0", "overlapped-again": "2.0"},
            "clean",
        ),
    ],
)
def test_only_a_large_change_that_repeats_shows_a_stream_race(job, outputs, verdict):
    def change(recording):
        for name, value in outputs.items():
            run_named(recording, name)["output"] = [[0, f"mean {value}\n"]]

    result = job("overlap", change=change)
    assert (result.verdict, "overlap.py:18" in " ".join([result.message, *result.not_checked])) == (
        verdict,
        True,
    )


@pytest.mark.parametrize(("later", "varies"), [("sum 7 in 90 ms", False), ("sum 8 in 90 ms", True)])
def test_output_that_varies_is_a_note_and_no_finding(job, later, varies):
    def change(recording):
        for run in recording["runs"]:
            run["output"] = [[0, "sum 7 in 1 ms" if run["name"] != "synccheck" else later]]

    result = job("sum-fixed", change=change)
    assert (result.verdict, any("varies from run to run" in each for each in result.notes)) == (
        "clean",
        varies,
    )


def test_triage_needs_no_run_for_copies_that_all_succeeded(job):
    assert [step.name for step in job("sum-fixed").steps] == [
        *("run", "launch-list", "memcheck", "racecheck", "initcheck", "synccheck", "globalrace"),
    ]


def test_a_race_is_told_with_its_place_and_drawn(job):
    result = job("smooth")
    told, page = plain_report(result, 1), to_html(result).decode()
    assert "races with: read at races.cu:22" in told
    assert f"offset {result.findings[0].access.first_offset:,} in an allocation of 4,096 bytes" in told
    assert all(
        words in page for words in ("Races with the read at", "one warp to a row", "An allocation of 4,096")
    )


def test_a_harmless_instantiation_does_not_excuse_another(job):
    def twice(digest):
        def edit(log):
            second = re.sub(r"(?m)^(kernel|report|function|checked|stored) 1\b", r"\1 2", log)
            return log + re.sub(r"stored 2 \d+", f"stored 2 {digest}", second).replace(
                "9discardedPKiPii", "9discardedPKiPij"
            )

        return edit

    def change(recording):
        for digest, name in enumerate(("globalrace", "shared-zeros", "shared-poison")):
            with_log(name, twice(digest))(recording)
        for answer in recording["helpers"].values():
            answer[1] += answer[1].replace("9discardedPKiPii", "9discardedPKiPij")

    assert job("discarded", change=change).verdict == "findings"


def test_an_unwritten_value_that_is_only_printed_is_a_finding(job):
    def change(recording):
        run_named(recording, "shared-zeros")["output"] = [[0, "max 0\n"]]
        run_named(recording, "shared-poison")["output"] = [[0, "max nan\n"]]

    assert job("discarded", change=change).verdict == "findings"


def test_a_module_that_was_cut_short_is_no_traceback(job):
    def change(recording):
        files = run_named(recording, "globalrace")["files"]
        files |= {
            name: content[: len(content) // 8 * 4] for name, content in files.items() if "cubin" in name
        }

    assert job("sum", change=change).verdict == "inconclusive"


def test_an_experiment_that_does_not_end_settles_nothing(job):
    result = job(
        "overlap",
        change=lambda recording: run_named(recording, "overlapped").update(exit=[None, "timeout", True]),
    )
    assert "checked only in part" in result.message


@pytest.mark.parametrize("option", ["--leak-check", "--tool-arg=--kernel-name=kns=smooth"])
def test_the_sanitizers_options_are_refused(job, option):
    assert job("smooth", option).reason == "bad-usage"


def test_a_race_is_looked_for_after_an_overrun_that_only_reads(tmp_path):
    def categories(direction):
        def change(recording):
            log = (CORPUS / "sanitize/memcheck-oob.txt").read_text().replace("write of", f"{direction} of")
            run_named(recording, "memcheck").update(log=log, exit=[86, None, False])

        copy_sources(workdir := tmp_path / direction / "work")
        return [
            each.category for each in replay_case(CASES["sum"], "silent/sum", workdir, (), change).findings
        ]

    assert (categories("read"), categories("write")) == (["out-of-bounds", "race"], ["out-of-bounds"])
