"""A stand-in NVIDIA driver whose cards answer as a test says, behind the real pynvml and ctypes."""

import functools
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple
from uuid import uuid4

from gpudoctor.files import write_atomically
from support import require


class Error(NamedTuple):
    code: int


class Turns(NamedTuple):
    """One answer for each call; the last one stays."""

    answers: tuple


NOT_SUPPORTED, NO_PERMISSION, NO_FUNCTION, LOST, UNKNOWN = map(Error, (3, 4, 13, 15, 999))
HANG, EXIT = Error(-1), Error(-2)
SUCCESS = ()

# The keys are those of driver.c, and the values follow an idle H200.
SYSTEM = {"init": SUCCESS, "version": "580.178.04", "cuda_init": SUCCESS, "cuda": 13000}
HEALTHY = {
    "handle": SUCCESS,
    "name": "NVIDIA H200",
    "capability": [9, 0],
    "memory": 150754820096,
    "compute_mode": 0,
    "field230": 0,
    "field82": 32,
    "ecc_mode": [1, 1],
    "ecc": [0, 0, 0, 0],
    "sram": [0, 0],
    "rows": [0, 0, 0, 0],
    "clocks": 1,
    "temperature": 32,
    "limits": [92, 89, 95, 87],
    "load": 0,
    "width": 16,
    "max_width": 16,
    "fabric": [0],
    "inforom": SUCCESS,
    "persistence": 1,
    "processes": [],
    "context": SUCCESS,
}
_INSTANCE = {"handle": SUCCESS, "name": "NVIDIA H200 MIG 1g.18gb", "memory": 18 << 30, "processes": []}


@functools.cache
def shared_library(source):
    with tempfile.TemporaryDirectory() as directory:
        command = [require("gcc"), "-shared", "-fPIC", "-xc", "-", "-o", f"{directory}/made.so", "-ldl"]
        subprocess.run(command, input=source, text=True, check=True, timeout=120)
        return Path(directory, "made.so").read_bytes()


def uuid(index):
    return f"GPU-0000000{index}-aaaa-bbbb-cccc-dddddddddddd"


def mig_uuid(index, slot):
    return f"MIG-000000{slot}{index}-aaaa-bbbb-cccc-dddddddddddd"


class Driver:
    """Both libraries, in a directory for LD_LIBRARY_PATH. Card N is at the PCI address 0000:3N:00."""

    def __init__(self, directory):
        self.directory = directory
        directory.mkdir(exist_ok=True)
        library = shared_library(Path(__file__).with_name("driver.c").read_text())
        for name in ("libnvidia-ml.so.1", "libcuda.so.1"):
            (directory / name).write_bytes(library)

    def cards(self, *changes, **system):
        """One card for each mapping, healthy but for what that says. `mig` lists its instances alike."""
        self._system = {**SYSTEM, "count": len(changes), **system}
        self._cards = [
            {**HEALTHY, "uuid": uuid(index), "bus": 0x30 + index, "minor": index, **change}
            for index, change in enumerate(changes)
        ]
        self._save()

    def change(self, index, **answers):
        self._cards[index].update(answers)
        self._save()

    def _save(self):
        tables = {0: self._system}
        for index, card in enumerate(self._cards):
            tables[index + 1] = {**card, "mig": int("mig" in card)}
            for slot, instance in enumerate(card.get("mig", ())):
                tables[index + 1 + 100 * (slot + 1)] = {
                    **_INSTANCE,
                    "uuid": mig_uuid(index, slot),
                    **instance,
                }
        lines = [
            f"{handle} {key} {_status_and_values(answer)}\n"
            for handle, table in tables.items()
            for key, entry in table.items()
            for answer in (entry.answers if isinstance(entry, Turns) else [entry])
        ]
        write_atomically(self.directory / "answers", "".join(lines).encode())


def _status_and_values(answer):
    if isinstance(answer, Error):
        return answer.code
    return f"0 {' '.join(map(str, answer)) if isinstance(answer, list | tuple) else answer}"


class MixedCards(Driver):
    """An H100, an L4, and an A100 split in two. Agents lock GPUs by UUID, so each set has new ones."""

    def __init__(self, directory):
        super().__init__(directory)
        self.h100, self.l4, a100 = (f"GPU-{uuid4()}" for _ in range(3))
        self.mig_a, self.mig_b = (f"MIG-{uuid4()}" for _ in range(2))
        half = {"name": "NVIDIA A100 MIG 3g.20gb", "memory": 20 << 30}
        halves = [{**half, "uuid": self.mig_a}, {**half, "uuid": self.mig_b}]
        self.cards(
            {"uuid": self.h100, "name": "NVIDIA H100", "capability": [9, 0], "memory": 80 << 30},
            {"uuid": self.l4, "name": "NVIDIA L4", "capability": [8, 9], "memory": 24 << 30},
            {"uuid": a100, "name": "NVIDIA A100", "capability": [8, 0], "memory": 40 << 30, "mig": halves},
        )
