"""One GPU through the driver API, for a process that uses no other and frees nothing before it ends."""

import ctypes
import time
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

from gpudoctor.checks.isolated.kernel import DriverError, call_driver

MULTIPROCESSORS, INTEGRATED, MAJOR, MINOR = 16, 18, 75, 76
_NO_DEVICE = 100


class Device:
    def __init__(self, uuid: str) -> None:
        self._cuda = ctypes.CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self._device = self._find(uuid.removeprefix("GPU-").replace("-", ""))
        self.call("cuCtxSetCurrent", self._get(c_void_p(), "cuDevicePrimaryCtxRetain", self._device))

    def call(self, name: str, *arguments: object) -> None:
        call_driver(self._cuda, name, *arguments)

    def timed(self, name: str, *arguments: object) -> float:
        """Seconds until the GPU has done it."""
        began = time.perf_counter()
        self.call(name, *arguments)
        self.call("cuCtxSynchronize")
        return time.perf_counter() - began

    def attribute(self, number: int) -> int:
        return int(self._get(c_int(), "cuDeviceGetAttribute", number, self._device).value)

    def free_bytes(self) -> int:
        return int(self._get(c_size_t(), "cuMemGetInfo_v2", byref(c_size_t())).value)

    def allocate(self, size: int) -> c_uint64:
        address: c_uint64 = self._get(c_uint64(), "cuMemAlloc_v2", c_size_t(size))
        return address

    def pin(self, size: int) -> c_void_p:
        """Host memory that the GPU can copy at full speed."""
        address: c_void_p = self._get(c_void_p(), "cuMemAllocHost_v2", c_size_t(size))
        return address

    def clear(self, memory: c_uint64, size: int) -> None:
        self.timed("cuMemsetD8_v2", memory, 0, c_size_t(size))

    def read(self, memory: c_uint64, size: int) -> bytes:
        content = ctypes.create_string_buffer(size)
        self.call("cuMemcpyDtoH_v2", content, memory, c_size_t(size))
        return content.raw

    def kernels(self, ptx: bytes, *names: bytes) -> list[c_void_p]:
        module = self._get(c_void_p(), "cuModuleLoadData", ptx)
        return [self._get(c_void_p(), "cuModuleGetFunction", module, name) for name in names]

    def launch(self, kernel: c_void_p, blocks: int, threads: int, *arguments: Any) -> float:
        pointers = (c_void_p * len(arguments))(*map(ctypes.addressof, arguments))
        return self.timed("cuLaunchKernel", kernel, blocks, 1, 1, threads, 1, 1, 0, None, pointers, None)

    def _get(self, answer: Any, name: str, *arguments: object) -> Any:
        self.call(name, byref(answer), *arguments)
        return answer

    def _find(self, digits: str) -> c_int:
        for ordinal in range(self._get(c_int(), "cuDeviceGetCount").value):
            device: c_int = self._get(c_int(), "cuDeviceGet", ordinal)
            if self._get(ctypes.create_string_buffer(16), "cuDeviceGetUuid", device).raw.hex() == digits:
                return device
        raise DriverError("cuDeviceGet", _NO_DEVICE)
