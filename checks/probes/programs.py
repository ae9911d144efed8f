"""Starting a program to learn whether it works, and which version it is."""

import os
import re
import signal
from collections.abc import Sequence
from typing import NamedTuple

from gpudoctor.checks.host import Host
from gpudoctor.checks.locate import Found, first_program, install_roots, is_program, program_candidates
from gpudoctor.process import ChildRun
from gpudoctor.text import printable

EXCERPT_CHARACTERS = 240


class Trouble(NamedTuple):
    """How a child failed, as the rest of a sentence that starts with its name."""

    text: str
    hung: bool = False
    printed_no_version: bool = False


class Program(NamedTuple):
    name: str
    found: Found | None = None
    version: str | None = None
    trouble: Trouble | None = None
    output: str = ""
    searched: Sequence[str] = ()
    others: Sequence[str] = ()
    """Copies that are not used."""


def trouble_of(run: ChildRun) -> Trouble | None:
    if run.status == 0:
        return None
    if run.status is None:
        return Trouble(run.trouble or "", run.timed_out)
    if run.status < 0:
        return Trouble(f"crashed ({signal.strsignal(-run.status)})")
    said = excerpt(run.output)
    return Trouble(f"exited with code {run.status}" + (f": {said}" if said else ""))


def excerpt(output: str) -> str:
    """The line that best says what went wrong, safe to show."""
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    telling = (line for line in lines if re.search(r"(?i)error|not found|no such|fail|unable|cannot", line))
    return printable(next(telling, lines[0] if lines else "")[:EXCERPT_CHARACTERS]).rstrip(".")


def start(host: Host, name: str, candidates: Sequence[Found], pattern: str, *args: str) -> Program:
    """Run the first candidate that exists. The first group of `pattern` is the version in its output."""
    found = first_program(candidates)
    if not found:
        places = ("PATH" if place.rule == "PATH" else os.path.dirname(place.path) for place in candidates)
        return Program(name, searched=list(dict.fromkeys(places)))
    run = host.run(found.path, *(args or ["--version"]))
    match = re.search(pattern, run.output)
    trouble = trouble_of(run)
    if not (trouble or match):
        trouble = Trouble(
            f"printed no version: {excerpt(run.output) or 'nothing at all'}", printed_no_version=True
        )
    version = match[1] if match and not trouble else None
    return Program(name, found, version, trouble, run.output[: 1 << 16])


def start_cuda_program(host: Host, name: str, pattern: str) -> Program:
    candidates = program_candidates(host, name)
    program = start(host, name, candidates, pattern)
    if program.version:
        return program
    everywhere = [*candidates, *(root.below(f"bin/{name}") for root in install_roots(host))]
    copies = {
        os.path.realpath(copy.path): copy.path for copy in reversed(everywhere) if is_program(copy.path)
    }
    if program.found:
        copies.pop(os.path.realpath(program.found.path), None)
    return program._replace(others=list(copies.values())[::-1])
