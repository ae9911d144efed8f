"""The host's disks and memory."""

from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes import fleet
from gpudoctor.checks.probes.fleet import Disk, Resources
from gpudoctor.checks.registry import check

GIB = 1 << 30
FEWEST_INODES = 100
NOT_A_GPU_HOST = Outcome("skip", "On a host without a GPU, this is checked only with --for fleet.")


@check("host.disk", fleet.resources, fleet.expectations, purposes=["fleet"])
def disk(resources: Resources | None, expected: FleetExpectations) -> Outcome:
    """The root and temporary directories, or the declared ones, have room."""
    if resources is None:
        return NOT_A_GPU_HOST
    if not resources.disks:
        return Outcome("skip", "Not checked: neither the root nor the temporary directory reports a size.")
    evidence = {"disks": [one._asdict() for one in resources.disks]}
    if troubles := [text for one in resources.disks if (text := _shortage(one, expected.min_free_disk_gib))]:
        fix = "Free space there, or mount what is missing; then restart the programs that failed."
        return Outcome("fail", f"{'; '.join(troubles)}.", fix, evidence)
    free = ", ".join(f"{_gib(one.free_bytes)} in {one.path}" for one in resources.disks)
    return Outcome("pass", f"Free: {free}.", evidence=evidence)


def _shortage(disk: Disk, declared_gib: float | None) -> str | None:
    least = _least_free(disk.total_bytes) if declared_gib is None else declared_gib * GIB
    if disk.error:
        return f"{disk.path} cannot be used ({disk.error})"
    if disk.free_bytes < least:
        return f"{disk.path} has {_gib(disk.free_bytes)} free, less than {_gib(least)}"
    if disk.free_inodes is not None and disk.free_inodes < FEWEST_INODES:
        return f"{disk.path} has room for only {disk.free_inodes} more files"
    return None


@check("host.memory", fleet.resources, fleet.expectations, purposes=["fleet"])
def memory(resources: Resources | None, expected: FleetExpectations) -> Outcome:
    """The host has the memory declared, and some of it is available."""
    if resources is None:
        return NOT_A_GPU_HOST
    total, available = resources.memory.get("MemTotal"), resources.memory.get("MemAvailable")
    if total is None or available is None:
        return Outcome("skip", "Not checked: /proc/meminfo cannot be read.")
    found = f"{_gib(available)} of {_gib(total)} is available"
    relief = "End or restart the programs that hold it."
    if total < (least := (expected.min_total_memory_gib or 0) * GIB):
        summary = f"The host has {_gib(total)} of memory, and {_gib(least)} is expected."
        outcome = Outcome("fail", summary, "Have the memory modules serviced.")
    elif available < (least := (expected.min_free_memory_gib or 0) * GIB):
        outcome = Outcome("fail", f"Only {found}, less than {_gib(least)}.", relief)
    elif expected.min_free_memory_gib is None and available < _least_free(total):
        outcome = Outcome("warn", f"Only {found}.", relief)  # A job may fill memory by right.
    else:
        outcome = Outcome("pass", f"{found}.")
    return outcome.noting(total_bytes=total, available_bytes=available)


def _least_free(total_bytes: int) -> float:
    return min(GIB, total_bytes / 20)


def _gib(size_bytes: float) -> str:
    return f"{size_bytes / GIB:,.1f} GiB" if size_bytes >= GIB else f"{size_bytes / (1 << 20):.0f} MiB"
