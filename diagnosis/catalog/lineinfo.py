"""How to get a kernel's line, by what compiled it. Patterns see the stacks, and the job's command."""

from gpudoctor.diagnosis.catalog import KnownProblem

_RUST = r"\.rs:\d|\b_R[A-Z]\w|17h[0-9a-f]{16}E|std::rt::lang_start"

PROBLEMS = (
    KnownProblem(
        "lineinfo.numba",
        "note",
        fix="To get the line, compile the kernel with @cuda.jit(lineinfo=True) and run again.",
        pattern=r"\[abi:v\d+,|\bcudapy::|/numba(?:_cuda)?/",
    ),
    KnownProblem(
        "lineinfo.cupy",
        "note",
        fix='To get the line, give RawKernel or RawModule options=("-lineinfo",) and run again.',
        pattern="/cupy(?:_backends)?/|cupy_backends|4cupy_",
    ),
    KnownProblem(
        "lineinfo.jax",
        "note",
        fix="XLA compiled this kernel without line information. Check the indices and masks of the Pallas "
        "kernel or the operation of that name. Build a custom call's own kernels with nvcc -lineinfo.",
        pattern=r"xla_cuda_plugin|/jaxlib/|\bxla::",
    ),
    KnownProblem(
        "lineinfo.pytorch",
        "note",
        fix="PyTorch's own kernels have no line information: check the arguments of the call. For an "
        'extension of yours, add "-lineinfo" to its nvcc flags.',
        pattern=r"libtorch|\bat::native::",
    ),
    KnownProblem(
        "lineinfo.cuda-oxide",
        "note",
        fix="To get the line, rebuild with 'cargo oxide build --lineinfo' and run again.",
        pattern=rf"(?m)^(?!host: ).*(?:{_RUST})|cargo oxide",
    ),
    KnownProblem(
        "lineinfo.rust-host",
        "note",
        fix="To get the line, compile the kernel with line information: -lineinfo for nvcc or NVRTC, or "
        "--lineinfo for cuda-oxide.",
        pattern=_RUST,
    ),
    KnownProblem(
        "lineinfo.python",
        "note",
        fix="To get the line, have the library compile its kernels with line information (nvcc or NVRTC: "
        "-lineinfo).",
        pattern=r"\.py\b|\bpython[\d.]*\b",
    ),
    KnownProblem(
        "lineinfo.nvcc",
        "note",
        fix="To get the line, rebuild with nvcc -lineinfo (in CMake, -DCMAKE_CUDA_FLAGS=-lineinfo) and run "
        "again.",
    ),
)
