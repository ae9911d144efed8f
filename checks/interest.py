"""Which parts of a report concern its reader, by the signs that the report itself holds."""

from gpudoctor.checks.report import CheckResult, Report

# A purpose is wanted where this check has found its program.
_PROGRAMS = {
    "cuda": "cuda.nvcc",
    "debug": "tools.cuda-gdb",
    "sanitize": "tools.compute-sanitizer",
    "races": "tools.compute-sanitizer",
    "profile": "tools.ncu",
    "trace": "tools.trace",
}
# What the checks that no purpose needs are about, by id or group.
_ADVISES_ON = {
    "oxide": {"oxide"},
    "cuda.versions": {"oxide"},
    "tools.disassembler": {"debug", "sanitize"},
}


def python_packages(report: Report) -> list[str] | None:
    """The GPU packages of the environment that was judged. None if that is not known."""
    listed = (
        result.evidence.get("packages") for result in report.checks if result.id == "python.environment"
    )
    packages = next(listed, None)
    return list(map(str, packages)) if isinstance(packages, list) else None


def of_interest(report: Report, purpose_given: bool) -> list[CheckResult]:
    wanted = {*report.purposes, *(["python"] if python_packages(report) else [])}
    if not purpose_given:
        found = {result.id for result in report.checks if "path" in result.evidence}
        wanted |= {purpose for purpose, check_id in _PROGRAMS.items() if check_id in found}
        wanted |= set() if report.gpu_absent else {"run"}
    return [result for result in report.checks if _concerns(result, wanted)]


def _concerns(result: CheckResult, wanted: set[str]) -> bool:
    group = result.id.partition(".")[0]
    if result.id.startswith(("gpu.", "host.", "fleet.", "plugin.")) and result.failing:
        return True  # Whatever the purpose, nobody should miss a failing card or a full disk.
    subjects = set(result.purposes) or _ADVISES_ON.get(result.id) or _ADVISES_ON.get(group)
    return not subjects or bool(subjects & wanted)
