"""Faults as the sanitizer and the debugger name them. Phrases are looked for in the name, in lower case.

The entry that is named after a category gives that category's usual cause.
"""

from gpudoctor.diagnosis.catalog import KnownProblem

PROBLEMS = (
    KnownProblem("fault.api-error", "fault", phrases=("program hit", "cuda api "), category="api-error"),
    KnownProblem("fault.race", "fault", phrases=("race reported", "hazard detected"), category="race"),
    KnownProblem(
        "fault.leak",
        "fault",
        "This memory is never freed. Free it before the program ends.",
        phrases=("leaked ",),
        category="leak",
    ),
    KnownProblem(
        "fault.unused-memory",
        "fault",
        "Part of this allocation is never written: is it too large, or the launch too small?",
        phrases=("unused ",),
        category="unused-memory",
    ),
    KnownProblem(
        "fault.uninitialized",
        "fault",
        "Nothing wrote this memory first: is a cudaMemcpy or cudaMemset missing, or too short?",
        phrases=("uninitialized ",),
        category="uninitialized",
    ),
    KnownProblem(
        "fault.barrier",
        "fault",
        "Not every thread reaches this barrier: is it in a branch, or after an early return?",
        phrases=("barrier error", "barrier arrival", "error detected."),
        category="barrier",
    ),
    KnownProblem(
        "fault.hang",
        "fault",
        "The kernel waits here. What should end this loop or barrier, and does every thread get there?",
        phrases=("deadlock detected",),
        category="hang",
    ),
    KnownProblem(
        "fault.use-after-free",
        "fault",
        "The memory is used outside its lifetime. Order the streams with an event or a sync.",
        phrases=("use-after-free", "-before-alloc"),
        category="use-after-free",
    ),
    KnownProblem(
        "fault.device-malloc", "fault", phrases=("malloc failed", "malloc of size 0"), category="api-error"
    ),
    KnownProblem(
        "fault.invalid-free",
        "fault",
        "A kernel frees a pointer twice or one that malloc in a kernel did not return, or it has written "
        "over the heap.",
        phrases=("malloc/free",),
        category="invalid-free",
    ),
    KnownProblem(
        "fault.assert",
        "fault",
        "An assert failed in the kernel. Its file, line and condition are on the program's stderr.",
        phrases=("assert",),
        category="assert",
    ),
    KnownProblem(
        "fault.bad-instruction",
        "fault",
        phrases=(
            "illegal instruction encoding",
            "illegal instruction parameter",
            "misaligned pc",
            "misaligned register",
        ),
        category="device-fault",
    ),
    KnownProblem(
        "fault.trap",
        "fault",
        "The kernel stopped itself here, with __trap() or with a brkpt and no debugger. What leads to "
        "this line?",
        phrases=("breakpoint trap", "illegal instruction"),
        category="trap",
    ),
    KnownProblem(
        "fault.stack-overflow",
        "fault",
        "Deep recursion or large local arrays overflow the stack: raise cudaLimitStackSize. In Rust "
        "kernels, a trap can be misreported so.",
        phrases=("stack overflow",),
        category="stack-overflow",
    ),
    KnownProblem(
        "fault.misaligned",
        "fault",
        "An address is not a multiple of the size of the access: is a pointer cast to a wider type?",
        phrases=("misaligned",),
        category="misaligned",
    ),
    KnownProblem(
        "fault.illegal-address",
        "fault",
        "A pointer or an index is wrong: null, freed, a host pointer, or far out of range.",
        phrases=(
            "illegal address",
            "invalid address space",
            "invalid managed memory",
            "permission denied)",
            "system-atomic",
            "mmu fault",
        ),
        category="illegal-address",
    ),
    KnownProblem(
        "fault.out-of-bounds",
        "fault",
        "An index leaves its array: is it guarded, and is the array as large as the kernel thinks?",
        phrases=("out of range address", "out-of-range", "stack canary"),
        category="out-of-bounds",
    ),
    KnownProblem(
        "fault.device-fault",
        "fault",
        phrases=("invalid pc", "hardware exception", "syscall error", "tensor memory", "tcgen05"),
        category="device-fault",
    ),
    KnownProblem(
        "fault.host-crash",
        "fault",
        "The fault is in host code. Is a null pointer, or a device pointer, being used on the host?",
        category="host-crash",
    ),
    KnownProblem("fault.unclassified", "fault", category="unclassified"),
)
