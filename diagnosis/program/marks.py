"""Words that show a part of a program's output which has a reader of its own."""

ASSERT = "] Assertion"
PANIC = " panicked at "
TRACEBACKS = ("Traceback (most recent call last)", 'File "', "E   ")
RANKS = ("Watchdog caught", "nranks ", "world_size=", "WORLD_SIZE=", "local_rank: ", "Root Cause (first")
XID = "Xid ("
SIGNALS = (
    "Segmentation fault",
    "Aborted",
    "Killed",
    "Bus error",
    "Illegal instruction",
    "Floating point exception",
)
DEATHS = (
    *(f"{name}{end}" for name in SIGNALS for end in ("\n", " \n", "  ", " (", ": ")),
    "(core dumped)",
    "dumped core",
    "***Exception: ",
    "terminate called ",
    "Fatal Python error: ",
    "zsh: ",
    "exited on signal",
    "terminated by signal",
    *(": Assertion ", " detected ***: ", "==ERROR: ", "Fatal glibc", "double free or", "corrupted size vs"),
    *("free(): ", "alloc(): ", "_chunk(): "),
)
PYTEST_FAILED = (" failed in ", " failed, ", " error in ", " errors in ")
FAILED_COMMANDS = (
    *(": *** ", "ninja: build stopped", "exit successfully", "could not compile `"),
    *(*PYTEST_FAILED, "FAILED", " tests failed", "Sanitizer: ", ": runtime error: "),
    *("with exit code ", ": Terminated", ": Out Of Memory", " CANCELLED ", "MPI_A", "BAD TERMINATION"),
    *("non-zero status", "Job failed", "Finished: FAILURE"),
)
EXPECTED_PANIC = ("- should panic", "test result: ok.")
UNEXPECTED_PANIC = ("test result: FAILED", "thread 'main' ")
TEST_SESSION = ("test session starts", " passed")
ERRORS = (
    "Error:",
    "error:",
    "xception:",
    "ERROR",
    "FATAL",
    "[error]",
    "[ERR!]",
    "what():",
    "Check failed:",
    "failed with error",
)
GPU_STACK = (
    *("cuda", "gpu", "vram", "nvidia", "nvcc", "nccl", "nvrm", "ptx"),
    *("cublas", "cudnn", "cufft", "cusparse", "cusolver", "cufile", "cupy", "triton", "jaxlib"),
    *("cupti", "cutlass", "nvml", "optix", "tensorrt", "xlaruntime", "device memory"),
)
"""In lower case. They show only that a log concerns a GPU."""

ALL = (
    *ERRORS,
    ASSERT,
    PANIC,
    *TRACEBACKS,
    *RANKS,
    XID,
    *DEATHS,
    *FAILED_COMMANDS,
    *EXPECTED_PANIC,
    *UNEXPECTED_PANIC,
    *TEST_SESSION,
)
