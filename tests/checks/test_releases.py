"""The real tools of older CUDA releases: 11.8 as Debian packages it, and 12.x from conda-forge."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from gpudoctor.checks.sanitizer import injection_options
from gpudoctor.jobs.spec import JobSpec
from support import layout, require
from support.jobs import run_one_shot

pytestmark = pytest.mark.slow

TOOLS = ["tools.cuda-gdb", "tools.compute-sanitizer", "tools.disassembler"]


@pytest.mark.parametrize(
    ("name", "release", "sanitizer"),
    [
        ("debian/usr", "11.8", "2022.3"),
        ("12.1", "12.1", "2023.1"),
        ("12.2", "12.2", "2023.2"),
        ("12.4", "12.4", "2024.1"),
    ],
)
def test_the_tools_of_each_release_pass(machine, name, release, sanitizer):
    machine.set(PATH=f"{layout(name)}/bin:/usr/bin:/bin")
    report = machine.report("debug", only=TOOLS)
    assert [(each.id, each.summary) for each in report.checks if each.status != "pass"] == []
    assert report.versions["cuda-gdb"] == release and report.versions["compute-sanitizer"].startswith(
        sanitizer
    )


def test_debians_sanitizer_starts_a_program_only_with_the_directory_that_is_made_for_it(tmp_path):
    sanitizer = str(layout("debian/usr") / "bin/compute-sanitizer")

    def output(*options):
        return subprocess.run([sanitizer, *options, "/bin/true"], capture_output=True, text=True).stdout

    assert "Unable to find injection library" in output()
    supplied = output(*injection_options(sanitizer, tmp_path))
    assert "before first instrumented API call" in supplied and "couldn't find" not in supplied
    assert injection_options(str(require("compute-sanitizer")), tmp_path) == []


def test_the_fix_for_a_host_compiler_works_with_an_nvcc_that_ignores_nvcc_ccbin(machine):
    nvcc = layout("12.1") / "bin/nvcc"
    machine.program("gcc", "echo '#define __GNUC__ 14'")
    machine.set(PATH=f"{machine.env['PATH']}:{nvcc.parent}:/usr/bin:/bin", NVCC_CCBIN=require("g++-12"))
    fix = machine.expect("cuda.host-compiler", "fail", "too new", "does not read NVCC_CCBIN").fix
    machine.expect("deep.nvcc", "fail")
    machine.set(**dict(re.findall(r"export (\w+)='(.*)'", fix)))
    machine.expect("cuda.host-compiler", "pass")
    machine.expect("deep.nvcc", "pass")


@pytest.mark.parametrize(
    ("sm", "flag"), [(120, "-gencode=arch=compute_90,code=compute_90"), (89, "-arch=native")]
)
def test_a_card_newer_than_nvcc_gets_ptx_for_its_newest_target(machine, tmp_path, sm, flag):
    machine.gpu(sm)
    (tmp_path / "k.cu").write_text("__global__ void k() {}\nint main() {}")
    env = {
        "PATH": f"{layout('12.1')}/bin:{os.environ['PATH']}",
        "LD_LIBRARY_PATH": machine.env["LD_LIBRARY_PATH"],
    }
    command = run_one_shot(JobSpec("run", ["k.cu"], env=env), tmp_path).steps[0].command
    assert flag in command
    if sm == 120:
        argv = [require("cuobjdump"), "--dump-ptx", Path(command[command.index("-o") + 1])]
        assert ".target sm_90" in subprocess.run(argv, capture_output=True, text=True).stdout
