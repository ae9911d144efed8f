"""Running a module of `checks.isolated` in a child process, and reading its answers."""

import json
import os
import sys
from typing import Any, NamedTuple

import gpudoctor
from gpudoctor.checks import isolated
from gpudoctor.checks.host import Host
from gpudoctor.checks.probes.programs import Trouble, trouble_of
from gpudoctor.process import ChildRun


class Answers(NamedTuple):
    """What a module said, up to the point where it ended, hung or crashed."""

    records: list[dict[str, Any]]
    output: str
    """Whatever else was printed."""
    trouble: Trouble | None

    @property
    def merged(self) -> dict[str, Any]:
        return {name: value for record in self.records for name, value in record.items()}


def ask(host: Host, module: str, *args: str) -> Answers:
    return whole_answers(host.run(*isolated_command(module, *args)))


def whole_answers(run: ChildRun) -> Answers:
    """For a module that ends with `finish()`. Exit code 0 proves nothing, since a library can call exit."""
    answers = answers_of(run)
    if answers.records[-1:] == [{"finished": True}]:
        return answers._replace(records=answers.records[:-1])
    return answers._replace(trouble=answers.trouble or Trouble("ended the process without an answer"))


def isolated_command(module: str, *args: str) -> list[str]:
    """The command that runs the module's `main(*args)` in a bare interpreter."""
    home = os.path.dirname(gpudoctor.__path__[0])
    code = f"import sys; sys.path.append({home!r}); from {isolated.__name__}.{module} import main"
    flags = "-ISB" if sys.dont_write_bytecode else "-IS"
    return [sys.executable, flags, "-c", f"{code}; main(*sys.argv[1:])", *args]


def answers_of(run: ChildRun) -> Answers:
    lines, mark = run.output.split("\n"), isolated.MARK
    # The last line has no newline, so it may be cut short.
    records = [json.loads(line.removeprefix(mark)) for line in lines[:-1] if line.startswith(mark)]
    output = "\n".join(line for line in lines if line and not line.startswith(mark))
    return Answers(records, output, trouble_of(run._replace(output=output)))
