"""The load test on a real, healthy and idle GPU."""

import json
import subprocess

import pytest

from gpudoctor.checks.isolated import MARK
from gpudoctor.checks.probes.isolation import isolated_command
from gpudoctor.checks.rates import MEASURES
from support import gpudoctor_json
from support.agents import running_fleet

pytestmark = pytest.mark.gpu


def statuses(report):
    return {check["id"]: check["status"] for check in report["checks"] if check["id"].startswith("burn.")}


def test_a_healthy_card_passes_and_is_measured():
    status, report = gpudoctor_json("check", "--burn", 3, "--only", "burn")
    proved = {id for id, found in statuses(report).items() if found == "pass"}
    assert (status, set(statuses(report).values()) - {"pass", "skip"}) == (0, set()), report["checks"]
    assert {"burn.load", "burn.matrix", "burn.memory", "burn.copies", "burn.temperature"} <= proved
    assert report["gpus"][0]["rates"].keys() == MEASURES.keys()


@pytest.mark.parametrize("method", ["MMA", "TURING_MMA", "FMA"])
def test_the_kernels_of_older_cards_compute_the_same_product(method):
    uuid = gpudoctor_json("check", "--only", "driver.gpu")[1]["gpus"][0]["uuid"]
    command = isolated_command("burn")
    call = f"multiply(Device({uuid!r}), matrix.{method}, 0.5)"
    command[-1] = command[-1].replace("main; main(*sys.argv[1:])", f"Device, matrix, multiply; {call}")
    said = json.loads(subprocess.check_output(command, text=True, timeout=60).partition(MARK)[2])
    print(method, said)
    assert (said["matrix"]["right"], said["matrix"]["wrong"]) == (True, 0)


def test_a_card_that_another_program_holds_is_left_alone():
    hold = "import sys, torch; torch.ones(1, device='cuda'); print(flush=True); sys.stdin.read()"
    with subprocess.Popen(["python3", "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        status, report = gpudoctor_json(
            "check", "--burn", 3, "--only", "burn", env={"CUDA_VISIBLE_DEVICES": 0}
        )
    assert (status, statuses(report)["burn.load"], statuses(report)["burn.matrix"]) == (1, "unknown", "skip")


def test_an_agent_runs_it_on_order_and_then_takes_jobs_again(tmp_path, programs):
    with running_fleet(tmp_path) as fleet:
        fleet.start_agent(sandboxed=True)
        name = fleet.json("hosts list")[1]["hosts"][0]["name"]
        host = fleet.json("hosts check", name, "--burn", 3)[1]
        assert statuses(host["offer"]["report"])["burn.matrix"] == "pass"
        assert host["offer"]["report"]["gpus"][0]["rates"].keys() == MEASURES.keys()
        assert fleet.json("run", "--remote", "--", "./faults", "clean", cwd=programs)[0] == 0
