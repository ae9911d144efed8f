"""`gpudoctor explain`: a saved transcript, a CUDA error or an Xid."""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from gpudoctor.cli.options.reports import add_result_options, check_report_paths, report_paths
from gpudoctor.cli.output import print_json, set_examples
from gpudoctor.cli.render.result import show_fields
from gpudoctor.cli.render.result_output import emit_result, write_reports
from gpudoctor.errors import GpuDoctorError, UsageError
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.suggestions import Origin, as_advice
from gpudoctor.jobs.transcripts import explain_file

if TYPE_CHECKING:
    from gpudoctor.diagnosis.lookup import ErrorCode

_WHAT_IT_TAKES = "Name a transcript, - for stdin, a CUDA error by number, name or words, or Xid N."


def configure(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument(
        "subject", nargs="+", metavar="FILE|CODE", help="a transcript, - for stdin, a CUDA error, or Xid N"
    )
    parser.add_argument(
        "--ignore-benign",
        action="store_true",
        help="keep API errors that libraries provoke out of the verdict",
    )
    parser.add_argument(
        "--source-root",
        action="append",
        default=[],
        metavar="DIR",
        help="look for sources here first, before the working directory and the transcript's; repeatable",
    )
    add_result_options(parser)
    set_examples(
        parser,
        "gpudoctor explain sanitizer.log",
        "compute-sanitizer ./app 2>&1 | gpudoctor explain -",
        "gpudoctor explain --sarif gpu.sarif --junit gpu.xml ci.log.gz",
        "gpudoctor explain --html profile.html profile.ncu-rep",
        "gpudoctor explain 719",
        "gpudoctor explain Xid 79",
    )


def run(args: argparse.Namespace) -> int:
    subject = " ".join(args.subject)
    source = sys.stdin.fileno() if subject == "-" else subject
    check_report_paths(args, [source, *args.subject])
    if subject != "-" and not os.path.exists(subject):
        from gpudoctor.diagnosis.lookup import look_up

        if code := look_up(subject):
            return _show_code(code, args)
    if len(args.subject) > 1 and not any(map(os.path.exists, args.subject)):
        raise UsageError(f"'{subject}' is neither a file nor the words of one CUDA error.", _WHAT_IT_TAKES)
    if len(args.subject) > 1:
        raise UsageError("explain takes one transcript.", "Join several: cat rank*.log | gpudoctor explain -")
    for root in args.source_root:
        if not os.path.isdir(root):
            raise UsageError(
                f"--source-root {root} is not a directory.", "Name the directory that holds the sources."
            )
    try:
        if subject != "-" and not os.path.lexists(subject):
            raise GpuDoctorError(f"{subject}: No such file or directory.", _WHAT_IT_TAKES)
        result = explain_file(source, ignore_benign=args.ignore_benign, source_roots=args.source_root)
    except GpuDoctorError as error:
        # CI must not find an earlier run's report, or none, where this one's belongs.
        write_reports(Result(kind="run", verdict="error", reason=error.reason, message=str(error)), args)
        raise
    return emit_result(result, args, transcript=None if subject == "-" else subject)


def _show_code(code: "ErrorCode", args: argparse.Namespace) -> int:
    if report_paths(args):
        raise UsageError(
            "--sarif, --junit and --html need a transcript.", "Leave them out to look up a code."
        )
    meaning, next_step = code.problem.cause, as_advice(code.problem.fix, code.problem.suggestion, Origin())
    if args.json:
        fields = {name: getattr(code, name) for name in ("kind", "code", "names", "text", "sticky")}
        advice = {"meaning": meaning, "next_step": next_step, "problem": code.problem.id}
        print_json({"schema_version": 1, **fields, **advice, **code.details})
    else:
        print(f"{code.title}: {code.text}\n")
        sticky = f"{'yes' if code.sticky else 'no'}: {code.aftermath}"
        show_fields({"meaning": meaning, "sticky": sticky, "next": next_step})
    return 0
