"""Runs the program with no tool attached."""

from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kinds.run import KIND, RUN
from gpudoctor.jobs.record import StepRecord


def observe(job: JobContext) -> None:
    run_alone(job, RUN.name, job.command)


def run_alone(job: JobContext, name: str, command: list[str]) -> StepRecord:
    step = StepRecord(name, command, KIND.name)
    step.seen = job.observation(job.run_program(step, KIND))
    return step
