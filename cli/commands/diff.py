"""`gpudoctor diff`: two doctor reports, two profiles or two traces."""

import argparse
import json
import math
from pathlib import Path

from gpudoctor.checks.compare import Difference, compare_reports
from gpudoctor.checks.report import Report
from gpudoctor.cli.output import add_json_option, print_json, set_examples
from gpudoctor.cli.render.comparison import show_comparison
from gpudoctor.cli.render.report import show_fix
from gpudoctor.cli.render.styles import BOLD, DIM, PLAIN, RED, print_styled
from gpudoctor.errors import GpuDoctorError, UsageError
from gpudoctor.jobs.comparison import COMPARISONS, compare_results
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.kinds.profile.coverage import coverage_of
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.transcripts import read_file
from gpudoctor.records import RecordError, from_data

JSON_LIMIT_BYTES = 64 << 20
_FIX = "Give two reports from 'gpudoctor --output FILE', two profiles, or two traces' job directories."


def configure(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "a", metavar="A", help="a doctor report, a profile or a trace: job directory, JSON or ncu's output"
    )
    parser.add_argument("b", metavar="B", help="the one to compare it with")
    parser.add_argument(
        "--fail-above",
        type=float,
        metavar="PERCENT",
        help="exit 86 if B, or a kernel in it, is this much slower",
    )
    add_json_option(parser)
    set_examples(
        parser,
        "gpudoctor diff works.json fails.json",
        "gpudoctor diff --fail-above 5 main.ncu-rep branch.ncu-rep",
    )


def run(args: argparse.Namespace) -> int:
    if args.fail_above is not None and not 0 <= args.fail_above < math.inf:
        raise UsageError(f"--fail-above is {args.fail_above}.", "Give a percentage that is 0 or more.")
    a, b = _read(Path(args.a)), _read(Path(args.b))
    if isinstance(a, Result) and isinstance(b, Result):
        diff = compare_results(a, b, args.fail_above)
        (print_json if args.json else show_comparison)(diff)
        return diff.exit_code
    if not (isinstance(a, Report) and isinstance(b, Report)):
        raise UsageError("A doctor report cannot be compared with a profile or a trace.", _FIX)
    if args.fail_above is not None:
        raise UsageError(
            "--fail-above is for profiles and traces, and these are doctor reports.", "Leave it out."
        )
    differences = compare_reports(a, b)
    if args.json:
        print_json({"schema_version": 1, "a": args.a, "b": args.b, "differences": differences})
    else:
        _show_differences(differences, args.a, args.b)
    return 0


def _read(path: Path) -> Report | Result:
    if path.is_dir():
        path = JobDirectory(path).result
    elif path.name == "trace.json" and JobDirectory(path.parent).result.exists():
        path = JobDirectory(path.parent).result
    with path.open("rb") as file:
        content = file.read(JSON_LIMIT_BYTES)
    try:
        found = _from_document(json.loads(content), path)
    except (ValueError, RecursionError):
        found = _from_transcript(path)
        if path.name in ("profile.ncu-rep", "ncu.log") and (job := JobDirectory(path.parent).read_result()):
            found.coverage = coverage_of(job)  # Only its job knows which launches it selected.
    if isinstance(found, Result) and found.kind not in COMPARISONS:
        raise _not_comparable(path)
    return found


def _from_document(document: object, path: Path) -> Report | Result:
    if isinstance(document, dict) and document.get("checks"):
        return from_data(Report, document, str(path))
    if isinstance(document, dict) and "launches" in document:
        return from_data(Result, document, str(path))
    raise _not_comparable(path)


def _not_comparable(path: Path) -> RecordError:
    return RecordError(f"{path} is neither a doctor report nor a profile nor a trace.", _FIX)


def _from_transcript(path: Path) -> Result:
    try:
        return read_file(path)
    except GpuDoctorError as error:
        fix = _FIX if error.reason == "bad-transcript" else error.remedy
        raise GpuDoctorError(f"{path}: {error.message}", fix, reason=error.reason) from None


def _show_differences(differences: list[Difference], a: str, b: str) -> None:
    if not differences:
        print("The two reports do not differ.")
    width = max(len(a), len(b))
    for difference in differences:
        title = {"ready": "ready for ", "version": "version of "}.get(difference.kind, "") + difference.name
        breaks = f"  breaks {', '.join(difference.breaks)}" if difference.breaks else ""
        print_styled((title, BOLD), (breaks, RED))
        for name, value in ((a, difference.a), (b, difference.b)):
            print_styled((f"  {name:<{width}}  ", DIM), (value or "-", PLAIN))
        show_fix(difference.fix, "  ")
