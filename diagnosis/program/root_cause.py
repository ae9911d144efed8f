"""Puts a program's failures in order: the first is the one that the others follow from."""

import re
from typing import NamedTuple

from gpudoctor.diagnosis.catalog import KnownProblem
from gpudoctor.diagnosis.causes import attribute
from gpudoctor.diagnosis.cuda_errors import STICKY
from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.diagnosis.frames import base_name
from gpudoctor.diagnosis.observation import ProgramReport
from gpudoctor.diagnosis.program.crashes import first_to_fail, python_crash, rust_crash
from gpudoctor.diagnosis.program.failures import Failures
from gpudoctor.diagnosis.program.memory import read_shortage
from gpudoctor.diagnosis.program.places import (
    failed_call_in,
    mark_as_awaited,
    mark_as_surfaced,
    origin_of,
    place_at,
    waits_for_jax,
)
from gpudoctor.diagnosis.program.sightings import Sighting
from gpudoctor.diagnosis.program.suspects import suspects_in
from gpudoctor.diagnosis.program.tracebacks import Traceback
from gpudoctor.diagnosis.quotes import Quote
from gpudoctor.diagnosis.streams import describe_ranks, rank_of_file
from gpudoctor.text import plural

_MESSAGE_CHARS = 300
_DID_NOT_LOAD = (
    r"No module named|cannot import name|cannot open shared object|undefined symbol|DLL load failed"
)
_CUPYS_COPY = ".cubin.cu"
"""CuPy compiles a kernel from a temporary file."""
_AT_WORK = ("out-of-memory", "illegal-address", "misaligned", "device-fault", "assert")
_CUT_OFF = "The log ends within a traceback, before its exception. The lines after that would say more."


class _Tier:
    """A failure of a lower tier can cause those of the higher ones."""

    HARDWARE, ASSERT, CAUSE, PRINTED_ERROR, UNKNOWN_CRASH, WARNING, SYMPTOM, VAGUE, AFTERMATH = range(9)


_TIER_OF_ROLE = {
    "cause": _Tier.CAUSE,
    "warning": _Tier.WARNING,
    "symptom": _Tier.SYMPTOM,
    "vague": _Tier.VAGUE,
    "aftermath": _Tier.AFTERMATH,
}


class _Failure(NamedTuple):
    finding: Finding
    tier: int
    position: int
    quotes: list[Quote]
    problem: KnownProblem | None = None
    sighting: Sighting | None = None


def report_on(seen: Failures, held: set[str], ending: list[str]) -> ProgramReport:
    """`held` are the catalog's phrases that the log holds, and `ending` its last lines."""
    asserts = seen.asserts.findings() if seen.asserts else []
    first_assert = [seen.asserts.first_line] if seen.asserts and seen.asserts.first_line else []
    sighted = [failure for each in seen.sightings.all() if (failure := _from_sighting(each, held, seen))]
    sighted = _without_harmless(sighted)
    failures = [
        *_from_kernel_log(seen),
        *(_Failure(each, _Tier.ASSERT, 0, first_assert) for each in asserts),
        *sighted,
    ]
    for each in seen.tracebacks.latest.values():
        each.root.is_recognized |= not held.isdisjoint(each.root.recognized_beside)
    traceback = first_to_fail(seen.tracebacks.latest.values(), seen.ranks.first_failed)
    crash, unknown = _crash(seen, held, traceback, sighted)
    failures = _with_survived_last(_without_explained([*failures, *unknown]))
    failures.sort(key=lambda each: (each.tier, each.position))
    _place(failures, crash)
    errors = [each.finding for each in sighted if each.finding.error_code]
    errors.sort(key=lambda finding: finding.error_code not in STICKY)
    other = seen.unhandled_traceback or seen.sightings.logged_error(held) or seen.failed_commands.first
    report = ProgramReport(
        asserts, errors, crash, notes=_notes(seen), death=seen.deaths.first, other_failure=other
    )
    if not failures or failures[0].tier >= _Tier.VAGUE:
        report = report._replace(suspects=suspects_in(seen, held, ending))
    if not failures:
        return report._replace(evidence=[str(seen.exception_lines[traceback])] if traceback else [])
    root = failures[0]
    if root.finding.rank is None and root.finding.category != "collective" and root.quotes:
        root.finding.rank = rank_of_file(root.quotes[0].file)
    # torchrun names the first rank to exit, and after a timeout that is only one of those that waited.
    if root.finding.rank is None and root.finding.category not in ("collective", "hardware"):
        root.finding.rank = seen.ranks.first_failed
    if root.finding.rank is not None and root.finding.rank == seen.ranks.first_failed:
        root.finding.pid = root.finding.pid or seen.ranks.first_failed_pid
    if root.sighting and len(root.sighting.ranks) > 1 and root.finding.category != "collective":
        report = report._replace(notes=[*report.notes, f"It shows in {describe_ranks(root.sighting.ranks)}."])
    if later := _other_ending(seen, traceback, root):
        report = report._replace(notes=[*report.notes, later])
    causes = [each.finding for each in failures if not _is_echo(each, root)]
    fix = root.problem.fix if root.problem else ""
    return report._replace(causes=causes, fix=fix, evidence=list(map(str, root.quotes)))


def _from_sighting(sighting: Sighting, held: set[str], seen: Failures) -> _Failure | None:
    fit, error = seen.sightings.fit_of(sighting, held), sighting.recognized.error
    if fit is None or fit.problem.effect == "note" or (sighting.is_warning and fit.problem.role != "warning"):
        return None
    problem, quotes = fit.problem.filled(fit.groups), [sighting.quote]
    if error and sighting.traceback and problem == error.problem():
        problem = error.problem(failed_call_in(sighting.traceback))
    words = f"{sighting.words} {sighting.sequel}"[:_MESSAGE_CHARS]
    finding = Finding(problem.category or "api-error", words.rstrip(".:! "))
    finding.count, finding.rank, finding.pid = sighting.count, sighting.rank, sighting.pid
    if "FILE" in fit.groups and "LINE" in fit.groups and not fit.groups["FILE"].endswith(_CUPYS_COPY):
        finding.file, finding.line = fit.groups["FILE"], int(fit.groups["LINE"][:9])
    finding.error_code = error.code if error else None
    if error and (problem.codes or problem.id.startswith("cuda.")):
        finding.message = f"The program reported {error.names[0]} ({error.code}): {error.text}"
    if shortage := read_shortage(problem, f"{sighting.line} {sighting.sequel}"):
        problem, finding.message = shortage
    elif problem.id == "distributed.timeout" and (timeout := seen.ranks.timeout()):
        problem, finding.message, finding.rank, quotes = timeout
    attribute(finding, problem)
    return _Failure(finding, _tier(problem, sighting), sighting.position, quotes, problem, sighting)


def _tier(problem: KnownProblem, sighting: Sighting) -> int:
    error = sighting.recognized.error
    # A program may print a call's error and go on.
    if error and problem.role == "cause" and not (error.sticky or sighting.traceback):
        return _Tier.PRINTED_ERROR if problem.category == "api-error" else _Tier.CAUSE
    return _Tier.CAUSE if problem.role == "warning" and sighting.traceback else _TIER_OF_ROLE[problem.role]


def _from_kernel_log(seen: Failures) -> list[_Failure]:
    return [
        _Failure(
            attribute(finding, problem),
            _Tier.HARDWARE if problem.role == "cause" else _TIER_OF_ROLE[problem.role],
            position,
            [quote],
            problem,
        )
        for position, (finding, problem, quote) in enumerate(seen.events)
        if problem.effect == "fault"
    ]


def _crash(
    seen: Failures, held: set[str], traceback: Traceback | None, sighted: list[_Failure]
) -> tuple[Finding | None, list[_Failure]]:
    """The crash on the host; and that as a failure, if it is unknown and other processes failed after it."""
    if traceback is None:
        return rust_crash(seen.panic, held), _cut_off_build(seen)
    crash = python_crash(traceback)
    quote = seen.exception_lines[traceback]
    # The order of separate files says nothing of time.
    after = [
        each.position > traceback.position or each.quotes[0].file != quote.file
        for each in sighted
        if each.tier == _Tier.AFTERMATH
    ]
    if traceback.is_recognized or traceback.is_wrapper:
        return crash, []
    if problem := origin_of(traceback):
        finding = attribute(python_crash(traceback), problem)
        finding.category = problem.category or finding.category
        return crash, [_Failure(finding, _Tier.VAGUE, traceback.position, [quote], problem)]
    if not (after and all(after)):
        return crash, []
    crash.hint = "This process failed first, and the others' errors follow from that."
    return crash, [_Failure(crash, _Tier.UNKNOWN_CRASH, traceback.position, [quote])]


def _cut_off_build(seen: Failures) -> list[_Failure]:
    """Whatever is raised beneath a compiler fails the build, so its frames tell that much."""
    traceback = seen.tracebacks.cut_off()
    problem = origin_of(traceback) if traceback and not traceback.is_handled else None
    if not (traceback and problem and problem.category == "build-error"):
        return []
    finding = Finding("build-error", f"A traceback is cut off in {base_name(traceback.frames[0].file or '')}")
    return [
        _Failure(
            attribute(place_at(finding, traceback.frames), problem),
            _Tier.VAGUE,
            traceback.position,
            [],
            problem,
        )
    ]


def _other_ending(seen: Failures, traceback: Traceback | None, root: _Failure) -> str | None:
    """The program went on after the root cause's line, and ended with an exception that is not known."""
    if not (traceback and root.sighting) or traceback.is_recognized or traceback.is_wrapper:
        return None
    if traceback.position < root.position:
        return None
    return f"A later exception may or may not follow from that. {seen.exception_lines[traceback]}"


def _without_harmless(failures: list[_Failure]) -> list[_Failure]:
    """What follows from a harmless line is harmless too."""
    harmless = {each.sighting for each in failures if each.problem and each.problem.effect == "harmless"}
    return [
        each
        for each in failures
        if each.sighting and harmless.isdisjoint((each.sighting, each.sighting.trial))
    ]


def _without_explained(failures: list[_Failure]) -> list[_Failure]:
    kept = dict(enumerate(failures))
    for index, cause in enumerate(failures):
        explains = cause.problem.explains if cause.problem and index in kept else ()
        for other in [n for n, each in kept.items() if each.finding.problem in explains and n != index]:
            kept[index] = _in_place_of(kept[index], kept.pop(other))
    return list(kept.values())


def _with_survived_last(failures: list[_Failure]) -> list[_Failure]:
    """A program that went on to run work on the GPU had got over the optional parts that did not load."""
    latest = max((each.position for each in failures if _shows_work(each)), default=-1)

    def was_survived(failure: _Failure) -> bool:
        is_earlier = failure.tier == _Tier.CAUSE and failure.position < latest
        return bool(is_earlier and failure.sighting and re.search(_DID_NOT_LOAD, failure.sighting.line))

    return [each._replace(tier=_Tier.PRINTED_ERROR) if was_survived(each) else each for each in failures]


def _shows_work(failure: _Failure) -> bool:
    return failure.tier <= _Tier.CAUSE and failure.finding.category in _AT_WORK


def _in_place_of(cause: _Failure, effect: _Failure) -> _Failure:
    tier, position = min((cause.tier, cause.position), (effect.tier, effect.position))
    cause.finding.error_code = cause.finding.error_code or effect.finding.error_code
    sighting = cause.sighting if cause.sighting and cause.sighting.traceback else effect.sighting
    return cause._replace(
        tier=tier, position=position, quotes=cause.quotes + effect.quotes, sighting=sighting
    )


def _place(failures: list[_Failure], crash: Finding | None) -> None:
    """Give each its line of the host's source, and an assert the process in which it surfaced."""
    raised = [each.sighting for each in failures if each.sighting and each.sighting.traceback]
    raised.sort(key=lambda each: each.position)
    for each in failures:
        finding = each.finding
        sighting = next(iter(raised), None) if each.tier == _Tier.ASSERT else each.sighting
        if sighting and sighting.traceback:
            place_at(finding, sighting.traceback.frames)
            finding.rank = sighting.rank if finding.rank is None else finding.rank
            finding.pid = finding.pid or sighting.pid
        elif crash and crash.message.startswith("Rust") and (finding.error_code or each.tier == _Tier.ASSERT):
            finding.host_file, finding.host_line = crash.host_file, crash.host_line
        if finding.host_file and (each.tier == _Tier.ASSERT or finding.error_code in STICKY):
            mark_as_surfaced(finding)
        elif finding.host_file and sighting and sighting.traceback and waits_for_jax(sighting.traceback):
            mark_as_awaited(finding)


def _is_echo(failure: _Failure, root: _Failure) -> bool:
    """Whether it says nothing more than the root cause does."""
    if root.tier == _Tier.ASSERT and failure.tier != _Tier.ASSERT and failure.finding.category == "assert":
        return True
    return failure is not root and failure.tier >= _Tier.SYMPTOM and failure.sighting is not None


def _notes(seen: Failures) -> list[str]:
    left_out = {
        "asserts": seen.asserts.left_out if seen.asserts else 0,
        "errors": seen.sightings.left_out,
        "Xids": seen.kernel_log.left_out if seen.kernel_log else 0,
    }
    events = (each for each in seen.events if each.problem.effect != "fault")
    return [
        *(f"Not listed: {plural(n, 'line')} of further {what}." for what, n in left_out.items() if n),
        *(f"{each.finding.message}. {each.problem.advice}" for each in events),
        *([_CUT_OFF] if seen.tracebacks.cut_off() else []),
    ]
