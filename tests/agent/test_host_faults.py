"""Real agents on simulated cards that fail, and agents that should not be running."""

import shutil
import uuid

import pytest

from support import wait_until
from support.agents import running_fleet, shell
from support.driver import LOST, Driver

pytestmark = pytest.mark.slow


def start(fleet, tmp_path, *changes):
    driver = Driver(tmp_path / "driver")
    driver.cards(*(cards := [{"uuid": f"GPU-{uuid.uuid4()}", **change} for change in changes]))
    agent = fleet.start_agent(env={"LD_LIBRARY_PATH": str(driver.directory)})
    return driver, [card["uuid"] for card in cards], agent


@pytest.mark.parametrize(
    ("fault", "options", "check"),
    [("wrong", ["--deep"], "deep.kernel"), ("flaky", ["--burn", "1"], "burn.matrix")],
)
def test_a_card_that_miscomputes_gets_no_job_until_it_is_cleared(tmp_path, fault, options, check):
    with running_fleet(tmp_path) as fleet:
        _, uuids, agent = start(fleet, tmp_path, {fault: 1}, {})
        assert check in fleet.json("hosts check", "gpu1", *options)[1]["failing"]
        agent.stop()
        agent.start().wait_until_ready()
        host = fleet.json("hosts check", "gpu1")[1]
        assert host["status"] == "unhealthy"
        assert [gpu["problems"] for gpu in host["offer"]["report"]["gpus"]] == [[check], []]
        assert "hosts clear gpu1" in fleet.cli("hosts", "show", "gpu1").stdout
        for _ in range(2):
            assert fleet.run(shell("echo $CUDA_VISIBLE_DEVICES", gpus=1))[1].strip() == uuids[1]
        assert check not in fleet.json("hosts clear", "gpu1")[1]["failing"]


def test_a_load_test_leaves_a_jobs_card_alone_and_its_host_in_service(tmp_path):
    with running_fleet(tmp_path) as fleet:
        start(fleet, tmp_path, {"flaky": 1})
        before = fleet.client.host("gpu1").failing
        job = fleet.started(shell("echo up; sleep 60", gpus=1))
        host = fleet.json("hosts check", "gpu1", "--burn", "1")[1]
        found = {check["id"]: check for check in host["offer"]["report"]["checks"]}
        assert (
            found["burn.load"]["status"] == "warn" and "a job has its lock" in found["burn.load"]["summary"]
        )
        assert (host["failing"], fleet.client.job(job).state) == (before, "running")


def test_a_card_that_falls_off_the_bus_is_listed_once_and_by_name(tmp_path):
    with running_fleet(tmp_path) as fleet:
        driver, uuids, _ = start(fleet, tmp_path, {}, {})
        driver.change(1, handle=LOST)
        report = fleet.json("hosts check", "gpu1")[1]["offer"]["report"]
        assert [(gpu["index"], gpu["uuid"]) for gpu in report["lost_gpus"]] == [(1, uuids[1])]
        troubled = (check["id"] for check in report["checks"] if check["status"] in ("fail", "unknown"))
        assert [id for id in troubled if id.startswith(("gpu.", "fleet."))] == [
            "gpu.present",
            "fleet.lost-gpus",
        ]


def test_a_copied_state_directory_cannot_run_beside_its_original_but_can_follow_it(tmp_path):
    with running_fleet(tmp_path, heartbeat_s=1, lease_s=20) as fleet:
        original = fleet.start_agent("gpu1", "--label", "rack=a")
        state = shutil.copytree(original.state_dir, tmp_path / "copy", ignore=shutil.ignore_patterns("work"))
        copy = fleet.agent("gpu1", "--label", "rack=b", state_dir=state).start()
        assert copy.process.wait(60) == 1 and "with a copy of this state directory" in copy.log.read_text()
        assert fleet.client.host("gpu1").offer.labels == {"rack": "a"}
        assert fleet.run(shell("true"))[0].result.verdict == "clean"
        original.kill()
        copy.start()
        wait_until(lambda: fleet.client.host("gpu1").offer.labels == {"rack": "b"}, 60)
