import json

import pytest

from gpudoctor.diagnosis.evidence import Launch
from gpudoctor.jobs.kinds.profile.diff import diff_profiles
from gpudoctor.jobs.result import Result
from support import CORPUS, gpudoctor, gpudoctor_json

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
