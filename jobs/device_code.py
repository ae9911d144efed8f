"""What GPU code an executable holds."""

from dataclasses import dataclass, field
from typing import NamedTuple


class Target(NamedTuple):
    """What a piece of device code was built for, as in sm_90a or compute_80."""

    is_ptx: bool
    capability: int
    suffix: str

    def runs_on(self, capability: int) -> bool:
        """Suffix `a` means that GPU alone. Machine code and suffix `f` stay within their major version."""
        if self.suffix == "a":
            return capability == self.capability
        fits_family = capability // 10 == self.capability // 10 or (self.is_ptx and not self.suffix)
        return fits_family and capability >= self.capability

    def __str__(self) -> str:
        return f"{'compute' if self.is_ptx else 'sm'}_{self.capability}{self.suffix}"


class Targets(NamedTuple):
    built_for: list[Target]
    capability: int
    """That of the job's GPU."""


@dataclass
class DeviceCode:
    """Empty for a program whose kernels are elsewhere: in a library, a PTX file or a JIT compiler."""

    kernels: list[str] = field(default_factory=list)
    """Mangled names."""
    has_lines: bool = False
    has_variables: bool = False
    has_asserts: bool = False
    strings: list[str] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    why_unread: str | None = None
    has_unread_kernels: bool = False
    """Whether it embeds kernels that are not in `kernels`, as PTX or in a file too large to read."""
    needs_cuobjdump: bool = False
    """Whether there is device code that a working cuobjdump would have read."""
