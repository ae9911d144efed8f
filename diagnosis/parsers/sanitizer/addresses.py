"""The addresses that a finding's records name, and the allocation that they belong to."""

from typing import NamedTuple

NEARBY_BYTES = 256


class Allocation(NamedTuple):
    start: int
    size: int


class Addresses:
    def __init__(self) -> None:
        self.named: dict[int, Allocation | None] = {}
        """Each address, with the allocation that the sanitizer called nearest to it."""
        self.by_thread: dict[tuple[str, str], int] = {}
        """The first address of each block and thread."""
        self.allocation: Allocation | None = None

    def add(self, address: int, nearest: Allocation | None, who: tuple[str, str] | None) -> None:
        self.named.setdefault(address, nearest)
        if who:
            self.by_thread.setdefault(who, address)

    def keep_one_allocation(self, *, is_overrun: bool) -> None:
        """Keep the first record's allocation and its addresses, since offsets need a single start."""
        if not self.named:
            return
        first = next(iter(self.named))
        # Half way to the next allocation, the sanitizer begins to name that one as the nearest.
        run = self._run_around(first) if is_overrun else [first]
        self.allocation = self._owner(run[0], run[-1]) or self.named[first]
        kept = {*run, *(address for address, nearest in self.named.items() if nearest == self.allocation)}
        self.named = dict.fromkeys(kept, self.allocation)
        self.by_thread = {who: address for who, address in self.by_thread.items() if address in kept}

    def _run_around(self, address: int) -> list[int]:
        """The addresses that follow on from each other through this one, in order."""
        run: list[int] = []
        for each in sorted(self.named):
            if run and each - run[-1] > NEARBY_BYTES:
                if each > address:
                    break
                run = []
            run.append(each)
        return run

    def _owner(self, low: int, high: int) -> Allocation | None:
        """For addresses between two allocations: the one that they lie closer to."""
        below, above = self.named[low], self.named[high]
        if not (below and above) or below == above:
            return None
        return below if low - (below.start + below.size) <= above.start - high else above
