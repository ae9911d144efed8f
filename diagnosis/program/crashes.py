"""A crash on the host: Python's exception or Rust's panic."""

import re
from collections.abc import Iterable

from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.diagnosis.frames import Frame
from gpudoctor.diagnosis.program.marks import EXPECTED_PANIC, UNEXPECTED_PANIC
from gpudoctor.diagnosis.program.places import place_at
from gpudoctor.diagnosis.program.tracebacks import Traceback

_RAISED_CHARS = 300


def first_to_fail(latest: Iterable[Traceback], first_rank: int | None) -> Traceback | None:
    """The root of the chain that ended the first process. `first_rank` is the one that a launcher names."""
    roots = [each.root for each in latest if not each.is_handled]

    def order(root: Traceback) -> tuple[bool, bool, bool, int]:
        is_other_rank = first_rank is not None and root.rank != first_rank
        return root.is_wrapper, root.is_recognized, is_other_rank, root.position

    return min(roots, key=order, default=None)


def python_crash(traceback: Traceback) -> Finding:
    message = f"Python raised {traceback.raised[:_RAISED_CHARS].rstrip('.: ')}"
    crash = Finding("host-crash", message, rank=traceback.rank, pid=traceback.pid)
    return place_at(crash, traceback.frames)


def rust_crash(excerpt: str, held: set[str]) -> Finding | None:
    if held.issuperset(EXPECTED_PANIC) and held.isdisjoint(UNEXPECTED_PANIC):
        return None
    # Before Rust 1.73 the message came first, in quotes.
    found = re.match(
        r" panicked at (?:'(.{0,500})', )?(.{1,500}?\.rs):(\d{1,9}):\d+(?::\n(.{0,300}))?", excerpt
    )
    if not found:
        return None
    crash = Finding("host-crash", f"Rust panicked: {found[1] or found[4] or 'no message'}")
    return place_at(crash, [Frame("", found[2], int(found[3]))])
