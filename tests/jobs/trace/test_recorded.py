"""Traces of real programs on a real GPU, replayed: `tests/gpu/test_trace.py` records them."""

import pytest

from gpudoctor.jobs.pages.single_file import to_html
from gpudoctor.records import to_data
from support import CORPUS, gpudoctor, gpudoctor_json
from support.slow_programs import CASES, assert_right, replayed

RECORDED = sorted(path.name.partition(".")[0] for path in (CORPUS / "recordings/trace").iterdir())


@pytest.mark.parametrize("name", RECORDED)
def test_the_first_advice(name, tmp_path):
    assert_right(CASES[name], to_data(replayed(name, tmp_path)))


def test_the_terminal_the_page_and_diff_show_a_stored_trace(tmp_path):
    result = replayed("torch-loader", tmp_path)
    shown = gpudoctor("explain", tmp_path / "job").stdout
    assert all(
        part in shown for part in ("steady state", "waiting for input", "time.sleep", "gpudoctor profile")
    )
    assert b'class="layer-input-starvation"' in to_html(result)
    (tmp_path / "other").mkdir()
    replayed("torch-workers", tmp_path / "other")
    status, diff = gpudoctor_json(
        "diff", "--fail-above", "20", tmp_path / "other/job", tmp_path / "job/trace.json"
    )
    assert (status, "waiting for input" in diff["summary"]) == (86, True)
    assert "The steady state went from" in gpudoctor("diff", tmp_path / "job", tmp_path / "other/job").stdout
    status, refusal = gpudoctor_json("diff", tmp_path / "job", CORPUS / "profile/copies-raw-csv.txt")
    assert (status, "cannot be compared" in refusal["message"]) == (2, True)
