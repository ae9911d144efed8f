"""Loads one GPU: matrix products, memory patterns, copies within it, and copies over PCIe."""

import fcntl
import itertools
import os
import struct
import time
from collections import Counter
from collections.abc import Iterator
from ctypes import c_float, c_size_t, c_uint, c_uint64
from statistics import median

from gpudoctor.checks.isolated import finish, matrix, say
from gpudoctor.checks.isolated.device import INTEGRATED, MAJOR, MINOR, MULTIPROCESSORS, Device
from gpudoctor.checks.isolated.kernel import DriverError

LAUNCH_S = 0.05
BLOCKS_PER_SM = 12  # Fills every SM equally, whether it holds 1, 2, 3, 4 or 6 blocks at once.
TOLERANCE = 0.01
COPY_BYTES, PCIE_BYTES = 4 << 30, 256 << 20
ONES, STRIPES, SCATTER = (1 << 64) - 1, 0x5555555555555555, 0x9E3779B97F4A7C15
PATTERNS = ((0, 0), (0, ONES), (0, STRIPES), (0, STRIPES ^ ONES), (SCATTER, 0), (SCATTER, ONES))
"""A step and a mask. The last two differ from word to word, which shows a write to the wrong address."""


def main(patterns_path: str, uuid: str, seconds: str, turn_path: str) -> None:
    total_s = float(seconds)
    copy_s = min(total_s / 20, 1)
    try:
        device = Device(uuid)
        sm = 10 * device.attribute(MAJOR) + device.attribute(MINOR)
        multiply(device, matrix.method_for(sm), 0.6 * total_s)
        memory = _Memory(device, patterns_path)
        memory.verify_patterns(0.4 * total_s - 3 * copy_s)
        memory.copy_within(copy_s)
        with open(turn_path, "a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)  # Cards may share a PCIe switch.
            memory.copy_over_pcie(copy_s)
    except DriverError as error:
        say(call=error.args[0], code=error.args[1])
    finish()


def _rounds(seconds: float, at_least: int = 3) -> Iterator[int]:
    began = spoke_at = time.monotonic()
    for number in itertools.count():
        if (now := time.monotonic()) - began >= seconds and number >= at_least:
            return
        if now - spoke_at > 1:
            spoke_at = now
            os.write(1, b"\n")  # Fails, and so ends the load, once the parent is gone.
        yield number


def multiply(device: Device, method: matrix.MatrixMethod, seconds: float) -> None:
    (kernel,) = device.kernels(matrix.ptx(method).encode(), b"gpudoctor_multiply")
    blocks, block_bytes = BLOCKS_PER_SM * device.attribute(MULTIPROCESSORS), 8 * matrix.THREADS
    tiles, size = matrix.operands(), blocks * block_bytes
    operands, results, sms = map(device.allocate, (len(tiles), size, 4 * blocks))
    device.call("cuMemcpyHtoD_v2", operands, tiles, c_size_t(len(tiles)))

    def launch(repeats: int) -> float:
        device.clear(results, size)
        return device.launch(
            kernel, blocks, matrix.THREADS, operands, results, sms, c_uint(repeats), c_float(0)
        )

    def by_block(content: bytes) -> list[bytes]:
        return [content[start : start + block_bytes] for start in range(0, size, block_bytes)]

    repeats = max(round(8 * LAUNCH_S / min(launch(8) for _ in range(3))), 1)
    launch(repeats)
    usual = Counter(by_block(device.read(results, size))).most_common(1)[0][0]
    pairs = zip(struct.iter_unpack("If", usual), matrix.first_elements(tiles), strict=True)
    is_right = all(abs(found - right) < TOLERANCE for (_, found), right in pairs)
    times, wrong, expected = [], Counter[int](), usual * blocks
    for _ in _rounds(seconds):
        times.append(launch(repeats))
        if (content := device.read(results, size)) != expected:
            places = zip(by_block(content), memoryview(device.read(sms, 4 * blocks)).cast("I"), strict=True)
            wrong.update(sm for block, sm in places if block != usual)
    say(
        matrix={
            "instruction": method.instruction,
            "right": is_right,
            "compared": blocks * len(times),
            "wrong": wrong.total(),
            "sms": sorted(wrong),
        },
        matrix_tflops=method.flops * blocks * repeats / median(times) / 1e12,
    )


class _Memory:
    """Most of the GPU's free memory."""

    def __init__(self, device: Device, patterns_path: str) -> None:
        self._device = device
        with open(patterns_path, "rb") as file:
            self._writer, self._comparer = device.kernels(
                file.read(), b"gpudoctor_write", b"gpudoctor_compare"
            )
        self._blocks = 32 * device.attribute(MULTIPROCESSORS)
        self._wrong = device.allocate(8)
        # An integrated GPU's memory is the host's as well.
        self._size = int(device.free_bytes() * (0.25 if device.attribute(INTEGRATED) else 0.9)) >> 21 << 21
        self._start = device.allocate(self._size)
        self._middle = c_uint64(self._start.value + self._size // 2)

    def verify_patterns(self, seconds: float) -> None:
        self._write(self._start, 8192, 0, 0)
        sees_errors = self._compare(self._start, 8192, 0, 1) == 1024
        wrong = passes = 0
        for number in _rounds(seconds, at_least=len(PATTERNS)):
            turn, index = divmod(number, len(PATTERNS))
            step, mask = PATTERNS[index]
            step *= 2 * turn + 1
            self._write(self._start, self._size, step, mask)
            wrong, passes = wrong + self._compare(self._start, self._size, step, mask), passes + 1
        say(memory={"bytes": self._size, "passes": passes, "wrong": wrong, "right": sees_errors})

    def copy_within(self, seconds: float) -> None:
        size = self._prepare_copy(COPY_BYTES)
        rate = self._rate(seconds, "cuMemcpyDtoD_v2", self._middle, self._start, size)
        # Each byte is read and written.
        say(copy={"wrong": self._compare(self._middle, size, SCATTER, 0)}, memory_gb_per_s=2 * rate)

    def copy_over_pcie(self, seconds: float) -> None:
        size = self._prepare_copy(PCIE_BYTES)
        host = self._device.pin(size)
        down = self._rate(seconds, "cuMemcpyDtoH_v2", host, self._start, size)
        up = self._rate(seconds, "cuMemcpyHtoD_v2", self._middle, host, size)
        wrong = self._compare(self._middle, size, SCATTER, 0)
        say(pcie={"wrong": wrong}, to_gpu_gb_per_s=up, from_gpu_gb_per_s=down)

    def _prepare_copy(self, most_bytes: int) -> int:
        size = min(most_bytes, self._size // 2)
        self._write(self._start, size, SCATTER, 0)
        self._device.clear(self._middle, size)
        return size

    def _rate(self, seconds: float, copy: str, target: object, source: object, size: int) -> float:
        times = [self._device.timed(copy, target, source, c_size_t(size)) for _ in _rounds(seconds)]
        return size / median(times) / 1e9

    def _write(self, start: c_uint64, size: int, step: int, mask: int) -> None:
        self._device.launch(self._writer, self._blocks, 256, start, *map(c_uint64, (size // 8, step, mask)))

    def _compare(self, start: c_uint64, size: int, step: int, mask: int) -> int:
        """How many words differ from the pattern."""
        pattern = map(c_uint64, (size // 8, step, mask))
        self._device.clear(self._wrong, 8)
        self._device.launch(self._comparer, self._blocks, 256, start, *pattern, self._wrong)
        return int.from_bytes(self._device.read(self._wrong, 8), "little")
