"""Judgements and phrases that several checks share."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpudoctor.checks import fixes
from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes.programs import Program, Trouble
from gpudoctor.checks.probes.system import System

if TYPE_CHECKING:
    from gpudoctor.checks.report import Gpu

LONGER_TIMEOUT = "If it is only slow, give it longer with --timeout SECONDS."


def broken(subject: str, trouble: Trouble, fix: str) -> Outcome:
    """A hang leaves the answer unknown; any other trouble is a failure."""
    if trouble.hung:
        return Outcome("unknown", f"{subject} {trouble.text}.", f"{LONGER_TIMEOUT}\n{fix}")
    return Outcome("fail", f"{subject} {trouble.text}.", fix)


def judge_start(program: Program, system: System) -> Outcome:
    """Passes if a program of the toolkit was found and started."""
    switch = _switch_to(program.others[0], program.name) if program.others else None
    if not program.found:
        elsewhere = f" There is a copy at {program.others[0]}." if program.others else ""
        fix = switch or fixes.install(system, program.name)
        outcome = Outcome("fail", f"{program.name} was not found.{elsewhere}", fix)
    elif program.trouble:
        fix = switch or fixes.reinstall(system, program.name)
        outcome = broken(f"{program.name} at {program.found}", program.trouble, fix)
    else:
        off_path = "" if program.found.rule == "PATH" else "; it is not on PATH"
        outcome = Outcome("pass", f"{program.name} {program.version} at {program.found}{off_path}.")
    return about(program, outcome)


def about(program: Program, outcome: Outcome) -> Outcome:
    """`outcome` with the program's particulars as evidence."""
    path, rule = program.found or (None, None)
    return outcome.of_version(program.name, program.version).noting(
        path=path,
        chosen_by=rule,
        version=program.version,
        searched=program.searched,
        other_copies=program.others,
    )


def name_gpus(gpus: Sequence["Gpu"]) -> str:
    """Each model once, with its count and compute capability."""
    kinds = [f"{gpu.name} (compute capability {gpu.compute_capability or 'unknown'})" for gpu in gpus]
    counts = {kind: kinds.count(kind) for kind in kinds}
    return ", ".join(kind if count == 1 else f"{count} × {kind}" for kind, count in counts.items())


def _switch_to(copy: str, name: str) -> str:
    if os.path.basename(copy) == name:
        return fixes.prepend_path("PATH", os.path.dirname(copy))
    return f"{copy} works. Link it as {name} in a directory that is early on PATH."
