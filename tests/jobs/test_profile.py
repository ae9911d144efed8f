"""Profile. The real ncu reads reports, and without a GPU a stand-in replays the run that made one."""

import os
import sys
import types

import pytest

from gpudoctor.jobs.kinds.profile import steps
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.transcripts import read_file
from support import CORPUS, gpudoctor, require
from support.jobs import run_one_shot
from support.logs import ncu_text

REPLAY = f"""#!{sys.executable}
import os, shutil, subprocess, sys
ncu, words = os.environ["NCU"], sys.argv[1:]
if "--import" in words:
    open(os.environ["IMPORTED"], "w").close()
    os.execv(ncu, [ncu, *words])
after = dict(zip(words, words[1:]))
shutil.copy({str(CORPUS / "profile" / "copies-basic.ncu-rep")!r}, after["--export"])
with open(after["--log-file"], "w") as log:
    print("==PROF== Report:", after["--export"], file=log, flush=True)
    if "--page" in after:
        form = [word for pair in after.items() if pair[0].startswith(("--page", "--print")) for word in pair]
        subprocess.run([ncu, "--import", after["--export"], *form], stdout=log)
"""


def test_the_real_ncu_takes_our_options_and_is_not_clean_without_a_launch(job):
    status, result = job("profile", "--set", "full", "--launch-skip", "2", "--", "true", tools=["ncu"])
    assert status in (1, 3)
    assert result["reason"] != "tool-failed", result
    assert "--clock-control none" in " ".join(result["steps"][0]["command"])


@pytest.fixture
def replay(tmp_path, monkeypatch):
    stand_in = tmp_path / "ncu"
    stand_in.write_text(REPLAY)
    stand_in.chmod(0o755)
    monkeypatch.setenv("NCU", str(require("ncu")))
    monkeypatch.setenv("IMPORTED", str(tmp_path / "imported"))

    def run(locale="C", *tool_args):
        env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "LC_ALL": locale}
        return run_one_shot(JobSpec("profile", ["true"], gpus=0, env=env, tool_args=[*tool_args]), tmp_path)

    return run


@pytest.mark.slow
def test_each_launch_counts_once_whether_the_log_or_the_report_is_read(replay, tmp_path):
    from_log = replay()
    assert (from_log.verdict, len(from_log.launches), (tmp_path / "imported").exists()) == ("clean", 4, False)
    assert replay("de_DE.UTF-8").launches == from_log.launches
    assert (tmp_path / "imported").exists()
    assert replay("C", "--page", "details").launches == from_log.launches


def test_a_filter_of_ncus_own_is_stated(replay):
    assert "--nvtx-include step/" in " ".join(replay("C", "--nvtx", "--nvtx-inc", "step/").not_checked)


@pytest.mark.parametrize("options", [[], ["--kernel", "copy", "--launch-skip", "4"]])
def test_the_real_ncu_takes_the_options_for_a_few_launches_of_each_kernel(job, options):
    _, result = job("profile", "--per-kernel", "2", *options, "--", "true", tools=["ncu"])
    command = " ".join(result["steps"][0]["command"])
    assert result["reason"] != "tool-failed", result
    assert f"--kernel-id :::{'5|6' if options else '1|2'}" in command
    assert ("--kernel-name-base mangled" in command, "--launch-" in command) == (True, False)


def test_a_profile_that_stops_at_the_default_limit_says_how_to_see_every_kernel(tmp_path):
    ncu_text(tmp_path / "launches.txt", [("step()", 100)] * 199 + [("step()", "nan")])
    stand_in = tmp_path / "ncu"
    stand_in.write_text('#!/bin/sh\nwhile [ "$1" != --log-file ]; do shift; done; cp launches.txt "$2"\n')
    stand_in.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "LC_ALL": "C"}
    result = run_one_shot(JobSpec("profile", ["true"], gpus=0, env=env), tmp_path)
    assert "stopped at its default limit" in result.message
    assert result.next_step.endswith("--per-kernel 2 -- true")
    (job,) = tmp_path.glob("job-*")
    for side in (job, job / "ncu.log"):
        assert "default limit" in gpudoctor("diff", "--fail-above", "5", side, side).stdout


def test_forbidden_counters_point_to_trace():
    result = read_file(CORPUS / "other-versions/ncu-noperm.txt")
    assert (result.reason, result.suggestion.command) == ("no-permission", "gpudoctor trace -- PROGRAM")


def test_a_long_profile_shows_its_progress(tmp_path, monkeypatch):
    monkeypatch.setattr(steps, "PROGRESS_EVERY_S", 0)
    said, log = [], tmp_path / "ncu.log"
    progress = steps._Progress(types.SimpleNamespace(progress=said.append), log)
    for text in ("", '==PROF== Profiling "a" - 0: 9 passes\n==PROF== Profi', 'ling "b" - 1: 9 passes\n', ""):
        with log.open("a") as file:
            file.write(text)
        assert not progress.report()
    assert said == ["profiled 1 launch so far", "profiled 2 launches so far"]
