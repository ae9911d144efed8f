"""The stream check's library and patch, run on the CPU: which operations it takes for unordered."""

import ctypes
import signal

import pytest

from gpudoctor.jobs.races.found import Certainty, MemoryUse
from support.simulated_sanitizer import (
    BLOCKING,
    DEVICE,
    LEGACY,
    ON_DEVICE,
    OTHER_BLOCKING,
    OTHER_SIDE,
    SIDE,
    TO_DEVICE,
    TO_HOST,
    build,
    simulate,
)

PAGEABLE = 1 << 30


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(tmp_path_factory.mktemp("streams"), "streams", "footprints")


@pytest.fixture
def pairs(built, tmp_path):
    def run(program):
        found = simulate(built, tmp_path, program)
        assert found.is_subscribed and found.exit_code == 0
        return [(each.earlier.name, each.later.name) for each in found.pairs]

    return run


def _call(name, argument=0, result=0):
    def between(gpu):
        gpu.record(7, SIDE)
        with gpu.call(name, argument, result):
            pass

    return between


@pytest.mark.parametrize(
    ("first", "second", "races"),
    [
        (SIDE, SIDE, False),
        (SIDE, OTHER_SIDE, True),
        (SIDE, LEGACY, True),
        (LEGACY, SIDE, True),
        (BLOCKING, LEGACY, False),
        (LEGACY, BLOCKING, False),
        (BLOCKING, OTHER_BLOCKING, True),
    ],
)
def test_only_the_legacy_stream_orders_others(pairs, first, second, races):
    def program(gpu):
        gpu.touch("producer", first, "write")
        gpu.touch("consumer", second, "read")

    assert pairs(program) == [("producer", "consumer")] * races


@pytest.mark.parametrize(
    ("between", "races"),
    [
        (lambda gpu: (gpu.record(7, SIDE), gpu.wait_for(7, OTHER_SIDE)), False),
        (
            lambda gpu: (
                gpu.record(7, SIDE),
                gpu.wait_for(7, 102),
                gpu.record(8, 102),
                gpu.wait_for(8, OTHER_SIDE),
            ),
            False,
        ),
        (lambda gpu: (gpu.wait_for(7, OTHER_SIDE), gpu.record(7, SIDE)), True),
        (lambda gpu: (gpu.record(7, SIDE), gpu.record(7, 102), gpu.wait_for(7, OTHER_SIDE)), True),
        (lambda gpu: gpu.synchronize(SIDE), False),
        (lambda gpu: gpu.synchronize(OTHER_SIDE), True),
        (lambda gpu: gpu.synchronize(), False),
        (_call("cuEventQuery", 7), False),
        (_call("cuEventQuery", 7, result=600), True),
        (_call("cuMemFree_v2"), False),
        (_call("cuMemFreeAsync"), True),
        (_call("cuLaunchHostFunc", SIDE), False),
        (lambda gpu: gpu.copy(PAGEABLE, DEVICE + 64, 4, SIDE, TO_HOST), False),
        (lambda gpu: gpu.copy(DEVICE + 128, DEVICE + 64, 4, SIDE, ON_DEVICE, is_async=False), True),
        (lambda gpu: gpu.send("allocate", DEVICE, 64, 15), False),
    ],
)
def test_events_and_waits_order_streams(pairs, between, races):
    def program(gpu):
        gpu.touch("producer", SIDE, "write")
        between(gpu)
        gpu.touch("consumer", OTHER_SIDE, "read")

    assert pairs(program) == [("producer", "consumer")] * races


@pytest.mark.parametrize(
    ("first", "second", "offsets", "races"),
    [
        ("write", "write", range(1, 400, 2), False),
        ("write", "write", [398], True),
        ("read", "read", [0], False),
        ("read", "write", [0], True),
        ("atomic", "atomic", [0], False),
        ("atomic", "read", [0], True),
        ("write", "read", [1 << 17], False),
    ],
)
def test_kernels_must_touch_the_same_byte(pairs, first, second, offsets, races):
    def program(gpu):
        gpu.touch("one", SIDE, first, range(0, 400, 2), size=1)
        gpu.touch("other", OTHER_SIDE, second, offsets, size=1)

    assert bool(pairs(program)) == races


def test_a_pair_has_its_place_and_both_stacks(built, tmp_path):
    def program(gpu):
        gpu.touch("producer", SIDE, "write", range(1 << 17, (1 << 17) + 4096, 16), size=16)
        gpu.copy(PAGEABLE, DEVICE + (1 << 17) - 8, 100, LEGACY, TO_HOST, is_async=False)

    (pair,) = simulate(built, tmp_path, program).pairs
    assert (pair.certainty, pair.place[:3]) == (Certainty.CERTAIN, (DEVICE + (1 << 17), 92, DEVICE))
    assert (pair.earlier[:2], pair.later[:2]) == (("producer", MemoryUse.WRITE), ("<copy>", MemoryUse.READ))
    assert pair.earlier.stack.native and pair.later.stack.native


@pytest.mark.parametrize(
    ("direction", "waits", "writes", "offset", "races"),
    [
        (TO_HOST, False, False, 99, True),
        (TO_HOST, False, True, 0, True),
        (TO_HOST, True, False, 0, False),
        (TO_HOST, False, False, 100, False),
        (TO_HOST, False, True, 100, False),
        (TO_DEVICE, False, False, 0, False),
        (TO_DEVICE, False, True, 0, True),
        (TO_DEVICE, True, True, 0, False),
    ],
)
def test_the_host_must_wait_for_a_copy(pairs, direction, waits, writes, offset, races):
    def program(gpu):
        memory, address = gpu.pinned()
        gpu.copy(*((address, DEVICE) if direction == TO_HOST else (DEVICE, address)), 100, SIDE, direction)
        gpu.synchronize(SIDE if waits else OTHER_SIDE)
        memory.__setitem__(offset, 1) if writes else memory[offset]

    assert pairs(program) == [("<async-copy>", "<host>")] * races


def test_the_programs_own_crash_stays_a_crash(built, tmp_path):
    def program(gpu):
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)
        gpu.copy(gpu.pinned()[1], DEVICE, 100, SIDE, TO_HOST)
        ctypes.string_at(8)

    found = simulate(built, tmp_path, program)
    assert (found.exit_code, found.pairs) == (-signal.SIGSEGV, [])


@pytest.mark.parametrize(
    ("gap", "between"),
    [
        ("window", lambda gpu: [gpu.copy(DEVICE + 64, PAGEABLE, 4, SIDE, TO_DEVICE) for _ in range(5000)]),
        ("streams", lambda gpu: [gpu.record(7, stream) for stream in range(200, 500)]),
        ("signals", _call("cuStreamWaitValue32")),
    ],
)
def test_a_limit_is_reported_and_accuses_nothing(built, tmp_path, gap, between):
    def program(gpu):
        gpu.touch("producer", SIDE, "write")
        between(gpu)
        gpu.touch("consumer", LEGACY, "read")

    found = simulate(built, tmp_path, program)
    assert (found.gaps, found.pairs) == ({gap}, [])


@pytest.mark.parametrize("count", [4095, 4096, 5120])
def test_a_wait_counts_however_many_operations_came_before(pairs, count):
    def program(gpu):
        for _ in range(count):
            gpu.copy(DEVICE, PAGEABLE, 4, SIDE, TO_DEVICE)
        gpu.synchronize()
        gpu.touch("consumer", OTHER_SIDE, "read")

    assert pairs(program) == []


def test_the_next_piece_of_a_buffer_can_be_read_from_a_file(pairs):
    def program(gpu):
        memory, address = gpu.pinned()
        gpu.copy(DEVICE, address, 10_000, SIDE, TO_DEVICE)
        with open("/dev/zero", "rb", buffering=0) as file:
            assert file.readinto(memoryview(memory)[10_000:20_000]) == 10_000

    assert pairs(program) == []


@pytest.mark.parametrize(("offset", "races"), [(0, True), (64, False), (128, True)])
def test_memory_that_a_pool_hands_out_again_is_forgotten_alone(pairs, offset, races):
    def program(gpu):
        gpu.touch("producer", SIDE, "write", range(0, 192, 4))
        gpu.send("allocate", DEVICE + 64, 64, 15)
        gpu.touch("consumer", OTHER_SIDE, "read", [offset])

    assert bool(pairs(program)) == races


def test_a_kernel_of_the_users_with_nccl_in_its_name_leaves_nothing_behind(pairs):
    def program(gpu):
        gpu.touch("_Z4packP8ncclComm", SIDE, "write")
        gpu.synchronize()
        gpu.touch("one", SIDE, "read", [64])
        gpu.touch("other", OTHER_SIDE, "read")

    assert pairs(program) == []
