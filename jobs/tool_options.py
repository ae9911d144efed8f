"""Reads the user's `--tool-arg` words, so that our defaults give way to them and verdicts can name them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar

from gpudoctor.errors import UsageError

_SHORT = {
    "-c": "--launch-count",
    "-i": "--import",
    "-k": "--kernel-name",
    "-o": "--export",
    "-q": "--quiet",
    "-s": "--launch-skip",
}
RUNS_NOTHING = "it runs no program, and 'gpudoctor explain' reads saved reports"
OWN_FILE = "gpudoctor keeps that file in the job directory"
DROPS_EVIDENCE = "it drops the lines that show whether the tool attached"


class ToolOptions:
    """A tool's options, by their full names: both tools also take any unambiguous beginning of a name."""

    REFUSED: ClassVar[Mapping[str, str]]
    """What would keep a job from reading the tool's report, and why."""
    KNOWN: ClassVar[Sequence[str]]
    """The other options that gpudoctor sets or looks for."""

    def __init__(self, words: Sequence[str]) -> None:
        self._given = [(self._full_name(name), value) for name, value in _pairs(words)]

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._given)

    def values(self, name: str) -> list[str]:
        return [value for given, value in self._given if given == name]

    def value(self, name: str) -> str | None:
        return next(iter(self.values(name)), None)

    def without_given(self, defaults: Mapping[str, object]) -> list[str]:
        """The words for those `defaults` that the user did not set: the tools refuse an option twice."""
        kept = ((name, value) for name, value in defaults.items() if not self.values(name))
        return [word for name, value in kept for word in (name, str(value))]

    def validate(self) -> None:
        for name, reason in self.REFUSED.items():
            if self.values(name):
                raise UsageError(f"--tool-arg {name} cannot be used: {reason}.", "Leave it out.")

    def _full_name(self, name: str) -> str:
        meant = [full for full in (*self.KNOWN, *self.REFUSED) if full.startswith(name)]
        return meant[0] if len(meant) == 1 else name


def _pairs(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        if word.startswith("--"):
            name, _, value = word.partition("=")
        elif word.startswith("-"):
            name, value = _SHORT.get(word[:2], word[:2]), word[2:].lstrip("=")
        else:
            continue
        yield name, value or ("" if following.startswith("-") else following)
