"""Real CMake builds."""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import CORPUS, gpudoctor_json, require
from support.agents import write_files
from support.driver import Driver

pytestmark = pytest.mark.slow

MAIN = '#include <stdio.h>\nint main(int n, char **v) { printf("%s %s\\n", NAME, v[n - 1]); }\n'
TWO_PROGRAMS = """cmake_minimum_required(VERSION 3.20)
project(two C)
foreach(name one two)
  add_executable(${name} main.c)
  target_compile_definitions(${name} PRIVATE NAME="${name}")
endforeach()
if(TESTS)
  enable_testing()
  add_test(NAME first COMMAND one a)
  add_test(NAME second COMMAND false)
endif()
"""


@pytest.fixture
def project(job, tmp_path):
    write_files(tmp_path, {"two/CMakeLists.txt": TWO_PROGRAMS, "two/main.c": MAIN})
    return lambda *words: job("run", *words, tools=["cmake"])[1]


def test_a_target_is_run_with_its_arguments(project):
    result = project("--bin", "two", "--", "two/CMakeLists.txt", "x")
    assert Path(result["folder"], "output.log").read_text() == "two x\n"
    assert "Did you mean 'two'" in project("--bin", "twoo", "--", "two")["next_step"]
    assert "one, two" in project("--", "./two")["message"]


def test_ctest_runs_the_tests_and_finding_none_is_no_pass(project):
    def verdict(*arguments):
        return project("--build-arg", "-DTESTS=ON", "--", "./two", *arguments)["verdict"]

    assert [verdict(), verdict("-R", "first"), verdict("-R", "none")] == ["findings", "clean", "findings"]


def test_a_failed_configuration_is_an_error_with_cmakes_words(project, tmp_path):
    write_files(tmp_path, {"two/CMakeLists.txt": f"{TWO_PROGRAMS}find_package(Absent REQUIRED)\n"})
    result = project("--", "./two")
    assert (result["reason"], "FindAbsent.cmake" in result["message"]) == ("build-failed", True), result


def test_kernels_get_line_info_and_the_gpus_architecture_whatever_flags_the_project_sets(tmp_path):
    require("nvcc")
    source = shutil.copytree(CORPUS / "programs/cm", tmp_path / "cm")
    lists = (source / "CMakeLists.txt").read_text()
    (source / "CMakeLists.txt").write_text(
        lists.replace("CMAKE_CUDA_ARCHITECTURES 90", "CMAKE_CUDA_FLAGS -O2")
    )
    Driver(tmp_path / "driver").cards({"capability": [8, 9]})
    words = ["--bin", "test_saxpy", "--job-dir", "job", "--", "cm", "1000"]
    result = gpudoctor_json("run", *words, cwd=tmp_path, env={"LD_LIBRARY_PATH": tmp_path / "driver"})[1]
    assert [step["name"] for step in result["steps"]] == ["configure", "build", "run"], result
    library = tmp_path / "job/build/cmake/libops.so"
    dump = subprocess.run([require("cuobjdump"), "-elf", library], capture_output=True, text=True).stdout
    assert "arch = sm_89" in dump and ".debug_line" in dump and "saxpy.cu" in dump
