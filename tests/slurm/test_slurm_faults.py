"""What Slurm and the death of the bridge do to a job. Only running out of memory is simulated."""

import shutil

import pytest

from support import wait_until
from support.agents import running_fleet, shell
from support.bridges import bridge, handovers, slurm_id, start_bridge, waiting_for, wrapped

pytestmark = pytest.mark.slow

# A program that exits 0 when Slurm tells it to stop must not pass for clean.
OBEDIENT = "trap 'exit 0' TERM; echo up; sleep 200 & wait"


def ending(job):
    return job.state, job.result.verdict, job.result.reason


def gated(fleet, then):
    """A job that prints, and goes on once the returned file exists."""
    gate = fleet.directory / "gates" / "open"
    return gate, shell(f"echo up; until [ -e {gate} ]; do sleep 0.05; done; {then}")


def with_gates(fleet):
    (fleet.directory / "gates").mkdir()
    return f'readable_paths = ["{fleet.directory}/gates"]'


def test_whatever_slurm_ends_a_job_for_is_its_reason_and_it_runs_once(fleet, slurm, tmp_path):
    starved = tmp_path / "starved"
    out_of_memory = f'$REAL "$@" | sed "/$(cat {starved})/s/|COMPLETED|/|OUT_OF_MEMORY|/"'
    starved.write_text("none")
    start_bridge(fleet, slurm, env=wrapped(tmp_path, squeue=out_of_memory))

    late, withdrawn = fleet.started(shell(OBEDIENT)), fleet.started(shell(OBEDIENT))
    slurm.run("scontrol", "update", f"JobId={slurm_id(slurm, late)}", "EndTime=now+1")
    slurm.run("scancel", slurm_id(slurm, withdrawn))
    assert ending(fleet.ended(withdrawn)) == ("cancelled", "inconclusive", "cancelled")

    hungry = fleet.submit(shell("echo up; kill -9 $$"))
    starved.write_text(hungry)
    assert ending(fleet.ended(hungry)) == ("finished", "error", "memory-limit")
    assert ending(fleet.ended(late)) == ("finished", "inconclusive", "time-limit")

    humble = fleet.started(shell(OBEDIENT))
    urgent = slurm.occupy("--partition=urgent", "--exclusive")
    assert ending(fleet.ended(humble)) == ("finished", "inconclusive", "preempted")
    slurm.run("scancel", urgent)

    unlucky = fleet.started(shell(OBEDIENT))
    slurm.run("scontrol", "update", f"NodeName={slurm.node}", "State=DOWN", "Reason=test")
    try:
        assert ending(fleet.ended(unlucky)) == ("lost", "error", "node-failure")
    finally:
        slurm.run("scontrol", "update", f"NodeName={slurm.node}", "State=RESUME", check=False)
    for job_id, state in ((late, "TIMEOUT"), (humble, "PREEMPTED"), (unlucky, "NODE_FAIL")):
        wait_until(lambda: list(slurm.jobs(job_id).values()) == [state], what=state)  # noqa: B023
        assert fleet.output(job_id).count("up\n") == 1


def test_a_restarted_bridge_finds_its_jobs_and_resumes_each_transcript_exactly(fleet, slurm):
    agent = start_bridge(fleet, slurm, config=with_gates(fleet))
    gate, spec = gated(fleet, "seq 300000; echo $API_KEY")
    running = fleet.started(spec, secrets={"API_KEY": "hunter2-again"})
    slurm.run("scontrol", "update", "PartitionName=gpu", "State=DOWN")
    try:
        pending = fleet.submit(shell("echo once"))
        waiting_for(fleet, pending, "PartitionDown")
        agent.kill()
    finally:
        slurm.run("scontrol", "update", "PartitionName=gpu", "State=UP")
    gate.touch()
    wait_until(lambda: list(slurm.jobs(running).values()) == ["COMPLETED"], 30, "the job to end unwatched")
    agent.start()

    for result in (fleet.ended(running).result, fleet.ended(pending).result):
        assert result.verdict == "clean", result
    assert fleet.output(running) == "up\n" + "".join(f"{n}\n" for n in range(1, 300001)) + "[masked]\n"
    assert fleet.output(pending) == "once\n" and len(slurm.jobs(pending)) == 1
    wait_until(lambda: not handovers(agent), what="the shared directory to be cleared")


@pytest.mark.parametrize(
    ("first_sbatch", "copies"),
    [
        pytest.param("kill -9 $PPID", 1, id="dies-before-slurm-hears"),
        pytest.param('$REAL "$@"; kill -9 $PPID', 1, id="dies-before-the-answer"),
        pytest.param('$REAL "$@"; $REAL "$@"; kill -9 $PPID', 2, id="submits-twice"),
    ],
)
def test_a_bridge_that_dies_while_submitting_runs_the_job_once(fleet, slurm, tmp_path, first_sbatch, copies):
    sbatch = f'if mkdir {tmp_path}/once 2>/dev/null; then {first_sbatch}; else exec $REAL "$@"; fi'
    agent = start_bridge(fleet, slurm, env=wrapped(tmp_path, sbatch=sbatch))
    job_id = fleet.submit(shell("echo once"))
    agent.process.wait(30)
    agent.start()
    assert (fleet.ended(job_id).result.verdict, fleet.output(job_id)) == ("clean", "once\n")
    assert len(slurm.jobs(job_id)) == copies


def test_an_outage_of_the_controller_loses_no_job(fleet, slurm):
    start_bridge(fleet, slurm, config=with_gates(fleet))
    gate, spec = gated(fleet, "echo done")
    running = fleet.started(spec)
    with slurm.outage():
        late = fleet.submit(shell("echo late"))
        wait_until(lambda: "Slurm does not answer" in (fleet.client.host("cluster").note or ""), 60)
        waiting_for(fleet, late, "Slurm")
        assert fleet.client.job(running).state == "running"
        gate.touch()
        assert (fleet.ended(running).result.verdict, fleet.output(running)) == ("clean", "up\ndone\n")
    assert (fleet.ended(late).result.verdict, fleet.output(late)) == ("clean", "late\n")


def test_a_node_without_a_driver_or_without_bubblewrap_runs_nothing(fleet, slurm, tmp_path):
    if shutil.which("nvidia-smi"):
        pytest.skip("this node has a driver")
    refusing = tmp_path / "refusing"
    env = wrapped(tmp_path, bwrap=f'[ -e {refusing} ] && exit 1; exec $REAL "$@"')
    bridge(fleet, slurm, env=env, sandboxed=True).start().wait_until_ready()
    job, output = fleet.run(shell("echo ran", gpus=1))
    assert (ending(job), output) == (("finished", "error", "not-ready"), "")
    assert f"compute node {slurm.node}" in job.result.message and "driver." in job.result.message

    refusing.touch()
    job, output = fleet.run(shell("echo ran"))
    assert (ending(job), output) == (("finished", "error", "no-sandbox"), "")


def test_an_allocation_whose_bridge_stays_away_is_given_up_and_its_job_runs_later(slurm, tmp_path):
    with running_fleet(tmp_path, heartbeat_s=0.5, lease_s=3, sweep_s=0.2) as fleet:
        agent = start_bridge(fleet, slurm, slurm_config=f'scratch_dir = "{tmp_path}/scratch"')
        other = slurm.occupy("--exclusive")
        job_id = fleet.submit(shell("echo once"))
        waiting_for(fleet, job_id, "is pending")
        agent.kill()
        slurm.run("scancel", other)
        wait_until(lambda: list(slurm.jobs(job_id).values()) == ["COMPLETED"], 60, "the node to give up")
        assert fleet.client.job(job_id).state == "queued"
        agent.start()
        assert (fleet.ended(job_id).result.verdict, fleet.output(job_id)) == ("clean", "once\n")
        assert not list((tmp_path / "scratch").iterdir())
