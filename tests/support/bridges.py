"""The Slurm bridge as a process, and ways to watch and disturb its calls to Slurm."""

import os
import re
from pathlib import Path

from support import require, wait_until


def bridge(fleet, slurm, *args, config="", slurm_config="", env=None, **options):
    """A bridge that has yet to start."""
    table = f"{config}\n[slurm]\npoll_interval = 1\nshared_dir_lag = 1\n{slurm_config}"
    env = slurm.env | (env or {})
    return fleet.agent("cluster", "--executor", "slurm", *args, config=table, env=env, **options)


def start_bridge(*args, **options):
    return bridge(*args, **options).start().wait_until_ready()


def wrapped(directory, **scripts):
    """An environment in which each named program is a shell script, with the real one as $REAL."""
    directory = Path(directory, "wrappers")
    directory.mkdir(exist_ok=True)
    for program, script in scripts.items():
        (directory / program).write_text(f"#!/bin/sh\nREAL={require(program)}\n{script}\n")
        (directory / program).chmod(0o755)
    return {"PATH": f"{directory}{os.pathsep}{os.environ['PATH']}"}


def waiting_for(fleet, job_id, pattern):
    """The job, once it gives this reason for waiting."""

    def look():
        job = fleet.client.job(job_id)
        assert not job.result, job.result
        return re.search(pattern, job.waiting or "") and job

    return wait_until(look, 60, f"the job to wait for {pattern}")


def slurm_id(slurm, job_id):
    (only,) = wait_until(lambda: slurm.jobs(job_id), 30, "the Slurm job")
    return only


def handovers(agent):
    return list(agent.state_dir.glob("slurm/*/*"))
