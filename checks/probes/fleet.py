"""What the operator expects of this host, and the facts besides NVML's that the health checks need."""

import os
import re
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gpudoctor.checks.expectations import FleetExpectations, load_expectations
from gpudoctor.checks.host import Host
from gpudoctor.checks.probes import driver, nvcc, tools
from gpudoctor.checks.probes.stuck import is_killed, process_status
from gpudoctor.checks.probes.system import system

PROCESSES = "Processes"
INFOROM = "ValidateInforom"
"""It reads the card's flash, which takes longer than all other readings together."""
HOST_PID_NAMESPACE = "pid:[4026531836]"
EXITING_S = 0.3


class Disk(NamedTuple):
    path: str
    error: str | None = None
    total_bytes: int = 0
    free_bytes: int = 0
    free_inodes: int | None = None


class Resources(NamedTuple):
    disks: Sequence[Disk]
    memory: Mapping[str, int]
    """/proc/meminfo, in bytes."""


class Bus(NamedTuple):
    driven: Sequence[str] = ()
    """The addresses of the cards that the NVIDIA driver has taken."""
    confined: bool = False
    """Whether a container or scheduler may be showing us only some of them."""


def expectations(host: Host) -> FleetExpectations:
    return load_expectations(host.config)


def asked_for(host: Host) -> bool:
    return "fleet" in host.purposes


def bus(host: Host) -> Bus:
    drivers = {
        card: host.path(f"/sys/bus/pci/devices/{card}/driver") for card in host.fact(driver.kernel).pci_cards
    }
    return Bus(
        [card for card, link in drivers.items() if os.path.realpath(link).endswith("/nvidia")],
        host.fact(system).container or "SLURM_JOB_ID" in host.env,
    )


def dead_holders(host: Host) -> set[int] | None:
    """Those of the GPUs' processes that have died. None where NVML's pids are not ours to look up."""
    if not (pids := _holders(host.fact(driver.nvml))):
        return set()
    if os.path.basename(os.path.realpath(host.path("/proc/self/ns/pid"))) != HOST_PID_NAMESPACE:
        return None
    if not (dead := {pid for pid in pids if _is_dead(host, pid)}):
        return dead
    # A program that is just ending looks the same, so ask again.
    time.sleep(EXITING_S)
    again = driver.nvml(host)
    return dead if again.trouble or again.error else dead & _holders(again)


def _holders(nvml: driver.Nvml) -> set[int]:
    return {user["pid"] for card in nvml.cards for user in card.readings.get(PROCESSES, ())}


def _is_dead(host: Host, pid: int) -> bool:
    if status := process_status(host, pid):
        return is_killed(status) or (status.get("State", "").startswith("Z") and status.get("Threads") == "1")
    try:
        os.getpgid(pid)  # /proc may hide other users' processes.
    except (OSError, OverflowError) as error:
        return isinstance(error, ProcessLookupError)
    return False


def resources(host: Host) -> Resources | None:
    """None where they are beside the point: without a GPU, unless `fleet` was asked for."""
    if not asked_for(host) and not host.fact(driver.inventory).gpus:
        return None
    declared = host.fact(expectations).disk_paths
    disks = [_disk(host, path) for path in dict.fromkeys(declared or ["/", host.env.get("TMPDIR") or "/tmp"])]
    sizes = re.findall(r"(?m)^(\w+):\s+(\d+) kB", host.read("/proc/meminfo"))
    return Resources(
        [disk for disk in disks if declared or disk.total_bytes],
        {name: int(kib) << 10 for name, kib in sizes},
    )


def _disk(host: Host, path: str) -> Disk:
    try:
        usage = os.statvfs(host.path(path))
    except OSError as error:
        return Disk(path, error.strerror)
    if usage.f_flag & os.ST_RDONLY and not usage.f_bfree:  # An image, which is always full.
        return Disk(path, "Read-only file system")
    inodes = usage.f_favail if usage.f_files else None
    return Disk(path, None, usage.f_blocks * usage.f_frsize, usage.f_bavail * usage.f_frsize, inodes)


def declared_versions(host: Host) -> dict[str, str | None]:
    """The version found of each component for which the operator declares a range."""
    programs = {
        "nvcc": nvcc.program,
        "cuda-gdb": tools.cuda_gdb,
        "compute-sanitizer": tools.sanitizer,
        "ncu": tools.ncu,
    }

    def version(component: str) -> str | None:
        if component == "driver":
            return host.fact(driver.inventory).driver
        if component == "driver-cuda":
            return host.fact(driver.libcuda).cuda
        return host.fact(programs[component]).version

    return {component: version(component) for component in host.fact(expectations).versions}
