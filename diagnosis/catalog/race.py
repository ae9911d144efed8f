"""What gpudoctor's own race checks find, each with its likely fix."""

from gpudoctor.diagnosis.catalog import KnownProblem


def _fault(name: str, cause: str, fix: str, category: str = "race") -> KnownProblem:
    return KnownProblem(f"race.{name}", "fault", cause, fix, category=category)


PROBLEMS = (
    _fault(
        "lost-update",
        "Several threads read, change and write the same place, so updates are lost.",
        "Use an atomic: atomicAdd or its kin, tl.atomic_add in Triton, cuda.atomic.add in Numba.",
    ),
    _fault(
        "in-place",
        "One thread overwrites what another has yet to read.",
        "Write to a second buffer. Within one block, a barrier between the reads and the writes does too.",
    ),
    _fault(
        "warp-barrier",
        "A thread uses what another of its warp writes, and a warp need not run in step.",
        "Put __syncwarp() between the write and the read.",
    ),
    _fault(
        "block-barrier",
        "A thread uses what another of its block writes, with no barrier between them.",
        "Put __syncthreads() between the write and the read, or tl.debug_barrier() in Triton.",
    ),
    _fault(
        "grid-barrier",
        "A block uses what another writes. Blocks run in any order, and __syncthreads() holds only one.",
        "Split the kernel in two, use a second buffer, or launch it cooperatively and call grid.sync().",
    ),
    _fault(
        "many-writers",
        "Threads write different values to one place, and any of them may win.",
        "Check the index, let one thread write, or combine the values with an atomic.",
    ),
    _fault(
        "partly-atomic",
        "One access is atomic and the other is not, so the plain one may see or overwrite any stage.",
        "Make both atomic, or do the plain one in an earlier or a later kernel.",
    ),
    _fault(
        "atomic-scope",
        "An atomic with the scope of a block meets one from another block.",
        "Use the device's scope: atomicAdd, not atomicAdd_block.",
    ),
    KnownProblem(
        "race.same-value",
        "harmless",
        "Probably benign: every thread writes the same value, so their order does not matter.",
        category="race",
    ),
    _fault(
        "shared-unwritten",
        "Shared memory starts with whatever an earlier block left in it.",
        "Write every element that is read, also in threads past the end of the data, before the barrier.",
        "uninitialized",
    ),
    KnownProblem(
        "race.shared-unused",
        "harmless",
        "Probably benign: the kernel stores the same results whatever that shared memory holds.",
        category="uninitialized",
    ),
    _fault(
        "shared-overrun",
        "The compiler places a kernel's shared arrays side by side, so the GPU sees no fault.",
        "Check the index against the array's size, and leave room for any halo.",
        "out-of-bounds",
    ),
    _fault(
        "streams",
        "Work in different streams runs in any order.",
        "Record an event after the first and have the second's stream wait for it: cudaStreamWaitEvent, or "
        "wait_stream in PyTorch. A tensor that is freed while another stream uses it needs record_stream.",
        "stream-race",
    ),
    _fault(
        "host-too-early",
        "An asynchronous copy returns before it has moved the data.",
        "Wait for its stream or for an event first: cudaStreamSynchronize, or torch.cuda.synchronize() "
        "after non_blocking=True.",
        "stream-race",
    ),
)
