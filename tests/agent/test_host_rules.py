"""The host's settings, policy and stored state. A stand-in link plays a coordinator that ignores policy."""

import dataclasses
import errno
import hashlib
import os
import shutil
import threading
import time
from pathlib import Path
from unittest.mock import create_autospec

import pytest

from gpudoctor.agent.context import Context
from gpudoctor.agent.link import Link
from gpudoctor.agent.local import policy, runner
from gpudoctor.agent.local.doctor import as_jobs_find_it
from gpudoctor.agent.local.executor import LocalExecutor
from gpudoctor.agent.settings import AgentSettings, load_agent_settings
from gpudoctor.agent.spool import Spool
from gpudoctor.agent.state import StateDirectory
from gpudoctor.agent.workload import Workload
from gpudoctor.checks.report import CheckResult, Report
from gpudoctor.errors import GpuDoctorError, UsageError
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.connection import RefusedError
from gpudoctor.remote.protocol import Attempt, Problem, Terms
from support import wait_until
from support.agents import require_sandbox, shell

FROZEN_STATE = Path(__file__).parent / "state-0.1.0"


class Bench:
    def __init__(self, directory, **settings):
        self.link = create_autospec(Link, instance=True)
        self.link.put_transcript.side_effect = lambda record, offset, data: offset + len(data)
        settings = AgentSettings(state_dir=directory, allow_unsandboxed=True, **settings)
        self.state = StateDirectory(directory)
        self.executor = LocalExecutor(settings, self.state, lambda: None)
        context = Context(settings, self.state, self.link, self.executor, Terms(), threading.Event())
        self.workload = Workload(context, check_host=lambda: None)

    def settle(self):
        """The completions that were delivered, by job."""
        wait_until(lambda: not self.workload.entries(), 60)
        self.executor.close()
        return {call.args[0].job_id: call.args[1] for call in self.link.finish.call_args_list}

    def run(self, spec):
        self.workload.accept(Attempt("attempt", "token", "job", spec), has_room=True)
        return self.settle().get("job")

    def transcript(self, job_id="job"):
        calls = self.link.put_transcript.call_args_list
        return b"".join(call.args[2] for call in calls if call.args[0].job_id == job_id)


def test_a_kind_that_the_host_forbids_never_starts(tmp_path):
    bench = Bench(tmp_path, kinds=["profile"])
    assert bench.run(shell("echo ran")).result.reason == "host-policy"
    assert not bench.link.start.called


def test_the_hosts_time_limit_overrides_the_jobs(tmp_path):
    result = Bench(tmp_path, max_timeout=0.3).run(shell("exec sleep 300", timeout=1000)).result
    assert (result.reason, result.notes[-1]) == ("timeout", "The host limits jobs to 0.3 s.")


def test_a_job_whose_start_is_refused_never_runs(tmp_path):
    bench = Bench(tmp_path)
    bench.link.start.side_effect = RefusedError(409, Problem("lease-gone", "Gone."))
    assert (bench.run(shell("echo ran")), bench.transcript(), bench.link.release.call_count) == (None, b"", 1)
    assert not list(bench.state.workspaces.iterdir()) and not list(bench.state.spools.iterdir())


def test_state_written_by_the_first_release_is_still_delivered(tmp_path):
    shutil.copytree(FROZEN_STATE, tmp_path / "state")
    bench = Bench(tmp_path / "state")
    shipped = {}
    bench.link.put_artifact.side_effect = lambda _, artifact, path: shipped.update(
        {artifact.name: path.read_bytes()}
    )

    bench.workload.recover()
    completions = bench.settle()

    assert bench.state.identity("gpu1").credential == "a-credential-for-this-test"
    assert {
        job: (end.state, end.result.verdict, bench.transcript(job)) for job, end in completions.items()
    } == {
        "sealed": ("finished", "findings", b"all of the output\n"),
        "interrupted": ("lost", "error", b"the output so f"),
    }
    assert all(
        end.transcript_sha256 == hashlib.sha256(bench.transcript(job)).hexdigest()
        for job, end in completions.items()
    )
    assert shipped == {"memcheck.log": b"the tool's log\n"}
    assert not list(bench.state.spools.iterdir())


def test_a_spool_from_a_later_release_is_left_untouched(tmp_path):
    (tmp_path / "attempts/new").mkdir(parents=True)
    (tmp_path / "attempts/new/attempt.json").write_text('{"schema_version": 2}')
    bench = Bench(tmp_path)
    bench.workload.recover()
    assert (bench.settle(), os.listdir(tmp_path / "attempts/new")) == ({}, ["attempt.json"])


def test_a_state_directory_serves_one_agent_and_keeps_its_credential_private(tmp_path):
    StateDirectory(tmp_path).identity("gpu1")
    assert (tmp_path / "identity.json").stat().st_mode & 0o077 == 0
    with pytest.raises(GpuDoctorError, match="Another agent"):
        StateDirectory(tmp_path)


def test_the_bundle_cache_keeps_the_newest_that_fit(tmp_path):
    state = StateDirectory(tmp_path)
    for name, days_old in {"new": 0, "older": 1, "oldest": 2}.items():
        (state.bundles / name).write_bytes(bytes(100))
        used = tmp_path.stat().st_mtime - days_old * 86_400
        os.utime(state.bundles / name, (used, used))
    state.trim_bundles(limit_bytes=250, keep_days=7)
    assert sorted(os.listdir(state.bundles)) == ["new", "older"]
    state.trim_bundles(limit_bytes=250, keep_days=0.5)
    assert os.listdir(state.bundles) == ["new"]


def test_a_stray_directory_in_the_bundle_cache_does_not_stop_the_agent(tmp_path):
    state = StateDirectory(tmp_path)
    (state.bundles / "lost+found").mkdir()
    os.utime(state.bundles / "lost+found", (0, 0))
    state.trim_bundles(limit_bytes=0, keep_days=1)
    assert os.listdir(state.bundles) == ["lost+found"]


@pytest.mark.parametrize(
    ("status", "purposes"), [("pass", ["profile"]), ("skip", ["profile"]), ("fail", ["oxide"])]
)
def test_a_check_that_fails_only_in_the_sandbox_makes_the_host_unready_for_that_purpose(status, purposes):
    permission = CheckResult("tools.counters", status, "fatal", "Allowed.", purposes=purposes)
    ready = {"profile": True, "run": True, "fleet": True}
    host = Report(ok=True, ready=ready, checks=[permission])
    inside = Report(
        ready=ready | {"profile": False, "fleet": False},
        checks=[dataclasses.replace(permission, status="fail", purposes=["profile"])],
    )
    report = as_jobs_find_it(host, inside)
    assert (report.ok, report.ready) == (False, ready | {"profile": False})
    assert report.checks[0].summary.startswith("For jobs")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('max_memroy = "1G"', "max_memory"),
        ('max_memory = "lots"', "not a size"),
        ('kinds = ["sanitise"]', "sanitize"),
        ("max_jobs = 0", "above 0"),
        ('environments.torch.venv = "/no/such/venv"', "/no/such/venv"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, line, words):
    (tmp_path / "agent.toml").write_text(f"[agent]\n{line}")
    with pytest.raises(UsageError, match=words):
        load_agent_settings({"config": tmp_path / "agent.toml"})


def test_a_job_cancelled_while_its_runner_is_still_starting_is_ended_by_the_runner(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "WIND_UP_S", 1000)
    bench = Bench(tmp_path)
    bench.link.start.side_effect = lambda _: bench.workload.entries()[0].cancelled.set()
    assert bench.run(shell("exec sleep 300")).state == "cancelled"


def test_a_job_that_outlasts_its_whole_allowance_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "WIND_UP_S", 0.3)
    monkeypatch.setattr(JobSpec, "longest_s", lambda _: 0.1)
    result = Bench(tmp_path).run(shell("exec sleep 300")).result
    assert (result.verdict, result.reason) == ("error", "time-limit")


def test_a_sandbox_that_will_not_close_ends_the_job_as_an_error(tmp_path, monkeypatch):
    require_sandbox()
    monkeypatch.setattr(policy, "WIND_UP_S", 0.1)
    monkeypatch.setattr(runner, "KILL_PATIENCE_S", 0.1)
    # As for a process stuck in the driver, signals do nothing. Closing the executor still ends it.
    monkeypatch.setattr(runner.Runner, "_signal", lambda *_: None)
    clean = '{"kind": "run", "verdict": "clean", "reason": "exit-zero", "message": ""}'
    result = Bench(tmp_path).run(shell(f"echo '{clean}' > /job/out/result.json; exec sleep 300")).result
    assert (result.verdict, result.reason) == ("error", "unkillable")


def test_output_is_not_lost_when_the_job_ends_while_the_disk_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(policy, "WIND_UP_S", 0)
    bench, append, refusals = Bench(tmp_path), Spool.append, iter([True])

    def append_once_the_job_has_ended(spool, data):
        if next(refusals, False):
            [workspace] = (path.parents[1] for path in bench.state.workspaces.glob("*/out/spec.json"))
            (workspace / "work/go").touch()
            wait_until((workspace / "out/result.json").exists)
            time.sleep(policy.WATCH_S)
            raise OSError(errno.ENOSPC, "No space left on device")
        return append(spool, data)

    monkeypatch.setattr(Spool, "append", append_once_the_job_has_ended)
    bench.run(shell("echo first; until [ -e go ]; do sleep 0.02; done; echo last"))
    assert bench.transcript() == b"first\nlast\n"


def test_a_hidden_file_that_has_gone_since_it_was_found_does_not_break_the_sandbox(tmp_path):
    require_sandbox()
    (tmp_path / "shown").mkdir()
    lock = tmp_path / "shown/passwd.lock"
    lock.touch()
    bench = Bench(tmp_path / "state", readable_paths=[lock.parent], hidden_paths=[lock])
    lock.unlink()
    assert bench.run(shell("true")).result.verdict == "clean"
