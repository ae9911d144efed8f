"""What the reports about a kernel mean, given its instructions."""

import pytest

from gpudoctor.diagnosis.evidence import Conflict, Finding
from gpudoctor.diagnosis.frames import Frame
from gpudoctor.jobs.races.found import (
    CheckLog,
    Distance,
    KernelReport,
    MemoryUse,
    Place,
    SeenKernel,
    Site,
    ThreadAccess,
)
from gpudoctor.jobs.races.kernel_code import KernelCode
from gpudoctor.jobs.races.kernel_races import judge_races
from gpudoctor.jobs.races.machine_code import Instruction, parse_listing, reachable_code
from gpudoctor.jobs.races.stray_reads import is_stray_read

_USES = {"LD": MemoryUse.READ, "ST": MemoryUse.WRITE, "AT": MemoryUse.ATOMIC, "RE": MemoryUse.ATOMIC}
FAR, BLOCK, WARP = Distance.OTHER_BLOCK, Distance.SAME_BLOCK, Distance.SAME_WARP


def judge(program, *pairs, distance=FAR, same=False, after_atomic=False, triton=False, heap=False):
    """Each of the program's opcodes has a line of its own, and each pair holds two of their indexes."""
    opcodes = program.split()
    listing = {"k": {at: Instruction(each, (Frame("k", "k.cu", at + 1),)) for at, each in enumerate(opcodes)}}
    kernel = SeenKernel("k", 1, uses_heap=heap)
    kernel.sites = {at: Site("k", at) for at, each in enumerate(opcodes) if each[:2] in (*_USES, "WA")}
    for pair in pairs:
        accesses = [
            ThreadAccess(at, _USES[opcodes[at][:2]], thread) for at, thread in zip(pair, (5, 70), strict=True)
        ]
        flags = (False, distance, same, after_atomic)
        kernel.reports.append(
            KernelReport(*flags, Place(1040, 4, 1000, 400), *accesses, (2, 3, 1), (8, 4, 1))
        )
    races, doubts = judge_races(KernelCode(kernel, listing, is_tritons=triton))
    return [finding for finding, _ in races], " ".join(doubts)


def test_a_finding_has_both_accesses_their_threads_and_the_place():
    (race,), _ = judge("LDG STG", (0, 1), (1, 1))
    assert race.message == (
        "Thread 6 of block (0,1,0) writes 4 bytes of global memory that thread 5 of block 0 reads, "
        "and nothing orders the two"
    )
    assert (race.line, race.conflicts[0].line, race.conflicts[0].direction) == (2, 1, "read")
    assert (race.access.first_offset, race.access.allocation_bytes, race.threads.count) == (40, 400, 2)


@pytest.mark.parametrize(
    ("program", "pairs", "settings", "problem"),
    [
        ("LDG STG", [(0, 1), (1, 1)], {}, "lost-update"),
        ("LDG STG", [(1, 0)], {}, "in-place"),
        ("STG LDG", [(0, 1)], {}, "grid-barrier"),
        ("STG LDG", [(1, 0)], {"distance": BLOCK}, "block-barrier"),
        ("STG LDG", [(0, 1)], {"distance": WARP}, "warp-barrier"),
        ("STG", [(0, 0)], {}, "many-writers"),
        ("STG", [(0, 0)], {"same": True}, "same-value"),
        ("LDG REDG.E.MAX.STRONG.GPU", [(1, 0)], {"after_atomic": True}, "partly-atomic"),
        ("ATOMG.E.CAS.STRONG.GPU LDG", [(0, 1)], {}, "partly-atomic"),
        ("STG MEMBAR.SC.VC ATOMG.E.ADD.STRONG.GPU LDG", [(0, 3)], {"after_atomic": True}, "grid-barrier"),
        ("REDG.E.ADD.STRONG.SM", [(0, 0)], {}, "atomic-scope"),
        ("STG MEMBAR.SC.GPU ATOMG.E.ADD.STRONG.GPU LDG", [(0, 3)], {}, "grid-barrier"),  # Before any atomic.
        ("STG ATOMG.E.ADD.STRONG.GPU LDG", [(0, 2)], {"after_atomic": True}, "grid-barrier"),  # No fence.
        ("LDG STG", [(0, 1)], {"triton": True}, "in-place"),
        ("STG LDG", [(0, 1)], {"triton": True, "distance": BLOCK}, "block-barrier"),
    ],
)
def test_each_race_gets_its_fix(program, pairs, settings, problem):
    races, doubts = judge(program, *pairs, **settings)
    assert ([(each.problem, each.benign) for each in races], doubts) == (
        [(f"race.{problem}", problem == "same-value")],
        "",
    )


@pytest.mark.parametrize(
    ("program", "pair", "settings", "why"),
    [
        (
            "STG MEMBAR.SC.GPU ATOMG.E.ADD.STRONG.GPU LDG",
            (0, 3),
            {"after_atomic": True},
            "fences and atomics",
        ),
        ("STG LDG.E.STRONG.SYS LDG", (0, 2), {}, "volatile"),
        ("STG.E.STRONG.GPU LDG", (0, 1), {}, "volatile"),
        ("ATOMG.E.CAS.STRONG.GPU LDG STG", (1, 2), {"after_atomic": True}, "lock"),
        ("STG MEMBAR.SC.CTA LDG", (0, 2), {"distance": BLOCK}, "fences"),
        ("STG", (0, 0), {"after_atomic": True, "heap": True}, "malloc"),
        ("STG.E.U16 ATOMG.E.CAS.STRONG.GPU", (0, 1), {}, "part of a word"),
        (
            "STG WARPSYNC.COLLECTIVE.ALL BAR.SYNC ENDCOLLECTIVE LDG",
            (0, 4),
            {"distance": BLOCK},
            "cannot be followed",
        ),
        ("LDG VOTE.ANY STG", (0, 2), {"distance": WARP}, "vote"),
    ],
)
def test_a_kernel_that_may_synchronize_unseen_is_not_accused(program, pair, settings, why):
    races, doubts = judge(program, pair, **settings)
    assert races == [] and why in doubts


def test_some_unordered_accesses_are_neither_a_race_nor_a_doubt():
    assert judge("REDG.E.ADD.STRONG.GPU ATOMG.E.ADD.STRONG.SYS", (0, 1)) == ([], "")
    assert judge("LDG ATOMG.E.CAS.STRONG.GPU", (1, 0), after_atomic=True) == ([], "")
    assert judge("LDG STG", (0, 1), triton=True, distance=BLOCK) == ([], "")


def test_a_listing_has_inlined_frames_and_follows_calls():
    listing = parse_listing(
        """\t.section\t.text.k,"ax",@progbits
        //## File "/cuda/include/atomic.hpp", line 107 inlined at "/src/k.cu", line 11
        //## File "/src/k.cu", line 11
        /*0380*/   @!P0 REDG.E.ADD.STRONG.GPU desc[UR6][R10.64+-0x320], R21 ;
        //## File "/src/k.cu", line 12
        /*0390*/        CALL.ABS.NOINC `(fence) ;
        .section\t.text.fence,"ax",@progbits
        /*0000*/        MEMBAR.SC.GPU ;
        .section\t.text.other,"ax",@progbits
        /*0000*/        EXIT ;"""
    )
    assert [(each.name, [frame.line for frame in each.frames]) for each in listing["k"].values()] == [
        ("REDG", [107, 11]),
        ("CALL", [12]),
    ]
    assert list(reachable_code(listing, "k")) == ["k", "fence"]


def test_a_damaged_log_loses_only_its_damaged_lines():
    report = "report 1 0 2 0 0 4 1040 1000 400 16 1 5 32 0 70 2 1 1 64 1 1"
    damaged = [
        report[:30],
        report.replace(" 64 ", " 0 "),
        report.replace("report 1", "report 9"),
        "pair 2",
        "site x",
    ]
    log = CheckLog("\n".join(["subscribed", "kernel 1 1 k /a b/app", *damaged, report, "checked 1", report]))
    (kernel,) = log.kernels.values()
    assert (len(kernel.reports), kernel.was_checked, kernel.launcher, log.pairs) == (1, True, "/a b/app", [])


def test_a_lines_own_lost_update_stands_beside_its_race_with_another_line():
    listing = {
        "k": {
            at: Instruction(each, (Frame("k", "k.cu", line),))
            for at, (each, line) in enumerate([("LDG", 1), ("LDG", 2), ("STG", 2)])
        }
    }
    kernel = SeenKernel("k", 1, sites={at: Site("k", at) for at in range(3)})
    for read in (0, 1):
        accesses = ThreadAccess(read, MemoryUse.READ, 0), ThreadAccess(2, MemoryUse.WRITE, 70)
        kernel.reports.append(
            KernelReport(False, FAR, False, False, Place(8, 4, 0, 0), *accesses, (4, 1, 1), (64, 1, 1))
        )
    assert [race.conflicts[0].line for race, _ in judge_races(KernelCode(kernel, listing)).races] == [1, 2]


@pytest.mark.parametrize(
    ("line", "source", "is_stray"),
    [
        (4, None, True),
        (5, "end = starts[i + 1];", True),
        (7, "if (best[0] < value[j])", False),
        (7, None, False),
    ],
)
def test_a_race_of_the_array_that_was_overrun_is_the_overruns(line, source, is_stray):
    overrun = Finding("out-of-bounds", "", file="k.cu", line=4, source="begin = starts[i];")
    race = Finding("race", "", file="k.cu", line=8, source="atomicMax(best, value[j]);")
    race.conflicts = [Conflict("read", None, "k.cu", line, source)]
    assert is_stray_read(race, [overrun]) == is_stray
