"""What a transcript shows. These are facts: the verdict on them is made elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from gpudoctor.diagnosis.catalog import KnownProblem
from gpudoctor.diagnosis.evidence import Finding, KernelTime, Launch, ProfileCoverage, Stop
from gpudoctor.diagnosis.quotes import Quote


class Proof(NamedTuple):
    """The positive evidence that a tool ran to its end."""

    reason: str
    summary: str
    limits: tuple[str, ...] = ()
    """What even that does not cover."""


@dataclass
class ToolReport:
    """What one tool said."""

    kind: str
    """The kind of job that runs this tool."""
    status: Proof | KnownProblem
    """Whether the run could prove anything, whatever it found."""
    findings: list[Finding] = field(default_factory=list)
    """The root cause first."""
    launches: list[Launch] = field(default_factory=list)
    stops: list[Stop] = field(default_factory=list)
    total_errors: int | None = None
    notes: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    not_shown: tuple[str, ...] = ()
    """What a saved transcript cannot show, and a live job knows."""
    stacks: str = ""
    """The root cause's frames, which tell what compiled its kernel. A host frame's line starts `host: `."""
    kernels: list[KernelTime] = field(default_factory=list)
    coverage: ProfileCoverage | None = None


class Suspect(NamedTuple):
    """A line that may show a known problem."""

    problem: KnownProblem
    quote: Quote
    is_at_the_end: bool
    """If not, the program went on after it."""
    is_warning: bool = False
    is_only_alike: bool = False
    """If so, it is too weak to stand beside a tool's report."""

    @property
    def evidence(self) -> str:
        doubt = "Only a warning, which may be harmless" if self.is_warning else "Not certainly a failure"
        return f"{doubt}. {self.quote}"


class ProgramReport(NamedTuple):
    """What the program said itself. It can rule out a clean verdict, and never give one."""

    asserts: list[Finding]
    cuda_errors: list[Finding]
    """Those that killed a kernel come first."""
    crash: Finding | None
    causes: Sequence[Finding] = ()
    """Every known failure, the root cause first: the asserts, CUDA errors, and all else in the catalog."""
    fix: str = ""
    """For the root cause. Its hint ends with the same words."""
    evidence: Sequence[str] = ()
    """The log's lines that show the root cause, with their numbers."""
    notes: Sequence[str] = ()
    suspects: Sequence[Suspect] = ()
    """Given if no line names a cause."""
    death: Quote | None = None
    """The line in which a shell or a runtime tells that a process died."""
    other_failure: Quote | None = None
    """A line that is no finding, and rules out clean: a traceback's first, an error, or a failed command."""

    @property
    def gpu_failures(self) -> list[Finding]:
        return list(self.causes)

    @property
    def failures(self) -> list[Finding]:
        """A crash that follows a CUDA error only passes it on."""
        return self.gpu_failures or ([self.crash] if self.crash else [])

    def without_fix(self, root: Finding) -> Finding:
        """For a result that gives the fix as its next step."""
        return replace(root, hint=(root.hint or "").removesuffix(self.fix).strip())


class Observation(NamedTuple):
    reports: list[ToolReport]
    program: ProgramReport
    unread: KnownProblem | None = None
    """Why part of the input could not be read."""
    notes: Sequence[str] = ()
    """How the input was read, where that bears on the result."""

    @property
    def findings(self) -> list[Finding]:
        """Every finding, of the tools and of the program."""
        program = self.program
        own = [*program.asserts, *program.cuda_errors, *program.causes, *filter(None, [program.crash])]
        return [*(finding for report in self.reports for finding in report.findings), *own]
