"""How quick a remote job is on loopback, beside Slurm, and what an idle agent costs."""

import argparse
import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from gpudoctor.jobs.spec import JobSpec
from support import ROOT
from support.agents import running_fleet, shell
from support.slurm import one_node_slurm

MIB = 1 << 20
TRANSCRIPT_BYTES = 60 * MIB
PRINT_TIMES = "import time\nfor _ in range(100): print(time.monotonic(), flush=True); time.sleep(0.03)"


def row(name: str, value: str, target: str = "") -> None:
    print(f"{name:<52}{value:>12}  {target}", flush=True)


def median_s(call, runs: int, rest_s: float = 0.0) -> str:
    times = []
    for _ in range(runs):
        time.sleep(rest_s)
        began = time.monotonic()
        call()
        times.append(time.monotonic() - began)
    return f"{statistics.median(times):.3f} s"


def trivial_jobs(fleet, runs: int) -> None:
    def through_python() -> None:
        assert fleet.ended(fleet.submit(JobSpec("run", ["true"], gpus=0))).result.verdict == "clean"

    def through_cli() -> None:
        fleet.cli("run", "--remote", "--gpus", "0", "--", "true", check=True)

    row("submit to result, Python client, idle agent", median_s(through_python, runs, 0.4), "at most 0.15 s")
    row("the same, back to back", median_s(through_python, runs))
    row("the whole command line call", median_s(through_cli, runs), "at most 0.7 s")


def slurm_jobs(runs: int) -> None:
    try:
        with one_node_slurm() as slurm:
            row("srun", median_s(lambda: slurm.run("srun", "true"), runs, 0.4))
            row("sbatch --wait", median_s(lambda: slurm.run("sbatch", "--wait", "--wrap", "true"), 3))
    except (pytest.skip.Exception, subprocess.CalledProcessError) as why:
        row("srun, sbatch --wait", "not run", str(why))


def line_delay(fleet) -> None:
    delays = []
    for chunk in fleet.client.follow(fleet.submit(JobSpec("run", ["python3", "-c", PRINT_TIMES], gpus=0))):
        delays += [time.monotonic() - float(line) for line in chunk.split()]
    row(
        "a printed line to a follower, p95",
        f"{statistics.quantiles(delays, n=20)[-1]:.3f} s",
        "at most 0.25 s",
    )


def throughput(fleet, agent: psutil.Process) -> None:
    before = peak = agent.memory_info().rss
    began, received = time.monotonic(), 0
    job_id = fleet.submit(
        shell(f"yes 'step 1234 loss 0.5678 lr 0.0001 of some training' | head -c {TRANSCRIPT_BYTES}")
    )
    for chunk in fleet.client.follow(job_id):
        received += len(chunk)
        peak = max(peak, agent.memory_info().rss)
    assert received == TRANSCRIPT_BYTES
    row(
        "60 MiB of output, submit to follower",
        f"{received / 1e6 / (time.monotonic() - began):.0f} MB/s",
        "50 or more",
    )
    row("growth of the agent's memory meanwhile", f"{(peak - before) / MIB:.0f} MiB", "flat")


def idle(agent: psutil.Process, seconds: float) -> None:
    time.sleep(1)
    before = sum(agent.cpu_times()[:4])
    time.sleep(seconds)
    row(
        f"idle agent over {seconds:g} s, of one core",
        f"{(sum(agent.cpu_times()[:4]) - before) / seconds:.2%}",
        "under 0.5%",
    )
    row("idle agent, resident", f"{agent.memory_info().rss / MIB:.0f} MiB", "under 70 MiB")
    family = [agent, *agent.children(recursive=True)]
    row(
        "with its waiting runner, proportional",
        f"{sum(one.memory_full_info().pss for one in family) / MIB:.0f} MiB",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=11)
    parser.add_argument("--idle", type=float, default=26, metavar="SECONDS")
    args = parser.parse_args()
    for package in ("gpudoctor", "agent", "checks", "cli", "coordinator", "jobs", "remote"):
        compileall.compile_dir(ROOT / package, quiet=1)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_STATE_HOME"] = f"{directory}/state"
        with running_fleet(Path(directory)) as fleet:
            agent = psutil.Process(fleet.start_agent().process.pid)
            row("sandbox", fleet.client.host("gpu1").offer.sandbox)
            trivial_jobs(fleet, args.runs)
            slurm_jobs(args.runs)
            line_delay(fleet)
            throughput(fleet, agent)
            idle(agent, args.idle)


if __name__ == "__main__":
    main()
