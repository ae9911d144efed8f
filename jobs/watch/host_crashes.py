"""Host crashes in any process of a run. A preloaded library records the stack, and addr2line reads it."""

import itertools
import os
import re
import shutil
import signal
from collections.abc import Iterator

from gpudoctor.diagnosis.causes import attribute, likely_cause
from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.diagnosis.frames import Frame, backtrace, host_frame, is_installed
from gpudoctor.jobs.context import JobContext
from gpudoctor.jobs.native import LibraryUnavailable, build_library, preloading
from gpudoctor.jobs.processes import ProcessFiles, key_value_lines
from gpudoctor.jobs.record import Watched
from gpudoctor.jobs.watch.dumps import unread_dump
from gpudoctor.process import run_child

MOST_CRASHES = 8
LOOKUP_TIMEOUT_S = 5.0
_SIGNALS = {
    str(number.value): number
    for number in (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL, signal.SIGABRT)
}


def crash_environment(job: JobContext, watched: Watched) -> dict[str, str]:
    try:
        return preloading(job, build_library(job, "crashes"))
    except LibraryUnavailable as error:
        watched.why_no_host_stacks = error.message
        return {}


def read_crashes(job: JobContext, files: ProcessFiles) -> None:
    crashes = [(process, path, key_value_lines(path)) for process, path in files.each("crash")]
    # Tests make helpers abort on purpose, and must not crowd out a crash that matters.
    crashes.sort(
        key=lambda each: (("cuda", "yes") not in each[2], ("signal", str(signal.SIGABRT.value)) in each[2])
    )
    for process, path, lines in crashes[:MOST_CRASHES]:
        values = dict(lines)
        files.take_variables(process, values)
        if path.with_suffix(".dumping").exists() or not (number := _SIGNALS.get(values.get("signal", ""))):
            continue
        if any("/libcudadebugger." in value for _, value in lines):
            process.dumped = [unread_dump("The driver crashed as it wrote this dump")]
            process.failed_at, process.uses_cuda = path.stat().st_mtime, True
            continue
        frames = list(resolve_frames(job, [value for key, value in lines if key == "frame"]))
        at = host_frame(frames)
        program = os.path.basename(values.get("program", ""))
        message = f"{signal.strsignal(number)} ({number.name}) on the host, in {program}"
        crash = Finding("host-crash", message, None, at.file, at.line, at.file, at.line, function=at.function)
        crash.backtrace = backtrace(frames)
        process.crash = attribute(crash, likely_cause("host-crash", number.name, frames))
        process.failed_at, process.uses_cuda = path.stat().st_mtime, "cuda" in values


def resolve_frames(job: JobContext, addresses: list[str]) -> Iterator[Frame]:
    """Each address is an offset and its module. A library's lines are slow to read, and of no use."""
    addr2line = shutil.which("addr2line", path=job.env.get("PATH"))
    places = [address.partition(" ")[::2] for address in addresses if re.match("[0-9a-f]+ ", address)]
    for module, group in itertools.groupby(places, key=lambda place: place[1]):
        offsets, found = [offset for offset, _ in group], []
        if addr2line and not (is_installed(module) or module.startswith(("/lib", "/usr/lib"))):
            argv = [addr2line, "--functions", "--demangle", "--inlines", f"--exe={module}", *offsets]
            output = run_child(argv, timeout_s=LOOKUP_TIMEOUT_S, cwd=job.project or job.workdir).output
            found = re.findall(r"^(.+)\n(.*):(\d{1,9}|\?)(?: \(discr.*)?$", output, re.MULTILINE)
        for function, file, line in found or [("", "", "?")]:
            known = line not in ("?", "0")
            yield Frame(function.strip("?"), file if known else None, int(line) if known else None, module)
