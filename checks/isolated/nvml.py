"""Asks NVML about the driver and each card, answering piece by piece so that a hang loses only what follows.

A reading is a device function without its `nvmlDevice`, then any integer arguments: `GetTemperature 0`.
One that takes more than that is a function in COMPOSITE. Every card is identified before any further reading.
"""

import ctypes
import sys
from collections.abc import Callable
from typing import Any

from gpudoctor.checks.isolated import finish, loaded_path, name_process, say
from gpudoctor.checks.isolated.health import HEALTH_READINGS

IDENTITY = (
    "GetUUID",
    "GetName",
    "GetCudaComputeCapability",
    "GetMemoryInfo",
    "GetPciInfo",
    "GetComputeMode",
    "MigInstances",
)


def main(pynvml_directory: str, *readings: str) -> None:
    name_process()
    sys.path.append(pynvml_directory)
    import pynvml

    try:
        pynvml.nvmlInit()
        say(driver=_plain(pynvml.nvmlSystemGetDriverVersion()))
        say(count=(count := pynvml.nvmlDeviceGetCount()))
    except pynvml.NVMLError as error:
        say(error=error.value, library=loaded_path("libnvidia-ml.so"))
    else:
        _read_cards(pynvml, count, readings)
        pynvml.nvmlShutdown()
    finish()


def _read_cards(nvml: Any, count: int, readings: tuple[str, ...]) -> None:
    handles = {}
    for index in range(count):
        try:
            handles[index] = nvml.nvmlDeviceGetHandleByIndex(index)
        except nvml.NVMLError as error:
            say(card=index, reading="Handle", failed=error.value)
        else:
            _read(nvml, index, handles[index], IDENTITY)
    say(identified=True)
    for index, handle in handles.items():
        _read(nvml, index, handle, readings)


def _read(nvml: Any, index: int, handle: object, readings: tuple[str, ...]) -> None:
    for reading in readings:
        name, *arguments = reading.split()
        try:
            if name in COMPOSITE:
                value = COMPOSITE[name](nvml, handle)
            elif function := getattr(nvml, f"nvmlDevice{name}", None):
                value = function(handle, *map(int, arguments))
            else:
                raise nvml.NVMLError(nvml.NVML_ERROR_FUNCTION_NOT_FOUND)
            say(card=index, reading=reading, value=_plain(value))
        except nvml.NVMLError as error:
            say(card=index, reading=reading, failed=error.value)


def _mig_instances(nvml: Any, handle: object) -> list[dict[str, object]] | None:
    """None while MIG is off."""
    if not nvml.nvmlDeviceGetMigMode(handle)[0]:
        return None
    instances = []
    for slot in range(nvml.nvmlDeviceGetMaxMigDeviceCount(handle)):
        try:
            instance = nvml.nvmlDeviceGetMigDeviceHandleByIndex(handle, slot)
            uuid, name = nvml.nvmlDeviceGetUUID(instance), nvml.nvmlDeviceGetName(instance)
        except nvml.NVMLError:  # An empty slot, or an instance that belongs to another container.
            continue
        try:
            memory = nvml.nvmlDeviceGetMemoryInfo(instance).total
        except nvml.NVMLError:
            memory = None
        instances.append({"uuid": uuid, "name": name, "memory": memory})
    return instances


COMPOSITE: dict[str, Callable[[Any, object], object]] = {"MigInstances": _mig_instances, **HEALTH_READINGS}


def _plain(value: Any) -> object:
    """What pynvml returns, in the types that `say` takes."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, ctypes.Structure | ctypes.Union):
        return {field[0]: _plain(getattr(value, field[0])) for field in value._fields_}
    if isinstance(value, list | tuple | ctypes.Array):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, float) and value - value != 0:  # NaN and infinity have no literal.
        return None
    return _plain(vars(value)) if hasattr(value, "__dict__") else value
