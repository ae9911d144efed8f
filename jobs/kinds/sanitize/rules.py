"""What the sanitizer's runs support together."""

import os
import re
import shlex
from typing import NamedTuple

from gpudoctor.jobs.decision.assessment import ONLY_BENIGN, Assessment, Conclusion
from gpudoctor.jobs.decision.steps import assess_step
from gpudoctor.jobs.kinds.sanitize import MEMCHECK, TOOLS, UNPADDED, coverage, planned_runs
from gpudoctor.jobs.kinds.sanitize.tool_args import SanitizerOptions
from gpudoctor.jobs.record import JobRecord, StepRecord

_PYTHON_PROGRAM = r"python[\d.]*t?|pytest|torchrun|.*\.py"
# The order in which findings explain each other: a broken barrier causes races, a race stale reads.
_ROOT_CAUSE_ORDER = (MEMCHECK.name, UNPADDED.name, "synccheck", "racecheck", "initcheck")


class FilterMatches(NamedTuple):
    """The launched kernels that can be shown to pass the user's filters."""

    kernels: list[str]


def rest_would_mislead(record: JobRecord, memcheck: StepRecord) -> bool:
    """The other tools assume valid addresses, and would only repeat a failure to run."""
    assessment = assess_step(record, memcheck)
    unchecked = assessment.verdict in ("error", "inconclusive") and assessment.reason != "program-failed"
    return unchecked or assessment.has_fault


def assess(record: JobRecord) -> Assessment:
    assessment = assess_runs(record)
    if filters := coverage.filters_of(record.spec):
        _require_match(record, filters, assessment)
    _state_settings(record, assessment)
    return assessment


def assess_runs(record: JobRecord) -> Assessment:
    parts = {
        step.name: assess_step(record, step) for step in filter(None, map(record.step, _ROOT_CAUSE_ORDER))
    }
    unpadded = parts.get(UNPADDED.name)
    if unpadded and unpadded.verdict in ("clean", "findings") and not unpadded.has_fault:
        # Whatever else it reports, such as leaks, the first run has reported already.
        del parts[UNPADDED.name]
    whole = Assessment.joined(
        sorted(parts.values(), key=lambda part: (not part.has_fault, _only_benign(part)))
    )
    whole.findings.sort(key=lambda finding: (finding.benign, finding.category == "leak"))
    judged = [name for name, part in parts.items() if part.verdict in ("clean", "findings")]
    if len(planned_runs(record.spec)) > 1:
        unproven = {name: part.conclusion for name, part in parts.items() if name not in judged}
        whole.not_checked += coverage.unproven(list(unproven))
        whole.notes += [
            f"{name} proved nothing: {each.message}"
            for name, each in unproven.items()
            if each != whole.conclusion
        ]
    if whole.verdict == "clean":
        _describe_clean(record, [tool.name for tool in TOOLS if tool.name in judged], whole)
    if setting := coverage.blinding_setting(record):
        message = f"Nothing was reported, but with {setting} the sanitizer reports no faulty kernel."
        whole.conclude(Conclusion("inconclusive", "checks-weakened", message, "Run again without it."))
    return whole


def _only_benign(part: Assessment) -> bool:
    return all(finding.benign for finding in part.findings)


def _describe_clean(record: JobRecord, tools: list[str], assessment: Assessment) -> None:
    if assessment.findings:
        message = ONLY_BENIGN
    elif len(tools) > 1:
        message = f"The program ran to its end, and no tool found an error: {', '.join(tools)}."
    else:
        message = f"{tools[0]} found no error, and the program ran to a successful end."
    assessment.describe(message, reason="only-benign" if assessment.findings else "no-errors", limits=())
    assessment.not_checked += coverage.not_covered(record, tools)


def _require_match(record: JobRecord, filters: str, assessment: Assessment) -> None:
    """A filter that matches nothing prints the same as a clean run."""
    assessment.not_checked.append(f"Launches outside the filter: {filters}.")
    matches = record.fact(FilterMatches)
    if not (matches and matches.kernels):
        message = f"Nothing was found, but no launch could be shown to pass the filter ({filters})."
        assessment.conclude(
            Conclusion("inconclusive", "filter-unproven", message, "Check the filter, or run without it.")
        )
    elif assessment.verdict == "clean":
        matched = ", ".join(matches.kernels[:5])
        assessment.describe(f"{assessment.conclusion.message} The filter ({filters}) matched {matched}.")


def _state_settings(record: JobRecord, assessment: Assessment) -> None:
    spec, options = record.spec, SanitizerOptions(record.spec.tool_args)
    assessment.findings_exit_code = options.findings_exit_code
    assessment.not_checked += coverage.weakened_by(options)
    if spec.tool_args:
        assessment.notes.append(f"The sanitizer ran with your options: {shlex.join(spec.tool_args)}")
    if spec.sanitize.caching_allocator:
        assessment.not_checked.append(
            "Overruns inside PyTorch's memory pool: its caching allocator was left on."
        )
    elif re.fullmatch(_PYTHON_PROGRAM, os.path.basename(spec.command[0])):
        assessment.notes.append(
            "PyTorch's caching allocator was off. CUDA graphs need it: add --caching-allocator."
        )
    for name, value in coverage.setup_of(record).variables.items():
        assessment.notes.append(f"The sanitizer ran with {name}={value}.")
