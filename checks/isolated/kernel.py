"""Runs a kernel through the driver alone: on each GPU, once for a tool, or with a planted overrun."""

import ctypes
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

from gpudoctor.checks.isolated import say

COUNT, BLOCK = 100_003, 256


class DriverError(Exception):
    """The call that failed, and its code."""


def main(ptx_path: str, mode: str) -> None:
    cuda, count = ctypes.CDLL("libcuda.so.1"), c_int()
    with open(ptx_path, "rb") as file:
        ptx = file.read()
    try:
        call_driver(cuda, "cuInit", 0)
        call_driver(cuda, "cuDeviceGetCount", byref(count))
    except DriverError as error:
        say(device=0, call=error.args[0], code=error.args[1])
    for ordinal in range(count.value if mode == "each" else min(count.value, 1)):
        try:
            say(device=ordinal, wrong=_fill(cuda, ordinal, ptx, overrun=mode == "overrun"), count=COUNT)
        except DriverError as error:
            say(device=ordinal, call=error.args[0], code=error.args[1])


def _fill(cuda: ctypes.CDLL, ordinal: int, ptx: bytes, *, overrun: bool) -> int:
    """How many results are wrong."""
    device, context, module, kernel, memory = c_int(), c_void_p(), c_void_p(), c_void_p(), c_uint64()
    results, uuid, n = (c_uint * COUNT)(), ctypes.create_string_buffer(16), c_uint(COUNT + overrun)
    size = c_size_t(ctypes.sizeof(results))
    call_driver(cuda, "cuDeviceGet", byref(device), ordinal)
    call_driver(cuda, "cuDeviceGetUuid", uuid, device)
    say(device=ordinal, uuid=uuid.raw.hex())
    call_driver(cuda, "cuDevicePrimaryCtxRetain", byref(context), device)
    try:
        call_driver(cuda, "cuCtxSetCurrent", context)
        call_driver(cuda, "cuModuleLoadData", byref(module), ptx)
        call_driver(cuda, "cuModuleGetFunction", byref(kernel), module, b"gpudoctor_fill")
        call_driver(cuda, "cuMemAlloc_v2", byref(memory), size)
        call_driver(cuda, "cuMemsetD8_v2", memory, 0, size)
        arguments = (c_void_p * 2)(ctypes.addressof(memory), ctypes.addressof(n))
        call_driver(
            cuda, "cuLaunchKernel", kernel, COUNT // BLOCK + 1, 1, 1, BLOCK, 1, 1, 0, None, arguments, None
        )
        call_driver(cuda, "cuCtxSynchronize")
        call_driver(cuda, "cuMemcpyDtoH_v2", results, memory, size)
    finally:
        cuda.cuDevicePrimaryCtxRelease_v2(device)
    return sum(value != 3 * index + 1 for index, value in enumerate(results))


def call_driver(cuda: ctypes.CDLL, name: str, *arguments: object) -> None:
    if code := cuda[name](*arguments):
        raise DriverError(name, code)
