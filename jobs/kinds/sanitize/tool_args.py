"""The user's `--tool-arg` words for compute-sanitizer."""

from typing import ClassVar

from gpudoctor.errors import FINDINGS_EXIT_CODE, UsageError
from gpudoctor.jobs.tool_options import DROPS_EVIDENCE, OWN_FILE, RUNS_NOTHING, ToolOptions
from gpudoctor.text import suggest

SANITIZER_TOOLS = ("memcheck", "racecheck", "initcheck", "synccheck")
KERNEL_INCLUDES = ("--kernel-name", "--kernel-regex")
KERNEL_EXCLUDES = ("--kernel-name-exclude", "--kernel-regex-exclude")
SANITIZER_FILTERS = (*KERNEL_INCLUDES, *KERNEL_EXCLUDES, "--launch-skip", "--launch-count")


class SanitizerOptions(ToolOptions):
    REFUSED: ClassVar = {
        "--log-file": OWN_FILE,
        "--prefix": "gpudoctor finds the report by its prefix",
        "--quiet": DROPS_EVIDENCE,
        "--read": RUNS_NOTHING,
    }
    KNOWN = (
        *SANITIZER_FILTERS, "--check-exit-code", "--error-exitcode", "--initcheck-address-space",
        "--launch-timeout", "--leak-check", "--padding", "--print-level", "--print-limit",
        "--racecheck-detect-level", "--report-api-errors", "--require-cuda-init", "--strip-paths",
        "--suppressions", "--target-processes", "--target-processes-filter", "--tool",
        "--track-stream-ordered-races",
    )  # fmt: skip

    @property
    def findings_exit_code(self) -> int:
        return int(self.value("--error-exitcode") or FINDINGS_EXIT_CODE)

    def validate(self) -> None:
        super().validate()
        for tool in set(self.values("--tool")) - set(SANITIZER_TOOLS):
            raise UsageError(f"The sanitizer has no tool '{tool}'.", suggest(tool, SANITIZER_TOOLS))
        for code in self.values("--error-exitcode"):
            if not (code.isdecimal() and len(code) < 4 and int(code) < 256):
                raise UsageError(f"--error-exitcode is '{code}'.", "Give a number from 0 to 255.")
        # The sanitizer also takes +5 and -1, and a filter that we misread could be taken to match.
        for name, value in self:
            if name in ("--launch-skip", "--launch-count") and not value.isdecimal():
                raise UsageError(f"{name} needs a number of launches.", "Give digits, without a sign.")
