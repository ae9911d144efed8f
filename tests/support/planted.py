"""The faults planted in the examples, and what triage must say of each."""

import subprocess
from typing import NamedTuple

BUILDS = {
    "faults": "faults.cu -arch=native -g -lineinfo",
    "faults_g": "faults.cu -arch=native -g -G",
    "faults_bare": "faults.cu -arch=native",
    "faults_ndebug": "faults.cu -arch=native -lineinfo -DNDEBUG",
    "faults_sm80": "faults.cu -gencode arch=compute_80,code=sm_80 -g -lineinfo",
    "transposed": "transposed.cu -arch=native",
    "transposed_g": "transposed.cu -arch=native -g -G",
    "neighbour": "neighbour.cu -arch=native -lineinfo",
    "copies": "copies.cu -arch=native -lineinfo",
    "subtle": "subtle.cu -arch=native -g -lineinfo",
    "load_ptx": "load_ptx.cu -lcuda",
}


class Planted(NamedTuple):
    command: str
    category: str
    line: int | None
    """In device code where the fault has a place there, else on the host."""
    options: tuple[str, ...] = ()


PLANTED = {
    "underlaunch": Planted("./faults underlaunch", "uninitialized", 96),
    "oob": Planted("./faults oob", "out-of-bounds", 17),
    "shared": Planted("./faults shared", "out-of-bounds", 22),
    "misaligned": Planted("./faults misaligned", "misaligned", 27),
    "wild": Planted("./faults wild", "out-of-bounds", 29),
    "race": Planted("./faults race", "race", 33),
    "warprace": Planted("./faults warprace", "race", 39),
    "sync": Planted("./faults sync", "barrier", 47),
    "uninit": Planted("./faults uninit", "uninitialized", 12),
    "leak": Planted("./faults leak", "leak", 86, ("--leak-check",)),
    "assert": Planted("./faults assert", "assert", 53),
    "trap": Planted("./faults trap", "trap", 57),
    "badlaunch": Planted("./faults badlaunch", "api-error", 110),
    "hang": Planted("./faults hang", "hang", 63, ("--timeout", "10")),
    "segv": Planted("./faults segv", "host-crash", 113),
    "transposed": Planted("./transposed", "wrong-output", None, ("--expect-output", "^0 of")),
    "neighbour": Planted("./neighbour", "out-of-bounds", 4),
    "rust": Planted("./load_ptx", "out-of-bounds", 24),
    "wrongarch": Planted("./faults_sm80 clean", "api-error", 95),
}
CORRECT = ("./faults clean", "./copies", "python3 torch_clean.py")


def build_programs(directory):
    builds = [
        subprocess.Popen(["nvcc", *flags.split(), "-o", name], cwd=directory)
        for name, flags in BUILDS.items()
    ]
    assert [build.wait(300) for build in builds] == [0] * len(builds)


def diagnosis(result):
    """The root cause's category and line."""
    first = next(iter(result["findings"]), {})
    return first.get("category"), first.get("line") or first.get("host_line")
