"""A job in progress: what a kind's steps are given to run the program with, and to record it."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from gpudoctor.checks.locate import find_program
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.kind import JobKind
from gpudoctor.jobs.kinds import KINDS, get_kind
from gpudoctor.jobs.log_limit import DEFAULT_CAP_BYTES, CappedLog
from gpudoctor.jobs.preflight import Preflight
from gpudoctor.jobs.record import JobRecord, StepRecord
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.supervisor import Pipe, Sink, Supervisor

if TYPE_CHECKING:
    from gpudoctor.diagnosis.observation import Observation
    from gpudoctor.diagnosis.reader import TranscriptReader
    from gpudoctor.jobs.expectations import Expected

TAIL_BYTES = 4096


@dataclass
class JobContext:
    record: JobRecord
    directory: JobDirectory
    workdir: Path
    """Where the spec's relative paths start."""
    env: dict[str, str]
    command: list[str]
    """The spec's command, with a built program in place of its source."""
    preflight: Preflight
    supervisor: Supervisor
    output: Sink
    progress: Callable[[str], None]
    project: Path | None = None
    """A Cargo project's directory, in which its steps run."""
    expected: "Expected | None" = None
    saved_output: dict[str, CappedLog] = field(default_factory=dict)
    """By step, the program's output, for every run that may be looked at again."""

    @property
    def spec(self) -> JobSpec:
        return self.record.spec

    @property
    def kind(self) -> JobKind:
        return get_kind(self.spec.kind)

    def find_tool(self, name: str) -> str | None:
        return find_program(name, self.env, self.workdir)

    def tool(self, name: str) -> str:
        if path := self.find_tool(name):
            return path
        purpose = next((kind.purpose for kind in map(get_kind, KINDS) if kind.tool == name), "cuda")
        raise GpuDoctorError(
            f"{name} is not installed on this machine.",
            f"'gpudoctor --for {purpose}' says how to install it.",
            reason="not-ready",
        )

    def compute_capability(self) -> int | None:
        """That of the job's first GPU, as 90 for 9.0."""
        gpu = next(iter(self.preflight.gpus()), None)
        return int(gpu.compute_capability.replace(".", "")) if gpu and gpu.compute_capability else None

    def reader(self, kind: JobKind) -> "TranscriptReader":
        from gpudoctor.diagnosis.reader import TranscriptReader

        beside = [(self.workdir / name).parent for name in self.spec.command[:1] if "/" in name]
        return TranscriptReader(
            kind.parsers, source_roots=[*filter(None, [self.project]), self.workdir, *beside]
        )

    def observation(self, reader: "TranscriptReader") -> "Observation":
        """With files named from the working directory, so that a result reads the same on every machine."""
        seen, prefix = reader.finish(), os.path.join(self.workdir, "")

        def short(path: str | None) -> str | None:
            return os.path.normpath(path.removeprefix(prefix)) if path and path.startswith(prefix) else path

        for finding in seen.findings:
            finding.file, finding.host_file = short(finding.file), short(finding.host_file)
            for conflict in finding.conflicts:
                conflict.file = short(conflict.file)
        for stop in (stop for report in seen.reports for stop in report.stops):
            stop.file = short(stop.file)
        return seen

    def run_step(
        self,
        step: StepRecord,
        output: Pipe,
        *,
        env: Mapping[str, str] | None = None,
        timeout_s: float | None = None,
        also_pass: Sequence[Pipe] = (),
        interrupt: Callable[[int], None] | None = None,
    ) -> None:
        """Run `step.command`, and record the step. `env` is added to the job's."""
        self.record.steps.append(step)
        self.progress(step.name)
        began = time.monotonic()
        step.exit = self.supervisor.run(
            step.command,
            env={**self.env, **(env or {})},
            cwd=self.project or self.workdir,
            timeout_s=timeout_s or self.spec.timeout,
            output=output,
            also_pass=also_pass,
            interrupt=interrupt,
        )
        step.duration_s = round(time.monotonic() - began, 3)

    def run_program(
        self, step: StepRecord, kind: JobKind, *, env: Mapping[str, str] | None = None
    ) -> "TranscriptReader":
        """Run a step whose own output is the program's. Returns the reader that was fed that output."""
        # Created at its first use, so that the program need not wait for the parsers' imports.
        reader = functools.cache(lambda: self.reader(kind))
        with self.program_output(step, lambda chunk: reader().feed_program(chunk)) as output:
            self.run_step(step, output, env=env)
        return reader()

    @contextlib.contextmanager
    def program_output(self, step: StepRecord, feed: Sink) -> Iterator[Pipe]:
        """Only the first run is streamed and held to the expectations; later ones go to files."""
        first, saved = not self.record.runs, None
        if not first:
            saved = self.saved_output[step.name] = CappedLog(self.directory.path / f"{step.name}.output.log")
        elif self.spec.expect.output or len(self.kind.plan(self.spec)) > 1:
            self.directory.build.mkdir(exist_ok=True)
            saved = self.saved_output[step.name] = CappedLog(self.directory.build / "output")

        def take(chunk: bytes) -> None:
            if first:
                self.output(chunk)
            if saved:
                saved.write(chunk)
            feed(chunk)
            step.output_head += chunk[: TAIL_BYTES - len(step.output_head)]
            step.output_tail = (step.output_tail + chunk[-TAIL_BYTES:])[-TAIL_BYTES:]

        with contextlib.closing(saved) if saved else contextlib.nullcontext(), Pipe(take) as pipe:
            yield pipe
        if first and self.expected:
            self.expected.check(step, saved, self.record)

    def read_log(self, step: StepRecord, feed: Sink) -> bool:
        """Feed all of the tool's log, in whole lines, then cap it. False if the tool wrote none."""
        path = self.directory.path / str(step.log)
        if not path.is_file() or not (size := path.stat().st_size):
            return False
        with path.open("rb") as log, contextlib.ExitStack() as stack:
            sinks = [feed]
            if size > DEFAULT_CAP_BYTES:
                path.unlink()
                sinks.append(stack.enter_context(contextlib.closing(CappedLog(path))).write)
            while chunk := log.read(1 << 20) + log.readline(1 << 20):
                for sink in sinks:
                    sink(chunk)
        return True
