"""`--github`, read as GitHub's runner reads it."""

import json
import re
import shutil
import subprocess
from urllib.parse import unquote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudoctor.cli.main import parse
from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.jobs.formats import github
from gpudoctor.jobs.result import Result
from support import CORPUS, EXAMPLES, gpudoctor, require

WORKFLOW = EXAMPLES / "github/gpu.yml"


def commands_in(text):
    """Each as its name, its properties and its message."""
    assert "##[" not in text
    found = (re.fullmatch(r"::(\S*?)(?: (.*?))?::(.*)", line.lstrip()) for line in re.split(r"[\r\n]", text))
    return [
        (
            name,
            {k: unquote(v) for k, _, v in (each.partition("=") for each in (given or "").split(",") if each)},
            unquote(message),
        )
        for name, given, message in (each.groups() for each in found if each)
    ]


@pytest.fixture
def repository(tmp_path):
    root = tmp_path / "repo"
    for name in (".git", "src/a,b", "build/deep"):
        (root / name).mkdir(parents=True)
    shutil.copy(EXAMPLES / "faults.cu", root / "src/a,b")
    return root


@pytest.mark.parametrize("start", [".", "src/a,b", "build/deep"])
def test_paths_start_at_the_repositorys_root_from_any_directory(repository, tmp_path, start):
    summary = tmp_path / "summary.md"
    summary.write_text("earlier")
    words = [
        CORPUS / "sanitize/memcheck-oob.txt",
        "--source-root",
        repository / "src",
        "--sarif",
        tmp_path / "s",
    ]
    done = gpudoctor(
        "explain", "--github", *words, cwd=repository / start, env={"GITHUB_STEP_SUMMARY": summary}
    )
    [(level, properties, message)] = commands_in(done.stderr)
    assert (done.returncode, level, properties["file"], properties["line"]) == (
        86,
        "error",
        "src/a,b/faults.cu",
        "17",
    )
    assert "\ncause: Threads 1000" in message
    location = json.loads((tmp_path / "s").read_text())["runs"][0]["results"][0]["locations"][0]
    assert unquote(location["physicalLocation"]["artifactLocation"]["uri"]) == "src/a,b/faults.cu"
    assert summary.read_text().startswith("earlier\n### gpudoctor sanitize: findings\n")


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_program_cannot_issue_commands_or_markdown(tmp_path, form):
    script = r"printf '::stop-commands::x\n \t::error::a\r::add-mask::b\nx ##[error]c\n::warning::unended'"
    wish = "\n::notice::d ##[group] <img src=x> [a](b) %0A"
    words = ["--gpus", "0", "--expect-output", re.escape(wish), "--", "sh", "-c", script]
    done = gpudoctor("run", "--github", *form, *words, env={"GITHUB_STEP_SUMMARY": tmp_path / "summary"})
    own = [line for line in done.stderr.splitlines() if line.startswith("::error title=gpudoctor")]
    assert (len(own), commands_in(done.stdout + done.stderr.replace(own[0], ""))) == (1, [])
    assert "%250A" in own[0]
    assert all(
        line.startswith("    ") for line in (tmp_path / "summary").read_text().splitlines()[3:] if line
    )
    assert not form or json.loads(done.stdout)["verdict"] == "findings"


@given(st.lists(st.text(":#[ \t\r\na\u00a0", max_size=6)))
def test_the_guard_holds_wherever_the_stream_is_cut(pieces):
    guard, whole = github.CommandGuard(), "".join(pieces)
    shown = b"".join(guard.feed(piece.encode()) for piece in pieces).decode()
    assert "##[" not in shown and not any(
        line.lstrip().startswith("::") for line in re.split("[\r\n]", shown)
    )
    assert shown.replace("\\u005b", "[").replace("\\", "") == whole
    assert json.loads(github.CommandGuard().feed(json.dumps([whole]).encode())) == [whole]


def test_githubs_limits_are_kept_and_the_surplus_is_counted():
    findings = [Finding("race", "😀" * 50_000, file="a.cu", line=line) for line in range(1, 31)]
    result = Result(kind="sanitize", verdict="findings", reason="r", message="m", findings=findings)
    shown = commands_in(
        "\n".join(each.command() for each in github.within_limits([*github.result_annotations(result)]))
    )
    assert (len(shown), shown[-1][2][:7]) == (10, "21 more")
    assert max(len(message.encode("utf-16-le")) // 2 for *_, message in shown) == 4096
    for used in (0, (1 << 20) - 500, 1 << 20):
        added = github.fitted_summary(github.result_summary(result), used)
        assert used + len(added) <= 1 << 20 and (used == 1 << 20 or "Cut short" in added.decode())


def test_only_a_clean_job_has_no_error_annotation():
    def levels(*words):
        return [
            name for name, *_ in commands_in(gpudoctor(*words, env={"CUDA_VISIBLE_DEVICES": "-1"}).stderr)
        ]

    assert levels("run", "--github", "--gpus", "0", "--", "true") == []
    assert levels("run", "--github", "--gpus", "0", "--timeout", "0.1", "--", "sleep", "5") == ["error"]
    assert "error" in levels("--github", "--for", "run")


def test_a_summary_that_cannot_be_written_fails_the_step(tmp_path):
    done = gpudoctor("run", "--github", "--gpus", "0", "--", "true", env={"GITHUB_STEP_SUMMARY": tmp_path})
    assert (done.returncode, "Cannot write the step summary" in done.stderr, "CLEAN" in done.stdout) == (
        1,
        True,
        True,
    )


def test_actionlint_accepts_the_example_and_gpudoctor_its_commands():
    done = subprocess.run([require("actionlint"), WORKFLOW], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "")
    calls = re.findall(r"run: gpudoctor (.*)", WORKFLOW.read_text())
    assert len(calls) == 2 and all(parse(call.split()[0], call.split()[1:]).github for call in calls)
