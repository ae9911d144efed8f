"""The native part against real toolkits: it compiles, and reads what their compilers write."""

import os
import re
import subprocess
from types import SimpleNamespace

import pytest

from gpudoctor.jobs.native import LibraryUnavailable, build_library, sanitizer_api_flags
from gpudoctor.jobs.native.races import injecting
from gpudoctor.jobs.races.machine_code import SavedModule
from gpudoctor.jobs.races.shared_memory import shared_layout
from support import layout, require

ARRAYS = """extern "C" __global__ void k(int *out) {
    __shared__ volatile char a[3];
    __shared__ volatile double b[5];
    __shared__ volatile short c[7];
    __shared__ volatile int d[100];
    d[0] = 4, a[0] = 1, c[0] = 3, b[0] = 2;
    out[0] = a[out[1]] + b[out[2]] + c[out[3]] + d[out[4]];
}"""


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    tools = {name: str(require(name)) for name in ("compute-sanitizer", "nvdisasm")}
    tools["nvcc"] = str(require("nvcc", "/opt/gpudoctor-layouts/conda/bin"))
    return SimpleNamespace(
        env=dict(os.environ), tools=tools, find_tool=tools.get, compute_capabilities=lambda: [90]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("library", "patch", "capability"),
    [("races", "races", 75), ("races", "races", 90), ("streams", "footprints", 120)],
)
def test_both_parts_are_built_once(job, library, patch, capability):
    job.compute_capabilities = lambda: [capability]
    env = injecting(job, library, patch)
    built = {name: os.stat(env[name]) for name in ("GPUDOCTOR_PATCH", "CUDA_INJECTION64_PATH")}
    assert all(each.st_size for each in built.values())
    assert injecting(job, library, patch) == env
    assert all(os.stat(env[name]).st_mtime_ns == each.st_mtime_ns for name, each in built.items())


@pytest.mark.slow
@pytest.mark.parametrize("sanitizer", ["debian/usr", "12.1", "12.4"])
def test_the_libraries_compile_against_older_headers(job, sanitizer):
    job.tools["compute-sanitizer"] = str(layout(sanitizer) / "bin/compute-sanitizer")
    job.tools["nvcc"] = str(layout("cu12") / "nvidia/cuda_runtime/bin/nvcc")  # For its cuda.h.
    for name in ("launches", "races/races", "races/streams"):
        assert os.path.getsize(build_library(job, name, sanitizer_api_flags(job)))


def test_a_gpu_that_nvcc_does_not_know_is_a_reason(job):
    job.compute_capabilities = lambda: [35]
    with pytest.raises(LibraryUnavailable, match=r"races\.cu did not compile.*compute_35"):
        injecting(job, "races", "races")


@pytest.mark.parametrize("architecture", [80, 90])
def test_the_layout_of_shared_arrays_is_where_the_code_stores(job, tmp_path, architecture):
    (tmp_path / "k.cu").write_text(ARRAYS)
    subprocess.run(
        [job.tools["nvcc"], f"-arch=sm_{architecture}", "-lineinfo", "-cubin", "k.cu"],
        cwd=tmp_path,
        check=True,
    )
    code = subprocess.check_output([job.tools["nvdisasm"], "-c", "k.cubin"], cwd=tmp_path, text=True)
    stored = [int(each or "0", 16) for each in re.findall(r"STS\S* \[(?:\w*R\w+\+?)?(0x\w+)?\]", code)]
    starts = {
        name[-1]: array.start
        for name, array in shared_layout(SavedModule(job, tmp_path / "k.cubin"), "k").arrays.items()
    }
    reserved = 1024 if architecture >= 90 else 0
    assert [starts[name] - reserved for name in "dacb"] == stored
