"""A kernel that ran, with its instructions and what they show of how it synchronizes."""

import functools

from gpudoctor.diagnosis.frames import Frame, fault_frame
from gpudoctor.jobs.races.found import Distance, SeenKernel
from gpudoctor.jobs.races.machine_code import Instruction, Listing


class KernelCode:
    def __init__(self, kernel: SeenKernel, listing: Listing, *, is_tritons: bool = False) -> None:
        self.kernel, self.listing = kernel, listing
        self.opcodes = {each.opcode for code in listing.values() for each in code.values()}
        self.executed = [self.at(pc) for pc in kernel.sites]
        self.is_tritons = is_tritons

    def at(self, pc: int) -> Instruction:
        """It has no opcode if it is unknown."""
        site = self.kernel.sites.get(pc)
        return (self.listing.get(site.function, {}).get(site.offset) if site else None) or Instruction("")

    def frame_at(self, pc: int) -> Frame:
        return fault_frame(self.at(pc).frames)

    def has(self, *starts: str) -> bool:
        return any(opcode.startswith(starts) for opcode in self.opcodes)

    def has_fence(self, *scopes: str) -> bool:
        """A -G build has fences of the scope VC all over, which only make errors precise."""
        return any(each.startswith("MEMBAR") and each.endswith(scopes) for each in self.opcodes)

    @functools.cached_property
    def collective_barriers(self) -> set[tuple[str, int]]:
        """Where sections start that hold a barrier. Instrumented, it may go unseen or not hold."""
        found = set()
        for function, instructions in self.listing.items():
            section = None
            for offset, each in instructions.items():
                if each.opcode.startswith(("WARPSYNC.COLLECTIVE", "ENDCOLLECTIVE")):
                    section = offset if each.name == "WARPSYNC" else None
                elif each.name == "BAR" and section is not None:
                    found.add((function, section))
        return found

    def has_unsure_barrier(self, distance: Distance) -> bool:
        """Optimized code takes one only once a warp has diverged, and the grid's barriers are sure even so.
        A -G build calls a function with one for every barrier of cooperative groups.
        """
        if any(function != self.kernel.symbol for function, _ in self.collective_barriers):
            return distance != Distance.OTHER_BLOCK or self.has_fence(".GPU")
        executed = {site[:2] for site in self.kernel.sites.values()}
        return distance != Distance.OTHER_BLOCK and bool(self.collective_barriers & executed)
