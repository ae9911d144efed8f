"""Looks a fault up in the catalog: its category, and its likely cause."""

from collections.abc import Iterable

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.catalog import KnownProblem
from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.diagnosis.frames import Frame


def category_of(name: str) -> str | None:
    problem = catalog.recognize("fault", name.lower())
    return problem.category if problem else None


def likely_cause(category: str, headline: str, frames: Iterable[Frame]) -> KnownProblem:
    stack = " ".join(f"{frame.signature} {frame.function} {frame.file}" for frame in frames)
    particular = catalog.recognize("cause", f"{headline}\n{stack}", category=category)
    return particular or catalog.get(f"fault.{category}")


def attribute(finding: Finding, problem: KnownProblem) -> Finding:
    finding.problem, finding.hint, finding.suggestion = problem.id, problem.advice or None, problem.suggestion
    return finding
