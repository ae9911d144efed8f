"""What runs attempts: this host, or a cluster. The rest of the agent knows only this of it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from gpudoctor.agent.attempt import HeldAttempt
from gpudoctor.agent.spool import Spool
from gpudoctor.remote.protocol import Attempt, Offer


@dataclass(frozen=True)
class Capacity:
    """What could be claimed now."""

    max_jobs: int
    free_gpus: list[str] = field(default_factory=list)
    shareable_gpus: list[str] = field(default_factory=list)


class Executor(ABC):
    @abstractmethod
    def offer(self, *, deep: bool, toolchains: bool) -> Offer:
        """Check the host. Without `toolchains`, what was last found of them will do."""

    @abstractmethod
    def capacity(self) -> Capacity:
        """Called at least every few seconds, so it must be quick."""

    @abstractmethod
    def trouble(self) -> str | None:
        """What an operator should know, such as a GPU that is set aside."""

    @abstractmethod
    def run(self, attempt: Attempt, held: HeldAttempt) -> None:
        """Return with the spool sealed. Raise GpuDoctorError to fail the job, or NotNowError if none ran."""

    @abstractmethod
    def close(self) -> None: ...

    def busy_gpus(self) -> list[str]:
        """The UUIDs of those that someone else computes on. It must be quick."""
        return []

    def burn(self, seconds: float) -> None:
        """Run the load test, and put its results in the next offer. Only for one that offers BURN."""
        raise NotImplementedError

    # The rest is for a scheduler, in which attempts wait, and outlive the agent.

    def waiting(self) -> dict[str, str]:
        """By attempt, why it is not running."""
        return {}

    def can_resume(self, spool: Spool) -> bool:
        return False

    def resume(self, held: HeldAttempt) -> None:
        """As `run`, for an attempt that an earlier agent began."""
        raise NotImplementedError
