"""The race patch and its library, run on the CPU: which accesses they report."""

import itertools
import random
import time

import pytest

from gpudoctor.jobs.races.found import Distance, MemoryUse
from support.simulated_sanitizer import CODE, DEVICE, DEVICE_BYTES, WORKSPACE, build, simulate

BLOCK = range(64)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("races"), "races", "races")


@pytest.fixture
def kernel(built, tmp_path):
    def run(*steps, env=None, **shape):
        """Each step is the arguments of an access, or a function of the Gpu."""

        def program(gpu):
            with gpu.kernel(**shape):
                for step in steps:
                    step(gpu) if callable(step) else gpu.access(*step)

        found = simulate(built, tmp_path, program, **env or {})
        assert found.is_subscribed and found.exit_code == 0
        return found.kernels[1]

    return run


def test_a_report_names_both_accesses_and_the_place(kernel):
    seen = kernel((3, "write", 40, 4, 1, 7), (200, "read", 40, 4, None, 9))
    (report,) = seen.reports
    assert (report.earlier, report.later) == (
        (CODE + 112, MemoryUse.WRITE, 3),
        (CODE + 144, MemoryUse.READ, 200),
    )
    assert report.place == (DEVICE + 40, 4, DEVICE, DEVICE_BYTES)
    assert (report.distance, report.grid, report.block) == (Distance.OTHER_BLOCK, (4, 1, 1), (64, 1, 1))
    assert [seen.sites[each.pc].offset for each in (report.earlier, report.later)] == [112, 144]
    assert seen.was_checked and not seen.gaps and report.stack.native


@pytest.mark.parametrize(("first", "second"), list(itertools.product(["read", "write", "atomic"], repeat=2)))
def test_only_two_reads_or_two_atomics_of_a_block_never_conflict(kernel, first, second):
    assert bool(kernel((0, first), (40, second)).reports) == (first != second or first == "write")
    assert not kernel((5, first), (5, second)).reports


@pytest.mark.parametrize(
    ("other", "between", "races"),
    [
        (40, lambda gpu: gpu.barrier(BLOCK), False),
        (70, lambda gpu: gpu.barrier(range(128)), True),
        (1, lambda gpu: gpu.warp_barrier(range(32)), False),
        (40, lambda gpu: (gpu.warp_barrier(range(32)), gpu.warp_barrier(range(32, 64))), True),
        (
            40,
            lambda gpu: gpu.barrier([0]),
            True,
        ),  # The writer waits at a barrier that the reader has yet to reach.
        (1, lambda gpu: [gpu.hook("on_shuffle", thread) for thread in range(32)], False),
        (40, lambda gpu: [gpu.hook("on_barrier_object", thread, 0, 2, 0) for thread in (0, 40)], False),
    ],
)
def test_barriers_order_those_who_take_part(kernel, other, between, races):
    assert bool(kernel((0, "write"), between, (other, "read")).reports) == races


def test_threads_that_have_passed_different_barriers_are_not_accused(kernel):
    tiles = [lambda gpu: gpu.warp_barrier(range(8)), (0, "write"), lambda gpu: gpu.warp_barrier(range(32))]
    named = [lambda gpu: gpu.barrier(range(32), 1), (0, "write"), lambda gpu: gpu.barrier(BLOCK)]
    assert not kernel(*tiles, (9, "read")).reports
    assert not kernel(*named, (40, "read")).reports
    assert kernel(*named[:2], (40, "read"), (1, "read")).reports


def test_a_grid_barrier_orders_what_came_before_it(kernel):
    def barrier(gpu):
        gpu.grid_barrier(range(4))

    def writer_goes_on(gpu):
        gpu.grid_barrier([0])

    assert not kernel((1, "write"), barrier, (200, "read"), workspace=WORKSPACE).reports
    assert not kernel((1, "write"), barrier, writer_goes_on, (200, "read"), workspace=WORKSPACE).reports
    assert kernel(barrier, (1, "write"), writer_goes_on, (200, "read"), workspace=WORKSPACE).reports


@pytest.mark.parametrize("seen", [range(0), range(32), range(32, 64)])
def test_a_grid_barrier_holds_whichever_of_its_block_barriers_go_unseen(kernel, seen):
    def barrier(gpu):
        for first in (0, 64):
            gpu.barrier(first + each for each in seen)
            gpu.access(first, "atomic", WORKSPACE + 4 - DEVICE)
            gpu.barrier(first + each for each in seen)

    writes = [(1, "write", 0), (40, "write", 4)]
    reads = [(70, "read", 0), (100, "read", 4)]
    assert not kernel(barrier, *writes, barrier, *reads, workspace=WORKSPACE).reports
    assert kernel(barrier, *writes, *reads, workspace=WORKSPACE).reports


@pytest.mark.parametrize(("reader", "races"), [(70, False), (130, True)])
def test_a_cluster_barrier_holds_only_its_cluster(kernel, reader, races):
    def barrier(gpu):
        for thread in range(256):
            gpu.hook("on_cluster_barrier", thread)

    assert bool(kernel((0, "write"), barrier, (reader, "read"), cluster=2).reports) == races


def test_accesses_conflict_exactly_where_their_bytes_overlap(built, tmp_path):
    spans = [(offset, size) for size in (1, 2, 4, 8, 16) for offset in range(0, 16, size)] + [(0, 12)]
    cases = list(itertools.product(spans, spans, ("read", "write")))

    def program(gpu):
        for first in range(0, len(cases), 200):
            with gpu.kernel():
                for number, (one, other, kind) in list(enumerate(cases))[first : first + 200]:
                    gpu.access(1, "write", number * 16 + one[0], one[1], line=number)
                    gpu.access(70, kind, number * 16 + other[0], other[1], line=number)

    reported = {
        (each.later.pc - CODE) // 16 for each in simulate(built, tmp_path, program).kernels[1].reports
    }
    assert reported == {
        number for number, (a, b, _) in enumerate(cases) if a[0] < b[0] + b[1] and b[0] < a[0] + a[1]
    }


def test_a_neighboring_byte_does_not_hide_a_race(kernel):
    assert kernel((0, "write", 0, 1), (1, "write", 1, 1), (2, "write", 2, 1), (70, "read", 0, 1)).reports


@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_writes_of_one_value_are_told_from_others(kernel, size):
    reset = [(0, "write", 0, size, 0), lambda gpu: gpu.barrier(BLOCK)]
    same = kernel(*reset, *((thread, "write", 0, size, 7) for thread in (1, 2, 40)))
    assert {each.is_same_value for each in same.reports} == {True}
    differing = kernel((1, "write", 0, size, 7), (40, "write", 0, size, 7 + 256 ** (size - 1)))
    assert not all(each.is_same_value for each in differing.reports)


def test_random_programs_agree_with_comparing_every_two_accesses(built, tmp_path):
    """Each word has accesses of its own, and all share the barriers."""
    chance, steps, expected, earlier = random.Random(1), [], set(), {}
    for epoch in range(3):
        for _ in range(400):
            word, thread = chance.randrange(400), chance.choice([0, 1, 40, 41, 70])
            kind = chance.choice(["read", "read", "read", "write"])
            for old_epoch, old_thread, old_kind in earlier.setdefault(word, []):
                is_ordered = old_thread == thread or (old_epoch < epoch and old_thread // 64 == thread // 64)
                expected.update([word] if "write" in (kind, old_kind) and not is_ordered else [])
            earlier[word].append((epoch, thread, kind))
            steps.append((thread, kind, word * 4, 4, len(steps), word))
        steps.append(None)

    def program(gpu):
        with gpu.kernel():
            for step in steps:
                gpu.access(*step) if step else gpu.barrier(range(128))

    reports = simulate(built, tmp_path, program).kernels[1].reports
    assert {(each.place.address - DEVICE) // 4 for each in reports} == expected
    assert 50 < len(expected) < 350


def test_launches_do_not_race_with_each_other(built, tmp_path):
    def program(gpu):
        for thread in (0, 70):
            with gpu.kernel():
                gpu.access(thread, "write")

    assert not simulate(built, tmp_path, program).kernels[1].reports


def test_a_report_says_whether_the_block_had_done_an_atomic(kernel):
    def flags(atomic_thread):
        reports = kernel((0, "write"), (atomic_thread, "atomic", 64), (70, "read")).reports
        return [each.follows_atomic for each in reports]

    assert (flags(71), flags(130)) == ([True], [False])


def test_shared_memory_must_be_written_by_the_block_that_reads_it(kernel):
    def reads(thread, kind, offset, size):
        seen = kernel((0, "write", 8, 4, 0, 0, True), (thread, kind, offset, size, 0, 1, True))
        return [(each.is_shared, each.place.address) for each in seen.reports]

    assert reads(1, "read", 8, 4) == reads(1, "write", 16, 4) == []
    assert reads(1, "read", 8, 8) == reads(70, "read", 8, 4) == reads(70, "atomic", 8, 4) == [(True, 8)]


@pytest.mark.parametrize(
    ("gap", "steps", "settings"),
    [
        ("memory", [(0, "read", page * 4096) for page in range(300)], {}),
        ("threads", [((1 << 24) + 1, "read")], {"blocks": 1 << 19}),
        (
            "barriers",
            [lambda gpu: [gpu.barrier([0, 40]) for _ in range(1 << 14)], (0, "write"), (40, "read")],
            {},
        ),
        ("sites", [(0, "read", 0, 4, 0, line) for line in range(17_000)], {}),
        ("reports", [(line % 2 * 70, "write", 0, 4, line, line) for line in range(1500)], {}),
        ("unchecked", [(0, "write")], {"env": {"GPU_IS_FULL": "1"}}),
    ],
)
def test_each_limit_is_reported(kernel, gap, steps, settings):
    seen = kernel(*steps, **settings)
    assert seen.gaps == {gap}
    assert bool(seen.reports) == (gap == "reports")


def test_the_catalogs_libraries_are_left_alone(built, tmp_path):
    from gpudoctor.diagnosis import catalog
    from gpudoctor.jobs.native.races import as_posix_pattern

    def program(gpu):
        for name in ("mine", "nvjet_sm90_tst", "sm90_xmma_gemm", "_ZN2at6native4fill", "my_nvjet_"):
            with gpu.kernel(name):
                gpu.access(0, "write")

    pattern = as_posix_pattern(each.pattern for each in catalog.section("library"))
    found = simulate(built, tmp_path, program, GPUDOCTOR_LIBRARIES=pattern)
    assert [each.symbol for each in found.kernels.values()] == ["mine", "my_nvjet_"]


def test_once_time_is_up_only_each_kernels_first_launches_are_checked(built, tmp_path):
    def program(gpu):
        with gpu.kernel("slow"):
            time.sleep(1.1)
        for launch in range(5):
            with gpu.kernel("late"):
                gpu.access(0, "write", line=launch)
                gpu.access(70, "write", line=launch)

    late = simulate(built, tmp_path, program, GPUDOCTOR_CHECK_SECONDS="1").kernels[2]
    assert (len(late.reports), late.gaps) == (3, {"sampled"})
