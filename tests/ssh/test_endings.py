"""However a job over SSH ends, nothing of it is left on the host."""

import contextlib
import json
import os
import signal
import subprocess

import psutil
import pytest

from support import GPUDOCTOR, wait_until


@contextlib.contextmanager
def running_job(host, tmp_path):
    """The client, and the job's processes, one of which has left its session."""
    pids = tmp_path / "pids"
    script = (
        f"setsid sleep 100 & echo $$ $! $PPID > {pids}.new; mv {pids}.new {pids}; echo started; sleep 100"
    )
    command = [*GPUDOCTOR, "run", "--json", *host.flags, "--gpus", "0", "--", "sh", "-c", script]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True, **pipes) as client:
        try:
            wait_until(lambda: client.stderr.readline() == b"started\n")
            yield client, [psutil.Process(int(pid)) for pid in pids.read_text().split()]
        finally:
            client.kill()


def are_gone(processes):
    def is_gone(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(is_gone, processes))


@pytest.mark.parametrize("sharing", ["", pytest.param("master", marks=pytest.mark.slow)])
def test_ctrl_c_cancels_and_brings_the_result(host, tmp_path, tmp_path_factory, sharing):
    if sharing:
        host.configure(f"ControlMaster auto\nControlPersist 2\nControlPath {tmp_path_factory.mktemp('c')}/s")
    with running_job(host, tmp_path) as (client, processes):
        os.killpg(client.pid, signal.SIGINT)  # As a terminal does, so ssh gets it too.
        result = json.loads(client.communicate(timeout=60)[0])
        assert (client.returncode, result["reason"], len(result["steps"])) == (3, "cancelled", 1)
        assert are_gone(processes[:2])
        wait_until(lambda: are_gone(processes))


@pytest.mark.slow
@pytest.mark.parametrize("killed", ["ssh", "client"])
def test_a_dropped_connection_ends_the_job(host, tmp_path, killed):
    with running_job(host, tmp_path) as (client, processes):
        (psutil.Process(client.pid).children()[0] if killed == "ssh" else client).kill()
        wait_until(lambda: are_gone(processes), 30)
        assert list((host.cache / "work").iterdir()) == []
        if killed == "ssh":
            result = json.loads(client.communicate(timeout=60)[0])
            assert (client.returncode, result["reason"]) == (1, "connection-lost")


@pytest.mark.slow
def test_a_connection_that_goes_silent_ends_both_sides(host, tmp_path):
    with running_job(host, tmp_path) as (client, processes):
        psutil.Process(client.pid).children()[0].suspend()
        result = json.loads(client.communicate(timeout=100)[0])
        assert (result["reason"], "no answer for 60 s" in result["message"]) == ("connection-lost", True)
        wait_until(lambda: are_gone(processes), 30)


@pytest.mark.slow
def test_a_job_does_not_outlive_gpudoctor_on_the_host(host, tmp_path):
    with running_job(host, tmp_path) as (client, processes):
        processes[2].kill()
        result = json.loads(client.communicate(timeout=60)[0])
        assert ("killed there" in result["message"], are_gone(processes)) == (True, True)
        assert list((host.cache / "work").iterdir()) == []


@pytest.mark.slow
def test_ctrl_c_reaches_a_job_whose_output_nobody_reads(host, tmp_path):
    script = f"seq 40000; echo $$ > {tmp_path}/pid; exec sleep 100"
    command = [*GPUDOCTOR, "run", *host.flags, "--gpus", "0", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        job = psutil.Process(
            int(wait_until(lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text()))
        )
        client.send_signal(signal.SIGINT)
        wait_until(lambda: are_gone([job]))
        client.communicate(timeout=60)
