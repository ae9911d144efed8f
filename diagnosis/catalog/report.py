"""What can be wrong with the report of any tool."""

from gpudoctor.diagnosis.catalog import KnownProblem
from gpudoctor.diagnosis.evidence import Suggestion

PROBLEMS = (
    KnownProblem(
        "report.cut-short",
        "no-proof",
        "The report is cut short: {}.",
        "Get the whole log, or run it again.",
        suggestion=Suggestion("If the run was ended because it hung", "triage", {"--timeout": "60"}),
        reason="cut-short",
    ),
    KnownProblem(
        "report.damaged-archive",
        "no-proof",
        "The compressed file is damaged or cut short, so only its start was read.",
        reason="cut-short",
    ),
    KnownProblem(
        "report.program-failed",
        "no-proof",
        "The program failed, and the tool found no cause: {}.",
        "Read the program's own output.",
        suggestion=Suggestion("Or try every tool", "triage"),
        reason="program-failed",
    ),
    KnownProblem(
        "report.unknown-record",
        "no-proof",
        "The tool printed something that gpudoctor does not know: {}.",
        "Read that line in the transcript.",
        reason="unknown-record",
    ),
)
