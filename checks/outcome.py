"""What a check concludes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

Status = Literal["pass", "warn", "fail", "skip", "unknown"]
FAILING = ("fail", "unknown")


class Outcome(NamedTuple):
    status: Status
    summary: str
    fix: str | None = None
    evidence: Mapping[str, Any] = {}
    versions: Mapping[str, str | None] = {}
    """Versions for the report's `versions`, by component."""
    breaks: Sequence[str] | None = None
    """For a failure that harms only some of the check's purposes: those."""
    gpus: Sequence[str] = ()
    """For a failure of single GPUs: their UUIDs. A card's UUID covers its MIG instances."""
    gpu_absent: bool = False
    """Whether this shows the host to have no NVIDIA card or driver at all, rather than a broken one."""
    rates: Mapping[str, Mapping[str, float]] = {}
    """What the load test measured, by the GPU's UUID."""

    def noting(self, **evidence: Any) -> "Outcome":
        """This outcome with more evidence. What is None or empty is left out."""
        known = {name: value for name, value in evidence.items() if value not in (None, "", [], {}, ())}
        return self._replace(evidence={**known, **self.evidence})

    def of_version(self, component: str, version: str | None) -> "Outcome":
        return self._replace(versions={**self.versions, component: version})


def worst_of(problems: Iterable[Outcome]) -> Outcome | None:
    """Several problems of one check as one outcome, the worst first. None if there is none."""
    ranked = sorted(problems, key=lambda problem: ("fail", "unknown", "warn").index(problem.status))
    if not ranked:
        return None
    summaries = dict.fromkeys(problem.summary for problem in ranked)
    commands = dict.fromkeys(problem.fix for problem in ranked if problem.fix)
    return Outcome(ranked[0].status, " ".join(summaries), "\n".join(commands) or None)
