"""Doctor reports for people: on a terminal, or as Markdown."""

import re
import sys

from gpudoctor import __version__
from gpudoctor.checks.interest import of_interest, python_packages
from gpudoctor.checks.purposes import PURPOSES
from gpudoctor.checks.report import CheckResult, Report
from gpudoctor.cli.render.styles import (
    BOLD,
    CYAN,
    DIM,
    GREEN,
    MAGENTA,
    PLAIN,
    RED,
    YELLOW,
    print_styled,
    terminal_width,
    wrap,
)
from gpudoctor.text import plural, printable

_STYLES = {"pass": GREEN, "warn": YELLOW, "fail": RED, "skip": DIM, "unknown": MAGENTA}
_READINESS = {True: ("ready", GREEN), False: ("not ready", RED), None: ("not checked", DIM)}
_INDENT = " " * 10
_SUMMARY_COLUMN = 35
_PURPOSE_COLUMN = 25


def headline(report: Report) -> str:
    asked = ", ".join(report.purposes)
    if not report.ok:
        unready = ", ".join(purpose for purpose in report.purposes if not report.ready.get(purpose))
        failing = [result.id for result in report.checks if result.failing and result.level == "fatal"]
        return f"Not ready for {unready or asked}: {', '.join(failing)}."
    if all(report.ready[purpose] for purpose in report.purposes):
        return f"Ready for {asked}."
    return f"Nothing fatal among the checks that ran, but some that {asked} needs were left out."


def python_line(report: Report) -> str:
    """What the GPU packages can do, where some are installed and `python` was not asked for."""
    if "python" in report.purposes or not (packages := python_packages(report)):
        return ""
    if causes := _causes(report, "python"):
        return f"Not ready for python ({', '.join(packages)}): {', '.join(causes)}."
    return f"Ready for python ({', '.join(packages)})." if report.ready.get("python") else ""


def _causes(report: Report, purpose: str) -> list[str]:
    return [result.id for result in report.checks if result.failing and purpose in result.purposes]


def show_report(
    report: Report,
    *,
    verbose: bool = False,
    purpose_given: bool = True,
    deep_option: str = "--deep",
    brief: bool = False,
) -> None:
    """With `brief`, a purpose that the user shows no sign of wanting gets only its line of readiness."""
    purposes = ", ".join(report.purposes)
    meaning = f" ({PURPOSES[purposes]})" if purposes in PURPOSES else ""
    print_styled((f"Checking {report.host} for {purposes}{meaning}.", BOLD))
    if not purpose_given:
        print_styled(("That is the default purpose; --for chooses another.", DIM))
    relevant = of_interest(report, purpose_given) if brief and not verbose else report.checks
    shown = [result for result in relevant if verbose or result.status != "skip" or _is_proof(result)]
    for level, title in (("fatal", "Needed"), ("info", "For information")):
        show_results(title, [result for result in shown if result.level == level], verbose=verbose)
    hidden = len(relevant) - len(shown)
    if hidden or not report.deep:
        print()
    if hidden:
        print_styled((f"{plural(hidden, 'check')} did not apply; --verbose shows why.", DIM))
    if not report.deep:
        print_styled((f"Nothing was compiled or run on a GPU; {deep_option} does that.", DIM))
    print()
    _show_readiness(report)
    if len(relevant) < len(report.checks):
        print_styled(("  --for PURPOSE shows the checks of one, and --verbose those of all.", DIM))
    print()
    python = python_line(report)
    color = RED if not report.ok else YELLOW if python and not report.ready.get("python") else GREEN
    last = f"{headline(report)} {python}".strip()
    for line in (
        [last] if len(_fitted(last, 0)) == 1 else [*_fitted(headline(report), 0), *_fitted(python, 0)]
    ):
        if line:
            print_styled((line, f"{BOLD};{color}"))


def show_results(title: str, results: list[CheckResult], *, verbose: bool) -> None:
    if results:
        print()
        print_styled((title, BOLD))
        for result in results:
            _show_result(result, verbose)


def _is_proof(result: CheckResult) -> bool:
    """A step of --deep or --burn, which says why it was skipped. A missing framework has no step."""
    return result.id.startswith(("deep.", "burn.")) or (
        result.id.endswith("-kernel") and bool(result.evidence)
    )


def _fitted(text: str, column: int) -> list[str]:
    """The lines of a text that starts at `column`. In a pipe it stays one line, for grep."""
    width = terminal_width()
    return wrap(text, max(width - column, 30)) if width and sys.stdout.isatty() else [text]


def show_fix(fix: str | None, indent: str) -> None:
    for number, line in enumerate((fix or "").splitlines()):
        print_styled((indent + ("     " if number else "fix: "), DIM), (line, CYAN))


def _show_result(result: CheckResult, verbose: bool) -> None:
    style = _STYLES[result.status] + (f";{BOLD}" if result.failing and result.level == "fatal" else "")
    first, *rest = _fitted(result.summary, _SUMMARY_COLUMN)
    print_styled((f"  {result.status:<8}", style), (f"{result.id:<24}", BOLD), (f" {first}", PLAIN))
    for line in rest:
        print_styled((" " * _SUMMARY_COLUMN + line, PLAIN))
    for name, value in result.evidence.items():
        if verbose or (name == "searched" and result.failing):
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            for paragraph in f"{name.replace('_', ' ')}: {text}".splitlines():
                for line in _fitted(paragraph, len(_INDENT)):
                    print_styled((_INDENT + line, DIM))
    show_fix(result.fix, _INDENT)


def _show_readiness(report: Report) -> None:
    for purpose, ready in report.ready.items():
        causes, meaning = _causes(report, purpose), PURPOSES.get(purpose, "")
        if ready is None and not causes and purpose not in report.purposes:
            continue
        # One failure settles it, even where --only left other checks out.
        word, style = _READINESS[False if causes and not ready else ready]
        start = [(f"  {word:<13}", style), (f"{purpose:<10}", BOLD), (meaning, PLAIN)]
        why = f"({', '.join(causes)})" if causes else ""
        if purpose == "python" and python_packages(report) == []:
            why = "(no GPU package is installed)"
        if len(_fitted(f"{meaning}  {why}", _PURPOSE_COLUMN)) == 1:
            print_styled(*start, (why and f"  {why}", DIM))
        else:
            print_styled(*start)
            for line in _fitted(why, _PURPOSE_COLUMN):
                print_styled((" " * _PURPOSE_COLUMN + line, DIM))


def as_markdown(report: Report) -> str:
    verdict = f"{headline(report)} {_escaped(python_line(report))}".strip()
    lines = [f"### gpudoctor {__version__} on {_escaped(report.host)}", "", f"**{verdict}**", ""]
    lines += ["| Check | Status | Level | Found |", "|---|---|---|---|"]
    for result in report.checks:
        status = f"**{result.status}**" if result.failing else result.status
        lines.append(f"| {_escaped(result.id)} | {status} | {result.level} | {_escaped(result.summary)} |")
    ready_for = [purpose for purpose, ready in report.ready.items() if ready]
    lines += ["", f"Ready for: {', '.join(ready_for) or 'nothing'}."]
    for result in report.checks:
        if result.fix:
            lines += ["", f"Fix for {_escaped(result.id)}:", ""]
            lines += [f"    {line}" for line in result.fix.splitlines()]
    return printable("\n".join(lines)) + "\n"


def _escaped(text: str) -> str:
    return re.sub(r"[\\`*_|<>\[\]&~@]", r"\\\g<0>", " ".join(text.split()))
