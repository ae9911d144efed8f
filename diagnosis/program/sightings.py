"""Gathers the lines that show one known failure, from all processes."""

import re
from collections.abc import Callable

from gpudoctor.diagnosis.catalog import KnownProblem
from gpudoctor.diagnosis.program.mentions import has_error_level, is_handled, is_mention
from gpudoctor.diagnosis.program.recognition import Fit, Recognized, recognize_line
from gpudoctor.diagnosis.program.tracebacks import Traceback
from gpudoctor.diagnosis.program.trials import TORN_TRIAL, TRIALS_FILE, OtherLinks, References, Trials
from gpudoctor.diagnosis.quotes import Quote
from gpudoctor.diagnosis.streams import pid_of, rank_of

SIGHTING_LIMIT = 200
_RANK_LIMIT = 4096
_CAREFUL_LINES = 5000
"""Beyond these, a line that differs from an earlier one only in its digits is taken for the same."""
_SHAPE_LIMIT = 4096
_DIGITS = b"0123456789"


class Sighting:
    def __init__(self, recognized: Recognized, line: str, quote: Quote, traceback: Traceback | None) -> None:
        self.recognized, self.line, self.quote, self.traceback = recognized, line, quote, traceback
        self.rank = traceback.rank if traceback and traceback.rank is not None else rank_of(line)
        self.pid = pid_of(line)
        self.position = self.last_position = self.count = 0
        self.ranks: set[int] = set()
        self.is_warning = False
        """If so, it counts only if the entry that applies has the role `warning`."""
        self.trial: Sighting | None = None
        """The harmless trial that these lines only end."""
        self.sequel = ""
        """The rest of the message, if it goes on in later lines."""

    @property
    def words(self) -> str:
        """The line without its prefix."""
        start = self.recognized.start
        if self.traceback and self.traceback.line == self.line[: len(self.traceback.line)]:
            return self.line[len(self.traceback.line.rstrip()) - len(self.traceback.raised) :].strip()
        marks = list(re.finditer(r"\]:? |\]:|^\([^()]*\) | kernel: |\d\dZ |\| |^E  ", self.line[: start + 1]))
        return self.line[marks[-1].end() if marks else 0 :].strip()


class Sightings:
    def __init__(self, quote: Callable[[str], Quote]) -> None:
        self.left_out = 0
        self._quote = quote
        self._by_key: dict[tuple[object, ...], Sighting] = {}
        self.warnings: dict[str, Sighting] = {}
        """The first line of each known problem that was only warned of, or the first at an error's level."""
        self.last_clearing: dict[str, int] = {}
        """The position of the last line with each phrase that clears an entry."""
        self._lines = 0
        self._by_shape: dict[bytes, Sighting | None] = {}
        self._trials: dict[str, tuple[Sighting, Trials]] = {}
        """By the id of the problem whose lines end them."""
        self._other_links = OtherLinks()
        self._references = References()

    @property
    def has_trials(self) -> bool:
        return bool(self._trials)

    def all(self) -> list[Sighting]:
        return list(self._by_key.values())

    def fit_of(self, sighting: Sighting, held: set[str]) -> Fit | None:
        """The entry that applies, in a log that holds the phrases `held`."""
        for fit in sighting.recognized.fits:
            problem = fit.problem
            if not problem.has_context_in(held):
                continue
            last = max((self.last_clearing.get(words, -1) for words in problem.cleared_by), default=-1)
            if last <= sighting.last_position or sighting.traceback:
                return fit
            if problem.effect != "harmless":
                break
        return None

    def logged_error(self, held: set[str]) -> Quote | None:
        """A known problem that the program went on after, and logged as an error all the same."""
        errors = (each for each in self.warnings.values() if has_error_level(each.line))
        fits = ((each, self.fit_of(each, held)) for each in errors)
        return next((each.quote for each, fit in fits if fit and fit.problem.effect == "fault"), None)

    def add_if_repeated(self, line: str, position: int) -> bool:
        """Count a line of a flood, without reading it again."""
        if self._lines < _CAREFUL_LINES or (shape := _shape(line)) not in self._by_shape:
            return False
        self._other_links.read(line, position)
        if sighting := self._by_shape[shape]:
            sighting.count, sighting.last_position = sighting.count + 1, position
        return True

    def add(
        self,
        line: str,
        phrases: list[str],
        position: int,
        traceback: Traceback | None,
        *,
        is_excused: bool,
    ) -> Sighting | None:
        """`traceback` is the one whose message may hold the line. The lines around may excuse it."""
        self._lines += 1
        recognized = recognize_line(line, phrases)
        is_trials = self._references.read(line, position)
        may_be_torn = bool(recognized and recognized.fits[0].problem.id == TORN_TRIAL)
        if recognized and may_be_torn and not is_trials:
            recognized = recognized._replace(fits=recognized.fits[1:])
        sighting = None
        is_exception = bool(traceback and traceback.position == position)
        if recognized and (is_exception or not is_mention(line, recognized.start)):
            raised = traceback if is_exception else None
            is_warning = _is_warning(line, recognized, raised, is_excused)
            counts_anyway = not is_exception and any(fit.problem.role == "warning" for fit in recognized.fits)
            if is_warning or recognized.fits[-1].problem.effect == "note":
                self._keep_warning(line, recognized, position)
            if counts_anyway or not is_warning:
                sighting = self._count(line, recognized, position, traceback, is_warning)
                if sighting is None:
                    self.left_out += 1
                    return None
        if sighting and (self._begin_trial(sighting, line, position) or sighting.trial):
            return sighting
        if may_be_torn and is_trials:
            return sighting
        self._other_links.read(line, position)
        is_plain = not (may_be_torn or is_excused or TRIALS_FILE in line)
        if is_plain and self._lines >= _CAREFUL_LINES and len(self._by_shape) < _SHAPE_LIMIT:
            self._by_shape[_shape(line)] = sighting
        return sighting

    def forget_since(self, position: int) -> None:
        """For a part of the log that is known to have ended well."""
        self._by_key = {key: each for key, each in self._by_key.items() if each.position < position}
        self._by_shape.clear()
        self.warnings = {name: each for name, each in self.warnings.items() if each.position < position}
        self._trials.clear()

    def _begin_trial(self, sighting: Sighting, line: str, position: int) -> bool:
        problem = sighting.recognized.fits[0].problem
        endings = problem.explains if problem.effect == "harmless" else ()
        for ending in endings:
            words = next((line[line.index(phrase) :] for phrase in problem.phrases if phrase in line), line)
            self._trials.setdefault(ending, (sighting, Trials()))[1].add(words, position)
        return bool(endings)

    def _trial_ended_by(self, problem: KnownProblem, position: int) -> Sighting | None:
        trial = self._trials.get(problem.id)
        if trial is None or self._other_links.may_end_at(position):
            return None
        return trial[0] if trial[1].end_one(position) else None

    def _keep_warning(self, line: str, recognized: Recognized, position: int) -> None:
        name = recognized.fits[0].problem.id
        kept = self.warnings.get(name)
        if kept is None or (has_error_level(line) and not has_error_level(kept.line)):
            self.warnings[name] = Sighting(recognized, line, self._quote(line), None)
            self.warnings[name].position = position
        self.warnings[name].last_position = position

    def _count(
        self, line: str, recognized: Recognized, position: int, traceback: Traceback | None, is_warning: bool
    ) -> Sighting | None:
        problem, groups = recognized.fits[0]
        is_warning &= problem.role != "warning" or bool(problem.beside)
        trial = self._trial_ended_by(problem, position)
        key = (problem.id, recognized.error and recognized.error.code, is_warning, trial, *groups.values())
        rank = traceback.rank if traceback and traceback.rank is not None else rank_of(line)
        sighting = self._by_key.get(key)
        if sighting is None and len(self._by_key) >= SIGHTING_LIMIT:
            return None
        # Of one process's lines, that with a traceback tells the most.
        if sighting is None or (traceback and not sighting.traceback and sighting.rank in (None, rank)):
            better = Sighting(recognized, line, self._quote(line), traceback)
            better.position, better.is_warning = sighting.position if sighting else position, is_warning
            better.trial = trial
            if sighting:
                better.count, better.ranks = sighting.count, sighting.ranks
            sighting = self._by_key[key] = better
        sighting.count, sighting.last_position = sighting.count + 1, position
        if rank is not None and len(sighting.ranks) < _RANK_LIMIT:
            sighting.ranks.add(rank)
        if traceback and _explains(problem, position, traceback):
            for fit in (each for each in recognized.fits if each.problem.effect != "note"):
                traceback.root.is_recognized |= not fit.problem.beside
                traceback.root.recognized_beside.update(fit.problem.beside)
        return sighting


def _explains(problem: KnownProblem, position: int, traceback: Traceback) -> bool:
    """A launcher's line soon after an exception says nothing of it, unless that too only tells of a child."""
    is_own_line = traceback.position == position
    return problem.role != "aftermath" or is_own_line or "CalledProcessError" in traceback.raised


def _is_warning(line: str, recognized: Recognized, raised: Traceback | None, is_excused: bool) -> bool:
    if recognized.fits[0].problem.effect == "note":
        return True
    # After a sticky error no CUDA call works, whatever the program does about it.
    if recognized.error and recognized.error.sticky:
        return False
    if raised:
        return raised.is_handled and not raised.is_ignored
    return is_excused or is_handled(line, recognized.start)


def _shape(line: str) -> bytes:
    return line.encode(errors="replace").translate(None, _DIGITS)
