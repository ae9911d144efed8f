"""What one run of the program supports: its transcript, and how its processes ended."""

import signal

from gpudoctor.diagnosis.evidence import DOCTOR, Finding, Suggestion
from gpudoctor.jobs.decision.assessment import CANCELLED, Assessment, Conclusion
from gpudoctor.jobs.kinds import get_kind
from gpudoctor.jobs.record import JobRecord, OxideBuild, StepRecord


def assess_step(record: JobRecord, step: StepRecord) -> Assessment:
    """A run that was cut short or that failed is never clean, whatever its transcript says."""
    kind = get_kind(step.kind or record.spec.kind)
    assessment = _assess_tool(record, step, kind.tool) if kind.tool else _assess_plain_run(step)
    if step.exit.cut_by == "cancelled":
        assessment.conclude(CANCELLED)
    elif step.exit.cut_by == "timeout":
        if assessment.verdict == "findings":
            assessment.not_checked.append(f"Anything after the timeout of {record.spec.timeout:g} s.")
        # A tool that is ended complains, or leaves no log. That is no error of its own.
        assessment.conclusions = [each for each in assessment.conclusions if each.verdict != "error"]
        assessment.conclude(_timeout(record, step))
    elif step.exit.code and not (assessment.findings and step.exit.code == step.findings_exit_code):
        message = f"Nothing was found, but {step.name} {describe_exit(step.exit.code)}."
        fix = "Read the program's output for the cause."
        assessment.conclude(Conclusion("inconclusive", "program-failed", message, fix))
    if kind.tool_needs_driver and not record.spec.gpus:
        _explain_lack_of_gpu(assessment)
    return assessment


def assess_named_step(record: JobRecord, name: str) -> Assessment:
    step = record.step(name)
    return assess_step(record, step) if step else Assessment()


def describe_exit(code: int) -> str:
    if code >= 0:
        return f"exited with code {code}"
    try:
        return f"was killed by {signal.Signals(-code).name}"
    except ValueError:
        return f"was killed by signal {-code}"


def _assess_plain_run(step: StepRecord) -> Assessment:
    code, reported = step.exit.code, step.seen.program.failures if step.seen else []
    assessment = Assessment(
        findings=[finding for finding in reported if code or finding.category == "assert"]
    )
    if code:
        category = "host-crash" if code < 0 else "exit-status"
        assessment.findings.append(Finding(category, f"The program {describe_exit(code)}."))
    if assessment.findings:
        suggestion = Suggestion("Find the cause", "triage")
        message = assessment.findings[0].message
        assessment.conclude(Conclusion("findings", "fault-found", message, suggestion=suggestion))
    else:
        assessment.notes += [f"{finding.message}." for finding in reported[:1]]
    if code == 0:
        assessment.conclude(Conclusion("clean", "exit-zero", "The program exited with code 0."))
    if step.exit.left_running and not step.exit.cut_by:
        assessment.not_checked.append("The processes that the program left running: they were ended.")
    return assessment


def _assess_tool(record: JobRecord, step: StepRecord, tool: str) -> Assessment:
    from gpudoctor.jobs.decision.observations import assess_observation

    if step.seen is None:
        return Assessment([_no_report(record, step, tool)])
    program = ["cargo oxide"] if record.fact(OxideBuild) else record.spec.command[:2]
    return assess_observation(step.seen, ignore_benign=record.spec.sanitize.ignore_benign, program=program)


def _no_report(record: JobRecord, step: StepRecord, tool: str) -> Conclusion:
    """The tool's complaint, such as a bad option, is in the program's output."""
    lines = [line.strip() for line in step.output_head.decode(errors="replace").splitlines() if line.strip()]
    message = f"{tool} wrote no report" + (f": {' '.join(lines[:2])[:300]}" if lines else ".")
    if record.spec.tool_args:
        return Conclusion("error", "tool-failed", message, "Check the --tool-arg options.")
    suggestion = Suggestion("Test the tool", DOCTOR, {"--deep": ""})
    return Conclusion("error", "tool-failed", message, suggestion=suggestion)


def _timeout(record: JobRecord, step: StepRecord) -> Conclusion:
    seconds, first = f"{record.spec.timeout:g} s", record.runs[0]
    if step is not first and not first.exit.cut_by:
        message = f"{step.name} had not ended after {seconds}, though the first run did."
        fix = "Raise --timeout, or use a smaller input: the tools can be a hundred times slower."
        return Conclusion("inconclusive", "timeout", message, fix)
    message, fix = f"The program had not ended after {seconds}.", "Raise --timeout if it is only slow."
    return Conclusion("inconclusive", "timeout", message, fix, Suggestion("Find where it hangs", "debug"))


def _explain_lack_of_gpu(assessment: Assessment) -> None:
    """Without a driver the tool dies in a way that reads as the program's own failure."""
    if assessment.reason in ("program-crashed", "program-failed"):
        cause = "The job had no GPU, and without a driver the tool itself fails in this way."
        assessment.describe(f"{assessment.conclusion.message} {cause}")
        assessment.advise("Leave out --gpus 0: run it on a machine with a GPU, or add --remote.")
