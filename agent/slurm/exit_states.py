"""The ways in which a Slurm job can end, as a job's own state, verdict and reason."""

import dataclasses
from typing import NamedTuple

from gpudoctor.agent.attempt import EndState
from gpudoctor.agent.slurm.handover import Progress
from gpudoctor.agent.slurm.states import SlurmJob
from gpudoctor.jobs.result import Result, Verdict


class ExitState(NamedTuple):
    state: EndState
    verdict: Verdict
    reason: str
    message: str
    next_step: str | None = "Rerun it: gpudoctor jobs rerun {job}"


_NODE_FAILURE = ExitState("lost", "error", "node-failure", "{it} ended because its node failed.")
_BY_SLURM_STATE = {
    "PREEMPTED": ExitState("finished", "inconclusive", "preempted", "{it} was preempted."),
    "TIMEOUT": ExitState(
        "finished",
        "inconclusive",
        "time-limit",
        "{it} reached its time limit.",
        "Give it less to do, or ask the bridge's operator for a longer time_limit or another partition.",
    ),
    "DEADLINE": ExitState(
        "finished",
        "inconclusive",
        "time-limit",
        "{it} could not start in time to meet its deadline.",
        "Give a shorter --timeout, or ask the bridge's operator about --deadline in sbatch_options.",
    ),
    "NODE_FAIL": _NODE_FAILURE,
    "BOOT_FAIL": _NODE_FAILURE,
    "OUT_OF_MEMORY": ExitState(
        "finished",
        "error",
        "memory-limit",
        "{it} ran out of the memory that Slurm gave it.",
        "Give it less to do, or ask the bridge's operator to raise --mem in sbatch_options.",
    ),
    "CANCELLED": ExitState("cancelled", "inconclusive", "cancelled", "{it} was cancelled in Slurm."),
}

CANCELLED = ExitState("cancelled", "inconclusive", "cancelled", "The job was cancelled.", None)
SIGNALLED = ExitState("finished", "inconclusive", "interrupted", "{it} was stopped by a signal from outside.")
FORGOTTEN = ExitState("lost", "error", "job-lost", "Slurm no longer knows the job, and it left no result.")
DAMAGED = ExitState(
    "lost", "error", "job-lost", "The output of {it} did not cross the shared file system whole."
)
NO_RESULT = ExitState(
    "finished",
    "error",
    "no-result",
    "{it} ended without a result.",
    "Compute nodes must see the bridge's Python and its shared_dir, at the same paths. Tell the operator.",
)


def exit_state_of(
    progress: Progress | None, job: SlurmJob | None, *, was_cancelled: bool
) -> ExitState | None:
    """How a job that is over ended, by its node's last word and Slurm's. None if the node's result stands."""
    if progress and progress.is_clean:
        return None
    has_result = bool(progress and progress.last_completion)
    stands = has_result and progress and progress.left_undisturbed
    if was_cancelled:
        return None if stands else CANCELLED
    if job and job.end_state in _BY_SLURM_STATE:
        return _BY_SLURM_STATE[job.end_state]
    if has_result:
        return None if stands else SIGNALLED
    return NO_RESULT if job and job.is_over else FORGOTTEN


def apply_exit_state(result: Result, ending: ExitState, subject: str, job_id: str) -> Result:
    """Findings are kept, but the verdict cannot stand: the program's death may be all that it saw."""
    return dataclasses.replace(
        result,
        verdict=ending.verdict,
        reason=ending.reason,
        message=ending.message.format(it=subject),
        next_step=ending.next_step and ending.next_step.format(job=job_id),
    )
