"""Jobs through a real coordinator, bridge and one-node Slurm. The GPUs and their driver are stand-ins."""

import itertools
import os
import uuid

import pytest

from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.protocol import Placement
from support import TOOLS_PREFIX, require, wait_until
from support.agents import processes_with, running_fleet, shell, write_files
from support.bridges import handovers, slurm_id, start_bridge, waiting_for
from support.driver import MixedCards

SECRET = "hunter2-of-the-job"
HOST_SECRET = "hunter2-of-the-host"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    """Slurm's GPU 0 is an H100, and its GPU 1 an L4."""
    return MixedCards(tmp_path_factory.mktemp("driver"))


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, slurm, driver):
    directory = tmp_path_factory.mktemp("fleet")
    sanitizer = require("compute-sanitizer", TOOLS_PREFIX / "compute-sanitizer")
    with running_fleet(directory) as fleet:
        start_bridge(
            fleet,
            slurm,
            *("--partition", "gpu", "--account", "lab", "--max-output", "4K"),
            # The directory is shown to jobs on purpose: the bridge's own files in it must stay hidden.
            config=f'pass_env = ["HOST_TOKEN"]\nreadable_paths = ["{directory}"]',
            slurm_config='gpu_name = "NVIDIA H100"\nsbatch_options = ["--comment=ours"]',
            env={
                "LD_LIBRARY_PATH": str(driver.directory),
                "PATH": f"{sanitizer.parent}:{os.environ['PATH']}",
                "HOST_TOKEN": HOST_SECRET,
                # Whatever the operator's shell holds must not steer the bridge.
                "CUDA_VISIBLE_DEVICES": "3",
                "SBATCH_GRES": "gpu:9",
                "SQUEUE_PARTITION": "urgent",
            },
            sandboxed=True,
        )
        yield fleet


@pytest.mark.slow
def test_a_job_takes_its_files_along_and_brings_back_masked_and_capped_output(fleet, slurm, tmp_path):
    script = "#!/bin/sh\necho $API_KEY $HOST_TOKEN | tee made.txt; seq 100000; echo last; exit 3\n"
    write_files(tmp_path, {"job.sh": script})
    (tmp_path / "job.sh").chmod(0o755)
    spec = JobSpec("run", ["./job.sh"], gpus=0, artifacts=["made.txt"])
    job, output = fleet.run(spec, cwd=tmp_path, secrets={"API_KEY": SECRET})

    assert (job.state, job.result.verdict, job.result.machine.host) == ("finished", "findings", slurm.node)
    assert output.startswith("[masked] [masked]\n1\n") and output.endswith("100000\nlast\n")
    assert len(output) <= 4096
    fleet.client.fetch(job.id, tmp_path / "back")
    assert (tmp_path / "back/artifacts/made.txt").read_text().split() == ["*" * 18, "*" * 19]
    assert f"It was Slurm job {slurm_id(slurm, job.id)} on {slurm.node}." in job.result.notes
    wait_until(lambda: not handovers(fleet.agents[0]), what="the shared directory to be cleared")


@pytest.mark.slow
def test_a_pending_job_says_why_spends_none_of_its_timeout_and_gets_the_granted_gpu(fleet, slurm, driver):
    first, second = slurm.occupy("--gres=gpu:1"), slurm.occupy("--gres=gpu:1")
    job_id = fleet.submit(shell("echo $CUDA_VISIBLE_DEVICES", gpus=1, timeout=1))
    withdrawn = fleet.submit(shell("echo ran", gpus=2))
    assert waiting_for(fleet, job_id, r"is pending \((Resources|Priority)\)").state == "queued"

    shown = slurm.run("scontrol", "show", "job", slurm_id(slurm, job_id)).stdout.split()
    assert {"Partition=gpu", "Account=lab", "Requeue=0", "TimeLimit=00:38:00", "Comment=ours"} <= {*shown}
    assert any(word.startswith("TresPerNode=") and word.endswith("gpu:1") for word in shown)

    withdrawn_there = slurm_id(slurm, withdrawn)
    fleet.client.cancel(withdrawn)
    assert fleet.ended(withdrawn).state == "cancelled"
    wait_until(lambda: slurm.jobs(withdrawn) == {withdrawn_there: "CANCELLED"}, what="scancel")

    slurm.run("scancel", second)
    job = fleet.ended(job_id)
    slurm.run("scancel", first)
    assert job.result.verdict == "clean", job.result
    assert job.result.machine.gpus == ["NVIDIA L4"]
    assert fleet.output(job_id) == f"{driver.l4}\n"


@pytest.mark.slow
def test_no_secret_reaches_slurm_a_job_reads_none_of_the_bridges_files_and_cancel_ends_it(fleet, slurm):
    agent, mark = fleet.agents[0], f"300.{uuid.uuid4().int % 10**9}"
    look = f"find {agent.state_dir} -mindepth 1; cat {agent.config}; env; echo looked"
    job_id = fleet.submit(shell(f"{look}; setsid sleep {mark} & wait"), secrets={"API_KEY": SECRET})
    wait_until(lambda: "looked" in fleet.output(job_id), 60)
    there, output = slurm_id(slurm, job_id), fleet.output(job_id)
    assert "identity.json" not in output and "[agent]" not in output and "SLURM_CONF" not in output

    (sleeper,) = wait_until(lambda: processes_with(mark))
    chain = list(itertools.takewhile(lambda parent: parent.name() != "slurmstepd", sleeper.parents()))
    batch_environment = chain[-1].environ()
    shown = slurm.run("scontrol", "show", "job", there).stdout
    told = [
        shown,
        slurm.run("squeue", "--format=%all").stdout,
        *(path.read_text(errors="replace") for path in slurm.directory.glob("state/hash.*/*/*")),
        *(str(process.cmdline()) for process in chain),
        str(batch_environment),
        *(path.read_text() for path in handovers(agent)[0].iterdir() if path.is_file()),
    ]
    assert batch_environment["SLURM_JOB_ID"] == there
    assert "TimeLimit=00:50:00" in shown, "it asks for no more than the partition allows"
    credential = (agent.state_dir / "identity.json").read_text().split('"')[7]
    for secret in (SECRET, HOST_SECRET, fleet.agent_token, credential, fleet.url):
        assert len(secret) > 10 and secret not in "\n".join(told)

    fleet.client.cancel(job_id)
    job = fleet.ended(job_id)
    assert (job.state, job.result.verdict, job.result.reason) == ("cancelled", "inconclusive", "cancelled")
    assert fleet.output(job_id) == output and not processes_with(mark)
    wait_until(lambda: slurm.jobs(job_id) == {there: "CANCELLED"}, what="scancel")


def test_what_slurm_refuses_ends_the_job_with_slurms_words(fleet):
    job, _ = fleet.run(shell("true", gpus=3))
    assert (job.result.verdict, job.result.reason) == ("error", "slurm-refused")
    assert "Requested node configuration is not available" in job.result.message


def test_hosts_shows_the_sandbox_and_claims_no_readiness(fleet):
    host = fleet.client.host("cluster")
    assert (host.status, host.offer.executor, host.offer.sandbox) == ("ready", "slurm", "bubblewrap")
    assert not any(host.offer.report.ready.values())
    assert "H100 through Slurm  checked per job" in fleet.cli("hosts", env={"COLUMNS": "200"}).stdout
    checked = fleet.cli("hosts", "check", "cluster")
    assert checked.returncode == 0 and "pass  slurm.partition" in checked.stdout, checked


@pytest.mark.slow
def test_the_node_runs_nothing_on_a_gpu_that_is_not_as_promised(fleet, slurm, driver):
    other = slurm.occupy("--gres=gpu:1")
    job, output = fleet.run(shell("echo ran", gpus=1), placement=Placement(gpu_name="h100"))
    slurm.run("scancel", other)
    assert (job.result.verdict, job.result.reason, output) == ("error", "not-ready", "")
    assert "NVIDIA L4" in job.result.message

    driver.change(0, processes=[1])
    job, output = fleet.run(shell("echo ran", gpus=2))
    driver.change(0, processes=[])
    assert (job.result.verdict, job.result.reason, output) == ("error", "not-ready", "")


@pytest.mark.slow
def test_the_real_sanitizer_runs_on_the_node_and_its_log_comes_back(fleet):
    job, _ = fleet.run(JobSpec("sanitize", ["true"], gpus=0))
    assert job.result.verdict == "inconclusive", job.result
    assert job.result.machine.versions["compute-sanitizer"] and job.artifacts
