"""Reads a binary .ncu-rep, through ncu or else through NVIDIA's ncu-report package."""

import mmap
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from gpudoctor.diagnosis.decoding import BLOCK_BYTES, Decoder
from gpudoctor.diagnosis.parsers.ncu.launches import METRICS, Launches
from gpudoctor.diagnosis.parsers.ncu.profile import Profile
from gpudoctor.errors import GpuDoctorError

IMPORT_TIMEOUT_S = 300
# The text form alone has the warning about -G.
DETAILS_OPTIONS = ("--print-units", "base", "--print-details", "all", "--print-metric-name", "name")
_WARNING_AND_ADVICE = (2, 3)
_LOCAL_GAIN = 1
_DEBUG_BUILD_SECTION = b"\0.nv_debug_info_reg_sass\0"


def read_report(path: Path, profile: Profile, ncu: str | None) -> None:
    if ncu is None:
        from gpudoctor.checks.locate import find_program

        ncu = find_program("ncu", os.environ)
    if ncu:
        _import(path, profile, ncu)
    else:
        _load(path, profile)
    profile.from_report = True


def _import(path: Path, profile: Profile, ncu: str) -> None:
    program = os.path.abspath(ncu) if os.sep in ncu else ncu
    # An empty directory and home keep config.ncu-cfg out.
    with tempfile.TemporaryDirectory() as directory, open(Path(directory, "output"), "w+b") as output:
        try:
            status = subprocess.run(
                [program, "--import", path.absolute(), *DETAILS_OPTIONS],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                cwd=directory,
                env={**os.environ, "LC_ALL": "C", "HOME": directory},
                timeout=IMPORT_TIMEOUT_S,
            ).returncode
        except (OSError, subprocess.TimeoutExpired) as error:
            raise _unreadable(path, str(error)) from None
        output.seek(0)
        if status:
            said = re.findall("ERROR[= :]+(.*)", output.read(BLOCK_BYTES).decode(errors="replace"))
            raise _unreadable(path, said[0] if said else f"ncu exited with code {status}")
        decoder = Decoder()
        while chunk := output.read(BLOCK_BYTES):
            for text in decoder.feed(chunk):
                profile.feed(text)
        profile.feed(decoder.finish())


def _unreadable(path: Path, cause: str) -> GpuDoctorError:
    return GpuDoctorError(
        f"Cannot read the report {path.name}: {cause.strip().rstrip('.')[:300]}.",
        "It may be damaged, or come from a newer ncu than this machine's.",
        reason="bad-transcript",
    )


def _load(path: Path, profile: Profile) -> None:
    try:
        import ncu_report
    except ImportError:
        raise GpuDoctorError(
            "Reading a .ncu-rep needs ncu or the 'ncu-report' extra, and neither is installed.",
            "Run 'pip install ncu-report', or export it where ncu is: ncu --import FILE > profile.txt",
            reason="missing-extra",
        ) from None
    try:
        for launches in ncu_report.load_report(str(path)):
            for action in launches:
                _add_action(action, profile.launches)
    except (OSError, RuntimeError, ValueError, TypeError, AttributeError) as error:
        raise _unreadable(path, str(error)) from None
    # The package does not pass on ncu's warning about -G, but the report holds the kernels' ELF files.
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as report:
        profile.launches.debug_build = report.find(_DEBUG_BUILD_SECTION) >= 0
        if report.find(b"\x7fELF") < 0:
            profile.log.not_checked.append(
                "Whether the kernels were built with -G: only ncu itself can tell."
            )


def _add_action(action: Any, launches: Launches) -> None:
    def value(name: str) -> object:
        metric = action.metric_by_name(name)
        return metric.value() if metric else None

    grid, block = (str([value(f"launch__{what}_dim_{axis}") for axis in "xyz"]) for what in ("grid", "block"))
    launches.begin(action.name(action.NameBase_DEMANGLED), grid, block)
    for name in METRICS:
        if isinstance(number := value(name), int | float):
            launches.add_metric(name, action.metric_by_name(name).unit(), f"{number:.2f}")
    for rule in action.rule_results_as_dicts():
        message, gain = rule.get("rule_message", {}), rule.get("speedup_estimation", {})
        if message.get("type") in _WARNING_AND_ADVICE:
            text = re.sub(r"@(?:section:\w+:([^@]*)|url:([^:]*):[^@]*)@", r"\1\2", message["message"])
            percent = f"{gain['speedup']:.2f}" if gain else ""
            launches.add_advice(rule["rule_identifier"], text, percent, local=gain.get("type") == _LOCAL_GAIN)
