"""The things that a person may want to do on a host."""

PURPOSES = {
    "oxide": "build Rust kernels with cuda-oxide",
    "cuda": "build CUDA C++",
    "python": "use the GPU from Python",
    "run": "run GPU programs",
    "debug": "debug with cuda-gdb",
    "sanitize": "check with compute-sanitizer",
    "races": "find races in global memory and between streams",
    "profile": "profile with ncu",
    "trace": "trace where a program's time goes",
    "fleet": "stay in service",
}
FIRST_PURPOSES = ("oxide", "cuda", "run", "debug", "sanitize", "profile", "fleet")
"""Those of the first release, whose client cannot show a report with another. Never add to this."""
GPU_PURPOSES = ("python", "run", "debug", "sanitize", "races", "profile", "trace", "fleet")
