import json

import pytest

from gpudoctor.diagnosis.evidence import Launch, ProfileCoverage
from gpudoctor.jobs.kinds.profile.diff import diff_profiles
from gpudoctor.jobs.pages.single_file import to_html
from gpudoctor.jobs.result import Result
from support import CORPUS, gpudoctor, gpudoctor_json
from support.logs import ncu_text

RAW = CORPUS / "profile" / "copies-raw-csv.txt"


def profile(verdict="clean", **kernels):
    launches = [Launch(name, time) for name, times in kernels.items() for time in times]
    return Result(kind="profile", verdict=verdict, reason="", message="", launches=launches)


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        (profile(a=[104, 104], b=[10]), "clean"),
        (profile(a=[106, 106], b=[10]), "findings"),
        (profile(a=[100, 100, 100], b=[10]), "findings"),
        (profile(a=[100, 100]), "inconclusive"),
        (profile(a=[100, 100], b=[10], c=[9000]), "inconclusive"),
        (profile("inconclusive", a=[100, 100], b=[10]), "inconclusive"),
        (profile(), "inconclusive"),
    ],
)
def test_a_limit_passes_only_what_was_compared_and_is_within_it(after, verdict):
    assert diff_profiles(profile(a=[100, 100], b=[10]), after, 5).verdict == verdict


def test_the_command_fails_on_a_slow_down(tmp_path):
    result = json.loads(gpudoctor("explain", "--json", RAW).stdout)
    result["launches"][2]["duration_ns"] *= 2
    (tmp_path / "result.json").write_text(json.dumps(result))
    status, diff = gpudoctor_json("diff", "--fail-above", "10", RAW, tmp_path)
    assert (status, diff["kernels"][0]["kernel"], diff["kernels"][0]["change_percent"]) == (
        86,
        "copy_strided",
        100,
    )
    shown = gpudoctor("diff", RAW, tmp_path / "result.json")
    assert (shown.returncode, "+100.0%" in shown.stdout) == (0, True)


def test_only_profiles_are_compared_with_profiles():
    status, failure = gpudoctor_json("diff", RAW, CORPUS / "sanitize" / "memcheck-oob.txt")
    assert (status, "memcheck-oob.txt" in failure["message"]) == (1, True)


def test_instantiations_stay_apart_and_the_released_field_stays(tmp_path):
    def launches(slow):
        return [("void blur<4>(float *)", 100)] * 3 + [("void blur<8>(float *)", slow)]

    before, after = ncu_text(tmp_path / "a", launches(200)), ncu_text(tmp_path / "b", launches(400))
    result = gpudoctor_json("explain", after)[1]
    assert (result["launches"][3]["kernel"], result["launches"][3]["name"]) == ("blur", "blur<8>")
    assert "Most time goes to blur<8> (57%)" in result["message"]
    assert "Most time goes to blur<4> (60%)" in gpudoctor("explain", before).stdout
    status, diff = gpudoctor_json("diff", "--fail-above", "5", before, after)
    rows = [(each["kernel"], each["name"], each["change_percent"]) for each in diff["kernels"]]
    assert (status, rows) == (86, [("blur", "blur<8>", 100), ("blur", "blur<4>", 0)])


@pytest.mark.slow
@pytest.mark.parametrize("as_results", [False, True])
def test_a_slow_down_beyond_the_listed_launches_is_found(tmp_path, as_results):
    paths = [
        ncu_text(tmp_path / name, [("step()", 100)] * 10_000 + [("step()", late)] * 2000)
        for name, late in (("a", 100), ("b", 500))
    ]
    for path in paths if as_results else ():
        path.write_text(gpudoctor("explain", "--json", path).stdout)
    status, diff = gpudoctor_json("diff", "--fail-above", "5", *paths)
    assert (status, round(diff["kernels"][0]["total_change_percent"])) == (86, 67)


@pytest.mark.parametrize(
    ("field", "text", "verdict"),
    [
        ("notes", "Only the first 10,000 of 12,000 launches are listed.", "inconclusive"),
        (
            "not_checked",
            "Any launch after 200 launches was left out: --launch-count 0 profiles all.",
            "inconclusive",
        ),
        ("not_checked", "Any launch after 3 launches was left out: --launch-count 0 profiles all.", "clean"),
    ],
)
def test_a_profile_that_the_first_release_cut_unasked_does_not_pass(field, text, verdict):
    cut = profile(a=[100])
    setattr(cut, field, [text])
    diff = diff_profiles(cut, cut, 5)
    assert (diff.verdict, diff.not_checked) == (verdict, cut.not_checked)


def test_a_new_kernel_that_causes_the_slow_down_leads_both_the_table_and_the_summary():
    diff = diff_profiles(profile(a=[100], b=[10]), profile(a=[101], b=[20], c=[9000]))
    assert [each.name for each in diff.kernels] == ["c", "b", "a"]
    assert "c, which is new, adds the most: 9.00 µs" in diff.summary


def test_a_profile_without_template_arguments_is_compared_by_plain_names():
    named = profile(blur=[100, 100])
    named.launches[0].name, named.launches[1].name = "blur<4>", "blur<8>"
    diff = diff_profiles(profile(blur=[100, 100]), named, 5)
    assert (diff.verdict, len(diff.kernels), len(diff.notes)) == ("clean", 1, 1)


def test_a_profiles_page_and_a_comparison_have_one_median():
    result = profile(a=[1000, 3000])
    assert diff_profiles(result, result).kernels[0].before_ns == 2000
    assert 'data-label="Median">2.00 µs' in to_html(result).decode()


@pytest.mark.parametrize(
    ("after", "status"),
    [
        ([("void gemm<128>(int)", 300)] * 2, 86),
        ([("void gemm<128>(int)", 90)] * 2, 0),
        ([("gemm", 100)] * 2, 0),
        ([("void gemm<64>(int)", 100), *[("void gemm<64>(int)", "nan")] * 9], 3),
    ],
)
def test_another_instantiation_is_compared_and_a_launch_without_a_time_saves_none(tmp_path, after, status):
    before = ncu_text(tmp_path / "a", [("void gemm<64>(int)", 100)] * 2)
    assert (
        gpudoctor("diff", "--fail-above", "5", before, ncu_text(tmp_path / "b", after)).returncode == status
    )


def test_more_selected_launches_are_no_slow_down():
    few = profile(a=[100])
    few.coverage = ProfileCoverage(1, selection=["All but 1 launch of each kernel (--per-kernel)."])
    assert diff_profiles(few, profile(a=[100, 100]), 5).verdict == "inconclusive"
    assert diff_profiles(few, profile(a=[200, 200]), 5).verdict == "findings"
