"""Framework, pytest and CMake programs on a real GPU, with default options, locally and with --remote.

With RECORD_TO set to a directory, each local job is also recorded there, for `tests/corpus/recordings`.
"""

import subprocess
from pathlib import Path

import pytest

from support import gpudoctor_json, paste
from support.agents import running_fleet
from support.real_programs import CASES, assert_right, run_case, set_up

pytestmark = [pytest.mark.gpu, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("real")
    set_up(directory)
    return directory


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    prefix = subprocess.check_output(["python3", "-c", "import sys; print(sys.prefix)"], text=True).strip()
    with running_fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        config = f'share_gpus = true\n[agent.environments.frameworks]\nvenv = "{prefix}"'
        fleet.start_agent(sandboxed=True, config=config)
        yield fleet


@pytest.mark.parametrize("name", CASES)
def test_locally(directory, name):
    if name == "rmm-pool" and subprocess.run(["python3", "-c", "import rmm"], capture_output=True).returncode:
        pytest.skip("RMM is not installed")
    assert_right(CASES[name], run_case(CASES[name], directory, name))


@pytest.mark.parametrize(
    "name",
    [name for name, case in CASES.items() if case.directory in ("ml", "fw", "kern") and case.job == "triage"],
)
def test_remotely(directory, fleet, name):
    case = CASES[name]
    kind, *words = case.arguments
    options = ["--remote", "--environment", "frameworks", "--env", "XLA_PYTHON_CLIENT_PREALLOCATE=false"]
    assert_right(case, fleet.json(kind, *options, *words, cwd=directory / case.directory, timeout=500)[1])


def test_the_suggested_debugger_command_works_through_ctest(directory):
    _, result = gpudoctor_json("sanitize", "--", "ctest", "--test-dir", "build", cwd=directory / "cm")
    stopped = paste(result["suggestion"]["command"], directory / "cm", {})
    assert (stopped["verdict"], stopped["stops"][0]["line"], stopped["stops"][0]["thread"]) == (
        "clean",
        4,
        [232, 0, 0],
    ), stopped


def test_the_debugger_locates_a_hang_behind_a_shell(directory):
    _, result = gpudoctor_json(
        "debug", "--timeout", "5", "--", "sh", "-c", "./faults hang; true", cwd=directory / "more"
    )
    assert [(each["category"], each["line"]) for each in result["findings"]] == [("hang", 63)], result


def test_a_dump_made_in_the_sandbox_is_an_artifact_that_debug_reads(directory, fleet, tmp_path):
    words = [
        "--remote",
        "--core-dumps",
        "--timeout",
        "5",
        "--job-dir",
        tmp_path / "job",
        "--",
        "./faults",
        "hang",
    ]
    assert fleet.json("run", *words, cwd=directory / "more")[1]["findings"][0]["line"] == 63
    (core,) = Path(tmp_path, "job").glob("*.core")
    first = gpudoctor_json("debug", "--core", core, cwd=directory)[1]["findings"][0]
    assert (first["category"], first["line"]) == ("hang", 63)
