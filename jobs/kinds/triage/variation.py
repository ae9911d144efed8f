"""Output that differs between the runs that triage has made anyway. Alone, that is no fault."""

from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.output_lines import QUOTE_CHARS, changed_lines, lines_of
from gpudoctor.text import plural


def note_variation(job: JobContext) -> None:
    first, *later = job.record.runs
    # A run whose memory was filled, or that a tool ended or found a fault in, differs for that reason.
    alike = (
        step
        for step in later
        if not step.is_probe and not step.exit.cut_by and step.exit.code == first.exit.code
    )
    lines = lines_of(job, first)
    for step in alike:
        if step.name in job.saved_output and (changed := changed_lines(lines, lines_of(job, step))):
            one, other = (line[:QUOTE_CHARS] for line in changed[0])
            job.record.notes.append(
                f"The output varies from run to run, in {plural(len(changed), 'line')}: '{one}', and under "
                f"{step.name} '{other}'. Unseeded random numbers and float atomics do that, and so do races."
            )
            return
