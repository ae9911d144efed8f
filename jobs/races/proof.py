"""A program for the doctor's `--deep`: it checks the command in its arguments, and answers with the races."""

import sys
import tempfile
import threading
from pathlib import Path

from gpudoctor.checks.isolated import say
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.runner import run_in_this_process
from gpudoctor.jobs.spec import JobSpec, SanitizeOptions


def main(command: list[str]) -> None:
    spec = JobSpec("sanitize", command, sanitize=SanitizeOptions(tool="globalrace"))
    directory = JobDirectory(Path(tempfile.mkdtemp(dir=Path.cwd())))
    result = run_in_this_process(
        spec, directory, output=lambda chunk: None, cancel=threading.Event(), preflighted=True
    )
    print(result.message)
    for finding in result.findings:
        if finding.category == "race" and not finding.benign:
            say(race_in=finding.kernel)


if __name__ == "__main__":
    main(sys.argv[1:])
