"""Proof by doing. Each step passes only on positive evidence in what it made or printed."""

import re
from collections.abc import Iterable

from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes import driver, trials
from gpudoctor.checks.probes.programs import excerpt
from gpudoctor.checks.probes.trials import Trial
from gpudoctor.checks.purposes import GPU_PURPOSES
from gpudoctor.checks.registry import check
from gpudoctor.checks.tool_status import broken

BUSY_CODES = (2, 46)  # Out of memory, and held by another process in exclusive mode.
_KNOWN_CAUSES = {
    "ERR_NVGPUCTRPERM": "Set NVreg_RestrictProfilingToAdminUsers=0, or give the container SYS_ADMIN.",
    "driver resource was unavailable": "Another profiler holds the counters. For DCGM: dcgmi profile --pause",
    "InterprocessLockFailed": "Another user owns ncu's lock. If nobody else profiles, set a private TMPDIR.",
    "WDDM debugger interface": "Turn on the GPU debugger interface in Windows.",
    "Device not supported": "The tool does not know this GPU, or a sandbox such as gVisor hides it.",
    "ptrace: Operation not permitted": "Start the container with --cap-add=SYS_PTRACE.",
    "libcudadebugger": "Install the driver's libcudadebugger; in a container, add the compute capability.",
}


@check("deep.nvcc", trials.compile_cuda, purposes=["cuda"], deep=True)
def nvcc(trial: Trial) -> Outcome:
    """nvcc compiles and links a program with a kernel."""
    return _judge(trial, trial.has_kernel and not trial.trouble, "nvcc", "built a program", "build a program")


@check("deep.llc", trials.compile_ir, purposes=["oxide"], deep=True)
def llc(trial: Trial) -> Outcome:
    """llc turns LLVM IR into PTX."""
    return _judge(
        trial, trial.has_kernel and not trial.trouble, "llc", "turned IR into PTX", "turn IR into PTX"
    )


@check("deep.nvvm", trials.link_ir, purposes=["oxide"], deep=True)
def nvvm(trial: Trial) -> Outcome:
    """libNVVM compiles a math kernel with libdevice, and nvJitLink links it to a cubin."""
    return _judge(
        trial, trial.has_kernel, "libNVVM and nvJitLink", "built a math kernel", "build a math kernel"
    )


@check("deep.kernel", trials.kernel, driver.inventory, purposes=GPU_PURPOSES, gpu=True, deep=True)
def kernel(trial: Trial, inventory: driver.Inventory) -> Outcome:
    """A kernel runs on each visible GPU, and every result is right."""
    devices: dict[int, dict[str, object]] = {}
    for said in trial.records:
        devices.setdefault(said["device"], {}).update(said)

    def uuids_of(answers: Iterable[dict[str, object]]) -> list[str]:
        digits = {said.get("uuid") for said in answers}
        return [
            gpu.uuid for gpu in inventory.gpus if (gpu.mig_parent or gpu.uuid)[4:].replace("-", "") in digits
        ]

    bad = {number: said for number, said in devices.items() if said.get("wrong") != 0}
    faulty = [said for said in bad.values() if said.get("code") not in BUSY_CODES]
    summary = "; ".join(f"GPU {number} {_mishap(said, trial)}" for number, said in bad.items())
    if not bad:
        proof = f"ran a kernel on {len(devices)} of {len(devices)} GPUs with every result right"
        outcome = _judge(trial, bool(devices) and not trial.trouble, "The driver", proof, "run a kernel")
    elif faulty:
        fix = "Run 'gpudoctor --for fleet', and read the kernel log."
        outcome = Outcome("fail", f"{summary}.", fix, gpus=uuids_of(faulty))
    else:
        fix = "Try again when the GPU is free."
        outcome = Outcome("warn", f"Not proved, because of other work: {summary}.", fix)
    return outcome.noting(proved=uuids_of(said for said in devices.values() if said.get("wrong") == 0))


def _mishap(said: dict[str, object], trial: Trial) -> str:
    if "wrong" in said:
        return f"got {said['wrong']:,} of {said['count']:,} results wrong"
    if "code" in said:
        return f"failed in {said['call']} with error {said['code']}"
    return trial.trouble.text if trial.trouble else "gave no result"


@check("deep.sanitizer", trials.sanitized, purposes=["sanitize"], gpu=True, deep=True)
def sanitizer(trial: Trial) -> Outcome:
    """compute-sanitizer catches a planted overrun."""
    caught = re.search(r"Invalid __global__ write.*\n.*gpudoctor_fill", trial.output)
    return _judge(
        trial, bool(caught), "compute-sanitizer", "caught a planted overrun", "catch a planted overrun"
    )


@check("deep.races", trials.raced, purposes=["races"], gpu=True, deep=True)
def races(trial: Trial) -> Outcome:
    """gpudoctor's race check builds, and catches a planted race in global memory."""
    caught = any(said.get("race_in") == "gpudoctor_fill" for said in trial.records)
    return _judge(trial, caught, "The race check", "caught a planted race", "catch a planted race")


@check("deep.cuda-gdb", trials.debugged, purposes=["debug"], gpu=True, deep=True)
def cuda_gdb(trial: Trial) -> Outcome:
    """cuda-gdb stops inside a kernel."""
    stopped = re.search(r"(?s)focus to CUDA kernel.*gpudoctor_fill", trial.output)
    return _judge(trial, bool(stopped), "cuda-gdb", "stopped inside a kernel", "stop inside a kernel")


@check("deep.ncu", trials.profiled, purposes=["profile"], gpu=True, deep=True)
def ncu(trial: Trial) -> Outcome:
    """ncu reads a hardware counter, with the clocks left alone."""
    counted = re.search(rf"{re.escape(trials.COUNTER)}\s+inst\s+[1-9]", trial.output)
    return _judge(
        trial, bool(counted) and not trial.trouble, "ncu", "read a hardware counter", "read a counter"
    )


def _judge(trial: Trial, proved: bool, subject: str, did: str, do: str) -> Outcome:
    """`did` and `do` are the step in the past tense and in the infinitive."""
    if trial.skipped:
        return Outcome("skip", trial.skipped)
    if proved:
        return Outcome("pass", f"{subject} {did}.")
    causes = (fix for sign, fix in _KNOWN_CAUSES.items() if sign in trial.output)
    fix = next(causes, "Fix what the other checks report; --verbose shows this step's output.")
    if trial.trouble:
        outcome = broken(f"{subject} did not {do}, and", trial.trouble, fix)
    else:
        outcome = Outcome(
            "fail", f"{subject} did not {do}: {excerpt(trial.output) or 'nothing was printed'}.", fix
        )
    return outcome.noting(output=trial.output[-2000:])
