"""Who computes on each GPU right now, for whoever is about to give one to a job."""

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

from gpudoctor.checks.host import Host
from gpudoctor.checks.probes.stuck import stuck_probe
from gpudoctor.errors import GpuDoctorError
from gpudoctor.interpreter import python_command
from gpudoctor.process import run_child

PROBE_TIMEOUT_S = 15.0


@dataclass
class Usage:
    pids: list[int] = field(default_factory=list)
    minor: int | None = None


def usage_of(uuids: Sequence[str], timeout_s: float = PROBE_TIMEOUT_S) -> dict[str, Usage]:
    """Leaves out a GPU that does not answer. Raises if the driver hangs or fails."""
    if stuck_probe(Host()):
        return {}
    probe = run_child(python_command("gpudoctor.checks.gpu_probe"), timeout_s=timeout_s)
    if probe.status == 0:
        with contextlib.suppress(ValueError, LookupError, TypeError):
            answer = json.loads(probe.output.strip().rpartition("\n")[2])
            if not answer["has_nvml"]:
                return {uuid: Usage() for uuid in uuids}
            return {uuid: Usage(**answer["gpus"][uuid]) for uuid in uuids if uuid in answer["gpus"]}
    raise GpuDoctorError(probe.trouble or probe.output[-500:])
