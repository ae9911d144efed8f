"""Runs the debugger as the job's options ask."""

import os

from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.kinds.debug import DEBUG, KIND
from gpudoctor.jobs.kinds.debug.commands import last_look, to_each_stop, to_read_core
from gpudoctor.jobs.kinds.debug.rules import LoadedProgram
from gpudoctor.jobs.kinds.debug.session import as_options, run_debugger, with_interpreter


def observe(job: JobContext) -> None:
    # Where another kind calls this, the user's tool options are for that kind's tool.
    own_options = job.spec.tool_args if job.kind.tool == KIND.tool else []
    run_debugger(job, DEBUG.name, [*own_options, *_commands(job)])
    if job.command:
        job.record.facts.append(LoadedProgram(os.path.basename(with_interpreter(job)[0])))


def _commands(job: JobContext) -> list[str]:
    """What the debugger is to do, as its options."""
    debug = job.spec.debug
    if debug.core:
        return as_options(to_read_core(debug, job.workdir / debug.core))
    ending = job.directory.path / "last-look.gdb"
    ending.write_text(last_look(debug))
    main = ["-x", str(job.workdir / debug.script)] if debug.script else as_options(to_each_stop(debug))
    return [*main, "-x", str(ending)]
