"""The problems that one transcript showed."""

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.catalog import KnownProblem


class ProblemsSeen(dict[str, KnownProblem]):
    """The first problem for each reason, in the order in which they came."""

    def add(self, problem: KnownProblem) -> None:
        self.setdefault(problem.reason, problem)

    def note(self, problem_id: str, words: str = "") -> None:
        self.add(catalog.get(problem_id).quoting(words))

    def worst(self) -> KnownProblem | None:
        """A tool's error before any other, and else the first: later ones tend to follow from it."""
        return min(
            self.values(),
            key=lambda problem: (problem.effect != "tool-error", problem.reason == "unknown-record"),
            default=None,
        )


def cut_short(sign: str) -> KnownProblem:
    return catalog.get("report.cut-short").quoting(sign)
