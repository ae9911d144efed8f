"""Slurm's commands, and how to read their answers. Nothing here needs slurmdbd."""

import os
import re
import shutil
from collections.abc import Collection, Sequence
from typing import NamedTuple

from gpudoctor.agent.slurm.states import SlurmJob
from gpudoctor.errors import GpuDoctorError
from gpudoctor.process import run_child

TIMEOUT_S = 120.0
"""Longer than a client's own retries while a backup controller takes over."""

# sbatch gives its environment to the job, and SBATCH_ and SQUEUE_ variables would change what is asked.
_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "KRB5CCNAME"),
    *("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_SACK_SOCKET"),
)
# Slurm's words for what passes by itself: a controller out of reach, busy or paused, or a full quota of jobs.
_TRANSIENT = re.compile(
    r"unable to contact|timed out|connection re|connect failure|zero bytes|communication|missing socket"
    r"|message (send|receive) failure|munge|authentication|standby mode|temporarily|rate limit exceeded"
    r"|job record, try again|submissions disabled|partition not available|(Max|Grp)SubmitJob",
    re.IGNORECASE,
)
# A reason is free text, and can hold the separator.
_JOB_LINE = re.compile(r"^(\d+)\|([^|\s]+)\|(.*)\|([^|\n]*)\|([^|\s]+)$", re.MULTILINE)
_PARTITION_LINE = re.compile(r"^([^|\s*]+)(\*?)\|(\S+)$", re.MULTILINE)


class SlurmError(GpuDoctorError):
    reason = "slurm-refused"

    def __init__(self, message: str, *, is_transient: bool) -> None:
        super().__init__(message, "Ask the bridge's operator to compare its [slurm] settings with the job.")
        self.is_transient = is_transient


class Partition(NamedTuple):
    name: str
    is_default: bool
    max_minutes: int | None


def require_commands() -> None:
    for program in ("sbatch", "squeue", "scancel", "sinfo"):
        if not shutil.which(program):
            raise GpuDoctorError(
                f"Slurm's {program} is not on PATH.",
                "Start the bridge on a login node, with Slurm's module loaded if there is one.",
                reason="no-slurm",
            )


def submit(options: Sequence[str]) -> str:
    """The new job's id. After an error that `is_transient`, the job may exist all the same."""
    found = re.search(r"^(\d+)(;\S+)?$", _run("sbatch", "--parsable", *options), re.MULTILINE)
    if not found:
        raise SlurmError("sbatch named no job.", is_transient=False)
    return found[1]


def list_jobs(names: Collection[str]) -> list[SlurmJob]:
    """This user's jobs of these names. The controller remembers an ended one for MinJobAge."""
    options = ("--noheader", "--all", "--states=all", "--format=%i|%T|%r|%N|%j")
    listing = _run("squeue", *options, f"--user={os.getuid()}", f"--name={','.join(names)}")
    return [SlurmJob(*fields) for fields in _JOB_LINE.findall(listing)]


def cancel(name: str) -> None:
    _run("scancel", f"--user={os.getuid()}", f"--name={name}")


def interrupt(job_id: str) -> None:
    """Signal the batch script alone, which then winds the job up in order."""
    _run("scancel", "--batch", "--signal=INT", job_id)


def list_partitions() -> list[Partition]:
    listing = _run("sinfo", "--noheader", "--all", "--format=%P|%l")
    return [
        Partition(name, bool(star), _minutes(most)) for name, star, most in _PARTITION_LINE.findall(listing)
    ]


def _minutes(limit: str) -> int | None:
    found = re.fullmatch(r"(?:(\d+)-)?(?:(\d+):)?(\d+):\d+", limit)
    if not found:
        return None
    days, hours, minutes = (int(part or 0) for part in found.groups())
    return (days * 24 + hours) * 60 + minutes


def _run(*argv: str) -> str:
    variables = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    run = run_child(argv, timeout_s=TIMEOUT_S, env=variables, cwd="/")
    if run.status == 0:
        return run.output
    lines = [re.sub(rf"^{argv[0]}: (error: )?", "", line) for line in run.output.strip().splitlines()[-3:]]
    said = run.trouble or "; ".join(lines)[-400:].rstrip(".") or f"exit code {run.status}"
    was_cut_off = run.status is None or run.status < 0
    raise SlurmError(f"{argv[0]}: {said}.", is_transient=was_cut_off or bool(_TRANSIENT.search(said)))
