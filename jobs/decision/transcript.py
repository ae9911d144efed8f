"""From a saved transcript to its result."""

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.catalog import KnownProblem
from gpudoctor.diagnosis.cuda_errors import STICKY
from gpudoctor.diagnosis.evidence import Suggestion
from gpudoctor.diagnosis.frames import base_name
from gpudoctor.diagnosis.observation import Observation, ProgramReport, Suspect
from gpudoctor.jobs.decision.as_result import as_result
from gpudoctor.jobs.decision.assessment import FIX_AND_RERUN, Assessment, Conclusion
from gpudoctor.jobs.decision.beside_a_tool import rule_out_clean
from gpudoctor.jobs.decision.observations import assess_observation, leading_kind
from gpudoctor.jobs.decision.root_cause import conclude_from
from gpudoctor.jobs.result import Result

_NOTHING_RECOGNIZED = "Nothing in this log is a failure that gpudoctor recognizes."


def decide_transcript(seen: Observation, *, ignore_benign: bool = False) -> Result:
    if seen.unread and seen.unread.reason == "no-evidence" and not seen.reports:
        # A file without a tool's report is worth a remark only beside one that has such a report.
        seen = seen._replace(unread=None)
    _name_crashed_library(seen)
    assessment = assess_observation(seen, ignore_benign=ignore_benign)
    program = seen.program
    suspects = [each for each in program.suspects if not (seen.reports and each.is_only_alike)]
    if program.causes and (not seen.reports or _outranks_the_tools(seen, assessment)):
        _lead_with_root_cause(assessment, program)
    elif not seen.reports:
        suspects = _conclude_without_a_cause(assessment, program)
    elif assessment.verdict == "findings":
        assessment.findings += [each for each in program.causes if each.category == "hardware"]
    if assessment.verdict == "clean":
        rule_out_clean(assessment, program)
    doubts = (f"{each.evidence} {each.problem.advice}" for each in suspects)
    assessment.notes += [*program.notes, *doubts, *seen.notes]
    if assessment.verdict == "clean":
        # It shows less than a live job knows.
        assessment.not_checked += [limit for each in assessment.conclusions for limit in each.limits]
        assessment.not_checked += [limit for report in seen.reports for limit in report.not_shown]
    kind = leading_kind(seen, ignore_benign=ignore_benign) or "run"
    return as_result(kind, assessment, {report.kind for report in seen.reports})


def _name_crashed_library(seen: Observation) -> None:
    """Where a debugger finds no line of the program's own, the library on the stack says the most."""
    for known in (each for each in seen.program.causes[:1] if each.category == "host-crash"):
        for crash in (each for report in seen.reports for each in report.findings):
            if crash.category == "host-crash" and not crash.place()[0]:
                crash.problem, crash.hint, crash.suggestion = known.problem, known.hint, known.suggestion


def _outranks_the_tools(seen: Observation, assessment: Assessment) -> bool:
    """A tool sees failed CUDA calls itself, but not a missing library, a full pool or a failing card."""
    root = seen.program.causes[0]
    is_beyond_the_tool = root.category == "hardware" or (not root.error_code and root.category != "assert")
    is_beyond_the_tool |= any(each.status == catalog.get("gdb.called-by-program") for each in seen.reports)
    is_unread = bool(assessment.findings) and assessment.findings[0].category == "unclassified"
    if is_unread and root.error_code in STICKY:
        return True
    return is_beyond_the_tool and assessment.verdict in ("clean", "inconclusive")


def _lead_with_root_cause(assessment: Assessment, program: ProgramReport) -> None:
    root, *others = program.causes
    conclusion = conclude_from(root, None)
    if program.fix or (root.suggestion and not root.file):
        conclusion = conclusion._replace(fix=program.fix, suggestion=root.suggestion)
        if not root.suggestion:
            root = program.without_fix(root)
    elif root.category == "assert" and not root.host_file and not conclusion.suggestion:
        conclusion = conclusion._replace(
            fix="", suggestion=Suggestion("Find the line that launches it", "triage")
        )
    elif root.category not in ("assert", "api-error"):
        conclusion = conclusion._replace(fix=FIX_AND_RERUN, suggestion=None)
    assessment.conclusions.insert(0, conclusion)
    assessment.findings = [
        root,
        *others,
        *(each for each in assessment.findings if each not in program.causes),
    ]
    assessment.notes[:0] = program.evidence


def _conclude_without_a_cause(assessment: Assessment, program: ProgramReport) -> list[Suspect]:
    """Returns the suspects that the conclusion does not name."""
    if program.suspects:
        *others, likeliest = program.suspects
        if likeliest.is_at_the_end and not program.crash:
            assessment.conclusions.insert(0, _conclude_with_doubt(likeliest.problem))
            assessment.notes.insert(0, likeliest.evidence)
            return others
        if str(likeliest.quote) in program.evidence:
            _say_nothing_is_recognized(assessment, program, likeliest.problem)
            return others
    _say_nothing_is_recognized(assessment, program)
    return list(program.suspects)


def _conclude_with_doubt(problem: KnownProblem) -> Conclusion:
    message = f"{_NOTHING_RECOGNIZED} A line near its end may mean this: {problem.cause}"
    return Conclusion("inconclusive", "no-evidence", message, problem.fix, problem.suggestion)


def _say_nothing_is_recognized(
    assessment: Assessment, program: ProgramReport, guess: KnownProblem | None = None
) -> None:
    """`guess` is what the exception's own line may show."""
    message, reason = _NOTHING_RECOGNIZED, "no-evidence"
    advice = Conclusion(
        "inconclusive", reason, message, suggestion=Suggestion("To check the program", "triage")
    )
    if crash := program.crash:
        at = f" at {base_name(crash.host_file)}:{crash.host_line}" if crash.host_file else ""
        rank = f" in rank {crash.rank}" if crash.rank is not None else ""
        message = (
            f"The program failed{at}{rank}, for a cause that gpudoctor does not recognize. {crash.message}."
        )
        advice = Conclusion("inconclusive", "program-failed", message, "Start from that error.")
        if guess:
            advice = advice._replace(message=f"{message} It may mean this: {guess.cause}", fix=guess.fix)
    elif program.death:
        message = "A process died, for a cause that gpudoctor does not recognize."
        advice = advice._replace(reason="program-failed", message=message)
        assessment.notes.insert(0, str(program.death))
    assessment.conclusions.insert(0, advice)
    assessment.notes[:0] = program.evidence
