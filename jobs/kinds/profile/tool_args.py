"""The user's `--tool-arg` words for ncu."""

from typing import ClassVar

from gpudoctor.jobs.tool_options import DROPS_EVIDENCE, OWN_FILE, RUNS_NOTHING, ToolOptions

NCU_FILTERS = (
    "--devices", "--kernel-id", "--launch-skip-before-match", "--native-exclude", "--native-include",
    "--nvtx-exclude", "--nvtx-include", "--profile-from-start", "--python-exclude", "--python-include",
    "--range-filter", "--target-processes-filter",
)  # fmt: skip
"""Besides those that have an option of gpudoctor's own."""


class NcuOptions(ToolOptions):
    REFUSED: ClassVar = {
        "--export": OWN_FILE,
        "--import": RUNS_NOTHING,
        "--log-file": OWN_FILE,
        "--quiet": DROPS_EVIDENCE,
    }
    KNOWN = (
        *NCU_FILTERS, "--clock-control", "--config-file", "--csv", "--kernel-name", "--kernel-name-base",
        "--launch-count",
        "--launch-skip", "--nvtx", "--page", "--set", "--target-processes",
    )  # fmt: skip
