"""Real installs from conda-forge and PyPI. The made-up root hides this machine's own toolkit."""

import os
import re
import shutil
from pathlib import Path

import pytest

from gpudoctor.checks import preflight
from gpudoctor.checks.locate import find_program
from support import TOOLS_PREFIX, layout, require

PARTS = ["cuda.headers", "cuda.libnvvm", "cuda.nvjitlink", "cuda.libdevice"]


@pytest.mark.parametrize(
    ("name", "variable", "version"),
    [("conda", "CONDA_PREFIX", "13.2"), ("cu12", "PYTHONPATH", "12.4"), ("cu13", "PYTHONPATH", "13.0")],
)
@pytest.mark.slow
def test_the_printed_exports_make_a_real_install_work(machine, name, variable, version):
    machine.set(**{variable: layout(name)})
    exports = {}
    for id in PARTS:
        fix = machine.expect(id, "fail").fix
        exports.update(re.findall(r"^export (\w+)=(\S+)", fix))
    machine.set(**exports)
    for id in PARTS:
        machine.expect(id, "pass")
    machine.expect("cuda.versions", "pass", f"from CUDA {version}")
    machine.expect("deep.nvvm", "pass")


@pytest.mark.slow
def test_condas_nvcc_is_whole_and_compiles(machine):
    conda = layout("conda")
    machine.set(PATH=f"{conda}/bin:/usr/bin:/bin", NVCC_PREPEND_FLAGS=f" -ccbin={require('g++')}")
    report = machine.report("cuda", only=["cuda", "deep.nvcc"])
    assert report.ok, report.checks
    assert report.checks[-1].status == "pass"


def test_the_race_check_needs_nvcc_beside_the_real_sanitizer(machine):
    tools = f"{require('compute-sanitizer').parent}:/usr/bin:/bin"
    machine.set(PATH=f"{layout('conda')}/bin:{tools}", NVCC_PREPEND_FLAGS=f" -ccbin={require('g++')}")
    machine.expect("tools.race-check", "pass", "The Sanitizer API is at")
    machine.set(PATH=tools)
    machine.expect("tools.race-check", "fail", "Without nvcc")


def test_a_wrapper_script_is_followed_to_the_real_nvcc(machine):
    toolkit = layout("cu13") / "nvidia/cu13"
    machine.program("nvcc", f'exec {toolkit}/bin/nvcc "$@"')
    machine.expect("cuda.headers", "fail", f"CUDA_TOOLKIT_PATH={toolkit}")


def test_real_tools_are_ready_without_a_gpu_and_jobs_get_the_same_copies():
    names = ["cuda-gdb", "compute-sanitizer", "ncu"]
    paths = [str(require(name)) for name in names]
    env = {**os.environ, "PATH": f"{TOOLS_PREFIX}/bin:{os.environ['PATH']}"}
    report = preflight(["debug", "sanitize", "profile"], gpu=False, env=env)
    assert report.ok, report.checks
    assert [find_program(name, env) for name in names] == paths
    assert [result.evidence["path"] for result in report.checks if "path" in result.evidence] == paths
    assert set(report.versions) == set(names)


def test_a_real_sanitizer_parted_from_its_libraries_fails(machine):
    require("compute-sanitizer")
    shutil.copy(TOOLS_PREFIX / "compute-sanitizer/compute-sanitizer", machine.write("/usr/bin/other").parent)
    machine.expect("tools.compute-sanitizer", "fail", "libsanitizer-collection.so")


def test_real_llvm_passes_and_makes_ptx(machine):
    machine.set(CUDA_OXIDE_LLC=require("llc-22"))
    machine.expect("llvm.llc", "pass", "with NVPTX")
    machine.expect("llvm.companions", "pass")
    machine.expect("deep.llc", "pass")


def test_real_rustup_downloads_no_missing_pin(machine):
    rustup = require("rustup", Path.home() / ".cargo/bin")
    machine.set(PATH=rustup.parent, RUSTUP_HOME=machine.path("/rustup"), RUSTUP_AUTO_INSTALL=1)
    machine.set(RUSTUP_DIST_SERVER=f"file://{machine.root}/no-server")
    machine.write("/rust-toolchain.toml", '[toolchain]\nchannel = "nightly-2026-04-03"')
    machine.expect(
        "rust.toolchain", "fail", "is not installed", "rustup toolchain install nightly-2026-04-03"
    )
