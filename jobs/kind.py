"""The descriptor of a job kind: all that the rest of gpudoctor knows of it."""

import importlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from gpudoctor.errors import UsageError
from gpudoctor.jobs.options import BUILD, EXPECTATIONS, GENERAL, TOOL_ARG, Option
from gpudoctor.jobs.spec import JobSpec

if TYPE_CHECKING:
    from gpudoctor.jobs.context import JobContext
    from gpudoctor.jobs.decision.assessment import Assessment
    from gpudoctor.jobs.record import JobRecord

DebugLevel = Literal["off", "line-tables", "full"]


class PlannedStep(NamedTuple):
    """A job is clean only if each planned step ran, or was skipped for a stated reason that allows that."""

    name: str
    subject: str
    """What it checks, as words that can start a sentence."""


class JobKind(NamedTuple):
    """Its package holds `steps.observe(job)`, which runs things, and the pure `rules.assess(record)`."""

    name: str
    summary: str
    examples: Sequence[str]
    plan: Callable[[JobSpec], Sequence[PlannedStep]]
    purpose: str = "run"
    """What the doctor must find a host ready for."""
    tool: str | None = None
    """The program that `--tool-arg` is passed to."""
    parsers: Sequence[str] = ()
    """The modules of `gpudoctor.diagnosis.parsers` that read the tool's log."""
    options: Sequence[Option] = ()
    not_inherited: Sequence[str] = ()
    """The flags of another job that a suggestion of this kind leaves out."""
    validate: Callable[[JobSpec], None] = lambda spec: None
    needs_program: Callable[[JobSpec], bool] = lambda spec: True
    debug_level: DebugLevel = "line-tables"
    """What its tool needs of a build."""
    exclusive_gpu: bool = False
    tool_needs_driver: bool = False
    most_runs: int = 1

    def option_groups(self) -> dict[str, Sequence[Option]]:
        """By heading. Those under the empty one are the general options."""
        return {
            "": (*GENERAL, TOOL_ARG if self.tool else TOOL_ARG._replace(help=None)),
            self.tool or self.name: self.options,
            "building a .cu file or a project": BUILD,
            "expectations": EXPECTATIONS,
        }

    def all_options(self) -> list[Option]:
        return [option for group in self.option_groups().values() for option in group]

    def validate_options(self, spec: JobSpec) -> None:
        if spec.tool_args and not self.tool:
            raise UsageError(
                f"A {self.name} job has no tool for --tool-arg.", "Put the program's arguments after it."
            )
        own = {option.field: option for option in self.options}
        for name, value in spec.options.items():
            if not (option := own.get(f"options.{name}")):
                raise UsageError(f"A {self.name} job has no option '{name[:80]}'.", "Leave it out.")
            if not option.accepts(value):
                raise UsageError(
                    f"{option.flag} cannot be {value!r:.80}.", f"See 'gpudoctor {self.name} --help'."
                )
        self.validate(spec)

    def observe(self, job: "JobContext") -> None:
        importlib.import_module(f"gpudoctor.jobs.kinds.{self.name}.steps").observe(job)

    def assess(self, record: "JobRecord") -> "Assessment":
        assessment: Assessment = importlib.import_module(f"gpudoctor.jobs.kinds.{self.name}.rules").assess(
            record
        )
        return assessment
