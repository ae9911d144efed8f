"""A child process that prints who computes on each GPU, and its device node. It makes no context."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import pynvml

from gpudoctor.checks.isolated import name_process
from gpudoctor.checks.isolated.health import compute_processes


def _devices() -> Iterator[tuple[Any, Any]]:
    """Each card and MIG instance, with its card."""
    for index in range(pynvml.nvmlDeviceGetCount()):
        with contextlib.suppress(pynvml.NVMLError):
            card = pynvml.nvmlDeviceGetHandleByIndex(index)
            yield card, card
            for number in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(card)):
                with contextlib.suppress(pynvml.NVMLError):
                    yield pynvml.nvmlDeviceGetMigDeviceHandleByIndex(card, number), card


def _answer() -> dict[str, Any]:
    """A GPU or a fact that the driver will not give is left out."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError_LibraryNotFound:
        return {"has_nvml": False}
    usage: dict[str, dict[str, Any]] = {}
    for device, card in _devices():
        facts: dict[str, Any] = {}
        with contextlib.suppress(pynvml.NVMLError):
            facts["pids"] = [process.pid for process in compute_processes(pynvml, device)]
        with contextlib.suppress(pynvml.NVMLError):
            facts["minor"] = pynvml.nvmlDeviceGetMinorNumber(card)
        with contextlib.suppress(pynvml.NVMLError):
            usage[pynvml.nvmlDeviceGetUUID(device)] = facts
    return {"has_nvml": True, "gpus": usage}


if __name__ == "__main__":
    name_process()
    print(json.dumps(_answer()))
