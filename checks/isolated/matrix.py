"""The load test's matrix kernel as PTX, which the driver compiles, with its operands and right answers.

Every block multiplies the same two float16 tiles again and again, so all must agree bit for bit. A thread
folds each product into a checksum, and writes that and its first element.
"""

import random
import struct
from collections.abc import Iterator
from typing import NamedTuple

THREADS = 256
ROUNDS = 8
"""How often a product is added up before it is folded."""
SLABS, SLAB_DEPTH = 4, 16
A_SLAB_BYTES, B_SLAB_BYTES = 64 * SLAB_DEPTH * 2, 256 * SLAB_DEPTH * 2
B_START = SLABS * A_SLAB_BYTES
OPERAND_BYTES = B_START + SLABS * B_SLAB_BYTES


class MatrixMethod(NamedTuple):
    instruction: str
    ptx_version: str
    target: str
    accumulators: int

    @property
    def flops(self) -> int:
        """Of one block, for each repeat."""
        return 2 * THREADS * self.accumulators * ROUNDS * SLABS * SLAB_DEPTH


WGMMA = MatrixMethod("wgmma", "8.0", "sm_90a", 128)
MMA = MatrixMethod("mma.m16n8k16", "7.0", "sm_80", 32)
TURING_MMA = MatrixMethod("mma.m16n8k8", "6.5", "sm_75", 32)
FMA = MatrixMethod("fma", "6.0", "sm_50", 1)


def method_for(sm: int) -> MatrixMethod:
    return WGMMA if sm == 90 else MMA if sm >= 80 else TURING_MMA if sm >= 75 else FMA


def operands() -> bytes:
    """Random, since zeros would draw far less power."""
    numbers, count = random.Random(0), OPERAND_BYTES // 2
    return struct.pack(f"{count}e", *(numbers.uniform(-1, 1) for _ in range(count)))


def first_elements(tiles: bytes) -> list[float]:
    """What each thread's first accumulator must come to."""

    def line(start: int, slab_bytes: int, row: int) -> list[float]:
        places = (start + _offset(row, k, slab_bytes) for k in range(SLABS * SLAB_DEPTH))
        return [struct.unpack_from("e", tiles, place)[0] for place in places]

    def element(thread: int) -> float:
        warp, lane = divmod(thread % 128, 32)
        row, column = line(0, A_SLAB_BYTES, 16 * warp + lane // 4), line(B_START, B_SLAB_BYTES, lane % 4 * 2)
        return ROUNDS * sum(a * b for a, b in zip(row, column, strict=True))

    return list(map(element, range(THREADS)))


def _offset(row: int, k: int, slab_bytes: int) -> int:
    """Tiles are stored as the tensor cores read them: in squares of 8 by 8, two to a slab's depth."""
    slab, k = divmod(k, SLAB_DEPTH)
    return slab * slab_bytes + row // 8 * 256 + k // 8 * 128 + row % 8 * 16 + k % 8 * 2


def ptx(method: MatrixMethod) -> str:
    sums = [f"d{number}" for number in range(method.accumulators)]
    load, multiply = {WGMMA: _wgmma, FMA: _fma}.get(method, _mma)(method, sums)
    return _KERNEL.format(
        method=method,
        load="\n".join([*load, *(f"mov.f32 {each}, 0f00000000;" for each in sums)]),
        # The compiler cannot know that `zero` is 0, so it cannot take the product out of the loop.
        clear="\n".join(f"mul.f32 {each}, {each}, zero;" for each in sums),
        multiply="\n".join(multiply),
        fold="\n".join(f"mov.b32 bits, {each}; mad.lo.u32 checksum, checksum, 31, bits;" for each in sums),
    )


def _slabs() -> Iterator[int]:
    return (slab for _ in range(ROUNDS) for slab in range(SLABS))


def _wgmma(_: MatrixMethod, sums: list[str]) -> tuple[list[str], list[str]]:
    strides = (256 >> 4) << 32 | (128 >> 4) << 16
    load = [
        f".shared .align 128 .b8 tiles[{OPERAND_BYTES}]; .reg .b64 a<{SLABS}>, b<{SLABS}>, word, here;",
        "mov.u64 here, tiles; mad.wide.u32 address, thread, 8, operands; mad.wide.u32 here, thread, 8, here;",
        *(
            f"ld.global.b64 word, [address+{at}]; st.shared.b64 [here+{at}], word;"
            for at in range(0, OPERAND_BYTES, 8 * THREADS)
        ),
        "fence.proxy.async; bar.sync 0;",
        "mov.u64 here, tiles; and.b64 here, here, 0x3FFFF; shr.u64 here, here, 4;",
    ]
    for slab in range(SLABS):
        load.append(f"add.u64 a{slab}, here, {strides + (slab * A_SLAB_BYTES >> 4)};")
        load.append(f"add.u64 b{slab}, here, {strides + (B_START + slab * B_SLAB_BYTES >> 4)};")
    product = f"wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16 {_vector(sums)}"
    return load, [
        "wgmma.fence.sync.aligned;",
        *(f"{product}, a{slab}, b{slab}, 1, 1, 1, 0, 0;" for slab in _slabs()),
        "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
    ]


def _mma(method: MatrixMethod, sums: list[str]) -> tuple[list[str], list[str]]:
    tiles = range(len(sums) // 4)
    load = [
        f".reg .b32 a<{4 * SLABS}>, b<{2 * SLABS * len(tiles)}>; .reg .b64 rows;",
        "mad.wide.u32 address, lane, 4, operands; mad.wide.u32 rows, warp, 512, address;",
    ]
    product = f"mma.sync.aligned.{method.instruction.removeprefix('mma.')}.row.col.f32.f16.f16.f32"
    steps: dict[int, list[str]] = {}
    for slab in range(SLABS):
        a = [f"a{4 * slab + part}" for part in range(4)]
        for name, at in zip(a, (0, 256, 128, 384), strict=True):
            load.append(f"ld.global.b32 {name}, [rows+{slab * A_SLAB_BYTES + at}];")
        for tile in tiles:
            b = [f"b{2 * (slab * len(tiles) + tile) + part}" for part in range(2)]
            for part, name in enumerate(b):
                at = B_START + _offset(8 * tile, slab * SLAB_DEPTH + 8 * part, B_SLAB_BYTES)
                load.append(f"ld.global.b32 {name}, [address+{at}];")
            d = _vector(sums[4 * tile : 4 * tile + 4])
            steps.setdefault(slab, []).extend(
                f"{product} {d}, {_vector(left)}, {_vector(right)}, {d};"
                for left, right in ([(a, b)] if method is MMA else [(a[:2], b[:1]), (a[2:], b[1:])])
            )
    return load, [step for slab in _slabs() for step in steps[slab]]


def _fma(_: MatrixMethod, sums: list[str]) -> tuple[list[str], list[str]]:
    depth = SLABS * SLAB_DEPTH
    load = [
        f".reg .f32 a<{depth}>, b<{depth}>; .reg .b16 half; .reg .b64 row;",
        "shr.u32 bits, lane, 2; mad.wide.u32 row, bits, 16, operands; mad.wide.u32 row, warp, 512, row;",
        "and.b32 bits, lane, 3; mad.wide.u32 address, bits, 32, operands;",
    ]
    for k in range(depth):
        a, b = _offset(0, k, A_SLAB_BYTES), B_START + _offset(0, k, B_SLAB_BYTES)
        load.append(f"ld.global.b16 half, [row+{a}]; cvt.f32.f16 a{k}, half;")
        load.append(f"ld.global.b16 half, [address+{b}]; cvt.f32.f16 b{k}, half;")
    return load, [f"fma.rn.f32 {sums[0]}, a{k}, b{k}, {sums[0]};" for k in range(depth)] * ROUNDS


def _vector(registers: list[str]) -> str:
    return "{" + ", ".join(registers) + "}"


_KERNEL = """
.version {method.ptx_version}
.target {method.target}
.address_size 64

.visible .entry gpudoctor_multiply(
    .param .u64 p_operands, .param .u64 p_results, .param .u64 p_sms,
    .param .u32 p_repeats, .param .f32 p_zero)
.maxntid 256, 1, 1
{{
    .reg .b64 operands, address;
    .reg .b32 thread, lane, warp, block, repeats, checksum, bits;
    .reg .f32 zero, d<{method.accumulators}>;
    .reg .pred more;
    ld.param.u64 operands, [p_operands];
    ld.param.u32 repeats, [p_repeats];
    ld.param.f32 zero, [p_zero];
    mov.u32 thread, %tid.x;
    and.b32 lane, thread, 31;
    bfe.u32 warp, thread, 5, 2;
    mov.u32 checksum, 0;
    {load}
again:
    {clear}
    {multiply}
    {fold}
    sub.u32 repeats, repeats, 1;
    setp.ne.u32 more, repeats, 0;
    @more bra.uni again;
    mov.u32 block, %ctaid.x;
    mov.u32 bits, %smid;
    ld.param.u64 address, [p_sms];
    mad.wide.u32 address, block, 4, address;
    st.global.u32 [address], bits;
    mad.lo.u32 bits, block, 256, thread;
    ld.param.u64 address, [p_results];
    mad.wide.u32 address, bits, 8, address;
    st.global.u32 [address], checksum;
    st.global.f32 [address+4], d0;
    ret;
}}
"""
