"""The bridge's settings, its polling, and what it concludes from a handover directory."""

import hashlib
import os
import threading
import time
from types import SimpleNamespace

import pytest

from gpudoctor.agent.attempt import HeldAttempt, NotNowError
from gpudoctor.agent.slurm import commands
from gpudoctor.agent.slurm.commands import Partition, SlurmError
from gpudoctor.agent.slurm.handover import Handover, Progress, Ticket
from gpudoctor.agent.slurm.queue import SlurmQueue
from gpudoctor.agent.slurm.relay import Relay
from gpudoctor.agent.slurm.settings import SlurmSettings, load_slurm_settings
from gpudoctor.agent.slurm.states import SlurmJob
from gpudoctor.agent.spool import Record, Spool
from gpudoctor.errors import UsageError
from gpudoctor.jobs.result import Result
from gpudoctor.remote.protocol import Completion, Terms
from support import free_port, gpudoctor, wait_until

OUTPUT = b"all is well\n"


@pytest.fixture
def answer(tmp_path, monkeypatch):
    """Makes a Slurm command a shell script."""

    def install(program, script):
        (tmp_path / program).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / program).chmod(0o755)

    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    return install


def left(*, was_signalled=False):
    result = Result(kind="run", verdict="clean", reason="exited", message="")
    completion = Completion(result, len(OUTPUT), hashlib.sha256(OUTPUT).hexdigest())
    return Progress("7", "n1", True, True, was_signalled, len(OUTPUT), [], completion)


def relayed(directory, progress, state, reason="None", *, transcript=OUTPUT, spooled=b"", meanwhile=None):
    """The sealed spool of a resumed job that squeue lists in `state`, or does not list."""
    handover = Handover(directory)
    handover.write(handover.ticket, Ticket([], "7"))
    handover.transcript.write_bytes(transcript)
    if progress:
        handover.write(handover.progress, progress)
        if not progress.gave_up_waiting:
            handover.go.touch()
    jobs = [SlurmJob("7", state, reason, "n1", handover.name)] if state else []
    queue = SimpleNamespace(jobs=lambda *_: jobs, outage=None, hurry=lambda: None)
    spool = Spool.create(directory, Record("attempt", "token", "job", "run"))
    spool.append(spooled)
    settings = SlurmSettings(shared_dir_lag=30 if meanwhile else 0.1)
    if meanwhile:
        threading.Timer(0.3, meanwhile, [handover]).start()
    held = HeldAttempt(spool, None, Terms(lease_s=0.1), threading.Event(), start_shipping=lambda: None)
    try:
        Relay(held, handover, queue, settings).run(is_new=False)
        return spool.record.completion, spool.read(0, 100)
    finally:
        spool.remove()


@pytest.mark.parametrize(
    ("progress", "state", "slurms_reason", "verdict", "reason"),
    [
        (left(), "RUNNING", "None", "clean", "exited"),
        (left(), None, "None", "clean", "exited"),
        (left(was_signalled=True), "PREEMPTED", "None", "inconclusive", "preempted"),
        (left(was_signalled=True), "COMPLETING", "TimeLimit", "inconclusive", "time-limit"),
        (left(was_signalled=True), "COMPLETED", "None", "inconclusive", "interrupted"),
        (left(was_signalled=True), "PENDING", "BeginTime", "inconclusive", "interrupted"),
        (left(was_signalled=True), None, "None", "inconclusive", "interrupted"),
        (Progress("7", "n1", True), "OUT_OF_MEMORY", "OutOfMemory", "error", "memory-limit"),
        (Progress("7", "n1", True), "COMPLETED", "None", "error", "no-result"),
        (Progress("7", "n1", True), None, "None", "error", "job-lost"),
        (Progress("7", "n1", True), "STAGE_OUT", "NodeDown", "error", "node-failure"),
        (Progress("7", "n1", True), "EXPEDITING", "None", "error", "job-lost"),
        (None, "FAILED", "JobLaunchFailure", "error", "no-result"),
        (None, "BOOT_FAIL", "None", "error", "node-failure"),
    ],
)
def test_only_a_node_that_ended_undisturbed_can_say_clean(
    tmp_path, progress, state, slurms_reason, verdict, reason
):
    completion, _ = relayed(tmp_path, progress, state, slurms_reason)
    assert (completion.result.verdict, completion.result.reason) == (verdict, reason)


@pytest.mark.parametrize("transcript", [OUTPUT[:5], bytes(len(OUTPUT))])
def test_a_transcript_that_arrives_short_or_with_holes_is_not_clean(tmp_path, transcript):
    completion, _ = relayed(tmp_path, left(), "COMPLETED", transcript=transcript)
    assert (completion.state, completion.result.verdict) == ("lost", "error")


def test_a_transcript_goes_on_at_the_byte_where_it_stopped(tmp_path):
    completion, transcript = relayed(tmp_path, left(), "COMPLETED", spooled=OUTPUT[:5])
    assert (completion.result.verdict, transcript) == ("clean", OUTPUT)


def test_a_result_that_shows_only_after_slurm_has_ended_the_job_is_waited_for(tmp_path):
    def appear(handover):
        handover.write(handover.progress, left())

    completion, transcript = relayed(tmp_path, Progress("7", "n1", True), "COMPLETED", meanwhile=appear)
    assert (completion.result.verdict, transcript) == ("clean", OUTPUT)


def test_an_allocation_that_was_never_told_to_start_goes_back_to_the_queue(tmp_path):
    with pytest.raises(NotNowError):
        relayed(tmp_path, Progress("7", "n1", is_ready=True, has_left=True), "COMPLETED")


@pytest.mark.parametrize("state", ["PENDING", "RESV_DEL_HOLD", "REQUEUE_FED", "SPECIAL_EXIT", "CONFIGURING"])
def test_a_job_that_slurm_holds_back_says_so(state):
    assert "Slurm job 7" in SlurmJob("7", state, "None", "n1", "name").why_waiting()


def test_one_squeue_answers_for_every_job(answer, tmp_path):
    reason = "ReqNodeNotAvail, UnavailableNodes:n[1-2] a|b"
    answer(
        "squeue", f'echo "$*" >> {tmp_path}/calls; echo "squeue: warning" >&2; echo "7|PENDING|{reason}||a"'
    )
    queue, began = SlurmQueue(600, lambda: None), time.monotonic()
    with queue.watching("a"), queue.watching("b"):
        queue.hurry()
        assert wait_until(lambda: queue.jobs("a", began)) == [SlurmJob("7", "PENDING", reason, "", "a")]
        assert queue.jobs("b", began) == []
        assert queue.jobs("c", began) is None and queue.jobs("a", time.monotonic()) is None
    assert len((tmp_path / "calls").read_text().splitlines()) == 1


@pytest.mark.parametrize(
    ("said", "is_transient"),
    [
        ("Batch job submission failed: Socket timed out on send/recv operation", True),
        ("Batch job submission failed: Unable to contact slurm controller (connect failure)", True),
        ("Batch job submission failed: Rate limit exceeded, please retry momentarily", True),
        ("Batch job submission failed: Message receive failure", True),
        ("Batch job submission failed: System submissions disabled", True),
        ("QOSMaxSubmitJobPerUserLimit", True),
        ("Name a project with --account and try again", False),
        ("QOSMaxWallDurationPerJobLimit", False),
        ("Batch job submission failed: Invalid account or account/partition combination specified", False),
    ],
)
def test_sbatch_is_retried_only_for_what_passes(answer, said, is_transient):
    answer("sbatch", f"echo 'sbatch: error: {said}' >&2; exit 1")
    with pytest.raises(SlurmError) as caught:
        commands.submit([])
    assert (caught.value.is_transient, caught.value.message) == (is_transient, f"sbatch: {said}.")


def test_partition_limits_are_read_in_each_of_slurms_forms(answer):
    answer("sinfo", r"printf 'a*|infinite\nb|30:00\nc|4:00:00\nd|2-00:00:00\n'")
    limits = [("a", True, None), ("b", False, 30), ("c", False, 240), ("d", False, 2880)]
    assert commands.list_partitions() == [Partition(*limit) for limit in limits]


@pytest.mark.parametrize(
    "line",
    [
        'gres = "gpu:2"',
        'gres = "gpu:a100:2"',
        "time_limit = 0",
        "poll_interval = nan",
        'gpu_memory = "lots"',
        'gpu_compute_capability = "sm_80"',
        'sbatch_options = ["--mem", "4G"]',
        'sbatch_options = ["--array=1-9"]',
        'sbatch_options = ["--arr=1-9"]',
        'sbatch_options = ["--quiet"]',
        'scratch_dir = "scratch"',
        'partiton = "gpu"',
    ],
)
def test_a_bad_setting_is_named(tmp_path, line):
    (tmp_path / "config.toml").write_text(f"[slurm]\n{line}\n")
    with pytest.raises(UsageError) as caught:
        load_slurm_settings({"config": tmp_path / "config.toml"})
    assert line.split()[0] in caught.value.message and caught.value.remedy


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (("--partition", "gpu"), 2, "--executor slurm"),
        (("--executor", "slurm", "--partition", "gpus"), 2, "no partition 'gpus'"),
        (("--executor", "slurm", "--shared-dir", "50%"), 2, "--shared-dir"),
    ],
)
def test_a_bridge_that_could_not_work_does_not_start(slurm, tmp_path, args, status, words):
    env = slurm.env | {"GPUDOCTOR_URL": f"http://127.0.0.1:{free_port()}"}
    done = gpudoctor("agent", "--state-dir", tmp_path, *args, env=env, cwd=tmp_path)
    assert done.returncode == status and words in done.stderr and "Traceback" not in done.stderr
