"""A sum without an atomic in each framework: racing.py triton|cupy|numba|child [fixed]"""

import subprocess
import sys

framework, fixed = sys.argv[1], len(sys.argv) > 2

if framework == "triton":
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def total(values, out, FIXED: tl.constexpr):
        offsets = tl.program_id(0) * 32 + tl.arange(0, 32)
        loaded = tl.load(values + offsets)
        tl.store(values + offsets, loaded * 2)
        if FIXED:
            tl.atomic_add(out, tl.sum(loaded))
        else:
            tl.store(out, tl.load(out) + tl.sum(loaded))

    values, out = torch.ones(4096, device="cuda"), torch.zeros(1, device="cuda")
    total[(128,)](values, out, fixed)
    print(out.item())
elif framework == "cupy":
    import cupy

    SOURCE = r"""
extern "C" __global__ void total(float *out, int fixed) {
    if (fixed) atomicAdd(out, 1.f);
    else *out += 1.f;
}"""
    out = cupy.zeros(1, "float32")
    cupy.RawKernel(SOURCE, "total")((32,), (128,), (out, cupy.int32(fixed)))
    print(out.get())
elif framework == "numba":
    import numpy
    numpy.row_stack = numpy.vstack  # this numba-cuda predates this numpy
    from numba import cuda
    @cuda.jit
    def total(out, fixed):
        if fixed:
            cuda.atomic.add(out, 0, 1)
        else:
            out[0] += 1

    out = cuda.to_device(numpy.zeros(1, "int32"))
    total[32, 128](out, fixed)
    print(out.copy_to_host())
else:
    subprocess.run([sys.executable, __file__, "cupy", *sys.argv[2:]], check=True)
