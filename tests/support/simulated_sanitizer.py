"""Drives the real native race checks on the CPU, through `simulated_sanitizer.cpp`."""

import contextlib
import ctypes
import mmap
import multiprocessing
import os
import subprocess
from pathlib import Path

from gpudoctor.checks.sanitizer_api import find_sanitizer_api
from gpudoctor.jobs.native import SOURCES
from gpudoctor.jobs.races.found import CheckLog
from support import require

LEGACY, BLOCKING, OTHER_BLOCKING, SIDE, OTHER_SIDE = 1, 2, 3, 100, 101
DEVICE, DEVICE_BYTES, CODE, WORKSPACE = 1 << 40, 1 << 32, 1 << 20, 1 << 39
TO_DEVICE, TO_HOST, ON_DEVICE = 2, 3, 4
_FLAGS = {"read": 1, "write": 2, "atomic": 3}


def build(directory, library, patch):
    api = find_sanitizer_api(
        require("compute-sanitizer"), require("nvcc", "/opt/gpudoctor-layouts/conda/bin")
    )
    common = ["-O1", "-shared", "-fPIC", f"-I{api.sanitizer_headers}", f"-I{api.cuda_headers}"]
    simulator, sources = Path(__file__).with_suffix(".cpp"), SOURCES / "races"
    commands = [
        ["c++", f'-DPATCH="{sources}/{patch}.cu"', simulator, "-Wl,-soname,libcuda.so.1", "-o", "driver.so"],
        ["cc", "-Wall", "-Werror", "-DHAS_GRAPH_COPIES", sources / f"{library}.c", "-o", "check.so"],
    ]
    builds = [subprocess.Popen([*each, *common], cwd=directory) for each in commands]
    assert [each.wait(120) for each in builds] == [0, 0]
    return directory


def simulate(built, directory, program, **env):
    """What the check writes down about `program`, which is given a Gpu in a process of its own."""

    def child():
        os.environ.update(env, GPUDOCTOR_PROCESS_DIR=str(directory), GPUDOCTOR_PATCH="simulated")
        program(Gpu(built))

    process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
    process.start()
    process.join(60)
    found = CheckLog((directory / f"{process.pid}.found").read_text())
    found.exit_code = process.exitcode
    return found


class Gpu:
    def __init__(self, built):
        self._driver = ctypes.CDLL(built / "driver.so", ctypes.RTLD_GLOBAL)
        self._driver.launch.restype = ctypes.c_void_p
        ctypes.CDLL(built / "check.so").InitializeInjection()
        self.send("load_module")
        self.send("allocate", DEVICE, DEVICE_BYTES, 11)
        self._data = None

    def send(self, name, *arguments):
        return getattr(self._driver, name)(
            *(ctypes.c_uint64(each) if isinstance(each, int) else each for each in arguments)
        )

    @contextlib.contextmanager
    def call(self, name, argument=0, result=0):
        self.send("call", name.encode(), 0, argument, 0)
        yield
        self.send("call", name.encode(), 1, argument, result)

    @contextlib.contextmanager
    def kernel(self, name="kernel", stream=LEGACY, blocks=4, threads=64, workspace=0, cluster=1):
        shape = (name.encode(), stream, blocks, threads, workspace, cluster)
        with self.call("cuLaunchKernel"):
            self._data, self._threads = self.send("launch", 1, *shape) or 0, threads
            yield
            self.send("launch", 3, *shape)

    def hook(self, name, thread, *arguments, line=0):
        self.send("become", *divmod(thread, self._threads))
        self.send(name, self._data, CODE + 16 * line, *arguments)

    def access(self, thread, kind, offset=0, size=4, value=None, line=0, shared=False):
        """Each thread writes its own number, unless `value` says otherwise."""
        data = (
            ((thread if value is None else value) % 256**size).to_bytes(size, "little")
            if kind == "write"
            else None
        )
        name, start = ("on_shared_access", 0) if shared else ("on_global_access", DEVICE)
        self.hook(name, thread, start + offset, size, _FLAGS[kind], data, line=line)

    def barrier(self, threads, index=0):
        for thread in threads:
            self.hook("on_barrier", thread, index, 0, 0)

    def warp_barrier(self, threads):
        for thread in threads:
            self.hook("on_warp_barrier", thread, sum(1 << each % 32 for each in threads))

    def grid_barrier(self, blocks):
        for block in blocks:
            self.barrier(threads := range(block * self._threads, (block + 1) * self._threads))
            self.access(threads[0], "atomic", WORKSPACE + 4 - DEVICE)
            self.barrier(threads)

    def touch(self, name, stream, kind, offsets=(0,), size=4):
        with self.kernel(name, stream):
            for offset in offsets:
                self.access(0, kind, offset, size)

    def pinned(self, size=1 << 16):
        memory = mmap.mmap(-1, size)
        address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        self.send("allocate", address, size, 13)
        return memory, address

    def copy(self, to, source, size, stream, direction, is_async=True):
        with self.call("cuMemcpyAsync"):
            self.send("copy", to, source, size, stream, direction, int(is_async))

    def record(self, event, stream):
        self.send("use_event", 3, event, stream)

    def wait_for(self, event, stream):
        self.send("use_event", 4, event, stream)

    def synchronize(self, stream=0):
        with self.call("cuStreamSynchronize"):
            self.send("synchronize", stream)
