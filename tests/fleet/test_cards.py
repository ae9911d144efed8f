import json
import os
import subprocess

import pytest

from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.checks.probes import driver, fleet
from gpudoctor.checks.probes.driver import Card, Inventory, Nvml
from gpudoctor.checks.registry import all_checks
from support import wait_until
from support.driver import (
    HANG,
    HEALTHY,
    LOST,
    NO_FUNCTION,
    NO_PERMISSION,
    NOT_SUPPORTED,
    UNKNOWN,
    Error,
    Turns,
    uuid,
)
from support.health import RECORDED, by_id

PAGES = {"rows": NOT_SUPPORTED, "pages_pending": 0}
FAULTS = [
    ({"field230": 1}, "gpu.recovery", "fail", "--gpu-reset -i 1"),
    ({"field230": 3}, "gpu.recovery", "warn", "Restart"),
    ({"field230": 4}, "gpu.recovery", "fail", "--gpu-reset -i 1"),
    ({"field230": 99}, "gpu.recovery", "fail", "Reboot"),
    ({"ecc": [0, 2, 0, 2]}, "gpu.ecc", "fail", "--gpu-reset -i 1"),
    ({"ecc": UNKNOWN}, "gpu.ecc", "unknown", "Reset"),
    ({"sram": [5, 1]}, "gpu.sram", "fail", "serviced"),
    ({"rows": [0, 1, 1, 0]}, "gpu.remapped-rows", "fail", "Reset"),
    ({"rows": [0, 9, 1, 1]}, "gpu.remapped-rows", "fail", "serviced"),
    ({"rows": [0, 512, 0, 0]}, "gpu.remapped-rows", "warn", "serviced"),
    ({**PAGES, "pages": [60, 3]}, "gpu.retired-pages", "fail", "serviced"),
    ({**PAGES, "pages": [0, 16]}, "gpu.retired-pages", "warn", "serviced"),
    ({"pages": [0, 1], "pages_pending": 1}, "gpu.retired-pages", "warn", "Reset"),
    ({"clocks": 0x48}, "gpu.slowdown", "warn", "cooling"),
    ({"clocks": 0x88}, "gpu.slowdown", "warn", "power supply"),
    ({"clocks": 0x8}, "gpu.slowdown", "warn", "serviced"),
    ({"clocks": 0x24}, "gpu.slowdown", "warn", "cooling"),
    ({"clocks": NO_FUNCTION, "old_clocks": 0x40}, "gpu.slowdown", "warn", "cooling"),
    ({"temperature": 89}, "gpu.temperature", "fail", "cooling"),
    ({"temperature": 88}, "gpu.temperature", "warn", "cooling"),
    ({"temperature": NO_FUNCTION, "old_temperature": 91}, "gpu.temperature", "fail", "cooling"),
    ({"field82": 97}, "gpu.temperature", "warn", "cooling"),
    ({"limits": NOT_SUPPORTED, "margin": -3}, "gpu.temperature", "warn", "cooling"),
    ({"limits": NOT_SUPPORTED, "margin": -1, "field194": -2}, "gpu.temperature", "warn", "cooling"),
    ({"limits": NOT_SUPPORTED, "margin": -2, "field194": -2}, "gpu.temperature", "fail", "cooling"),
    ({"width": 8, "load": 97}, "gpu.pcie", "warn", "serviced"),
    ({"fabric": [2]}, "gpu.fabric", "fail", "nvidia-fabricmanager"),
    ({"fabric": [3, 999]}, "gpu.fabric", "fail", "nvidia-fabricmanager"),
    ({"fabric": [3, 0, 0x9A, 0]}, "gpu.fabric", "fail", "Reset"),
    ({"fabric": [3, 0, 0xAA, 2]}, "gpu.fabric", "fail", "Reset"),
    ({"fabric": [3, 0, 0xA9, 0]}, "gpu.fabric", "warn", "Reset"),
    ({"fabric": NO_FUNCTION, "old_fabric": [1]}, "gpu.fabric", "fail", "nvidia-fabricmanager"),
    ({"fabric": Error(2), "old_fabric": [1]}, "gpu.fabric", "fail", "nvidia-fabricmanager"),
    ({"inforom": Error(14)}, "gpu.inforom", "warn", "serviced"),
    ({"persistence": 0}, "gpu.persistence", "warn", "nvidia-persistenced"),
    ({"processes": UNKNOWN}, "gpu.processes", "warn", "Reset"),
]
HARMLESS = {
    "idle PCIe link": {"width": 4},
    "power cap and set clocks": {"clocks": 0x116, "load": 100},
    "slow-down that blips": {"clocks": Turns((0x8, 0x8, 0))},
    "thermal flag while idle": {"clocks": 0x21},
    "lifetime and corrected counts": {"ecc": [9000, 0, 90000, 7], "sram": [3, 0], "rows": [4, 2, 0, 0]},
    "a few retired pages": {**PAGES, "pages": [3, 1]},
    "NVLinks without a bridge": {"nvlinks": [0] * 12},
    "a joined fabric": {"fabric": [3, 0, 0xAA, 1], "nvlinks": [1] * 18},
    "unknown limits": {"limits": [0, 0, 0, 0], "temperature": 80},
    "a workstation": {"ecc_mode": NOT_SUPPORTED, "ecc": NOT_SUPPORTED, "persistence": 0},
    "an old driver": {"field230": Error(2), "sram": NO_FUNCTION, "fabric": Error(25)},
    "a driver from before the current process list": {"processes": NO_FUNCTION, "old_processes": []},
    "no root": {"sram": NO_PERMISSION, "processes": NO_PERMISSION},
    "a slot of eight lanes": {"width": 8, "max_width": 8, "load": 100},
}


def troubles(report):
    return {result.id: result.status for result in report.checks if result.status not in ("pass", "skip")}


def test_a_healthy_node_stays_in_service(node):
    report = node.report(only=())
    assert report.ok and report.ready["fleet"] is True
    skipped = {r.id for r in report.checks if r.id.startswith("gpu.") and r.status != "pass"}
    assert skipped == {"gpu.retired-pages", "gpu.nvlink", "gpu.fabric"}


@pytest.mark.parametrize(("fault", "id", "status", "action"), FAULTS, ids=lambda value: str(value)[:40])
def test_a_fault_is_found_on_its_card_and_names_the_action(node, fault, id, status, action):
    node.cards({}, fault)
    report = node.report(only=["gpu"])
    assert troubles(report) == {id: status}
    assert by_id(report)[id].summary.startswith("GPU 1: ") and action in by_id(report)[id].fix
    assert [gpu.problems for gpu in report.gpus] == [[], [] if status == "warn" else [id]]
    assert report.ok is (status == "warn")


@pytest.mark.parametrize("state", HARMLESS.values(), ids=HARMLESS)
def test_harmless_states_raise_no_alarm(node, state):
    node.cards(state)
    assert troubles(node.report(only=["gpu"])) == {}


def test_what_a_card_does_not_report_is_never_a_pass(node):
    node.cards(dict.fromkeys(HEALTHY.keys() - {"handle", "name"}, NOT_SUPPORTED))
    report = node.report(only=["gpu"])
    assert report.ok
    assert {result.id for result in report.checks if result.status != "skip"} == {"gpu.present", "gpu.xid"}


@pytest.mark.parametrize(
    ("fault", "id"),
    [
        ({"handle": LOST}, "gpu.present"),
        ({"handle": UNKNOWN}, "gpu.present"),
        ({"rows": LOST}, "gpu.present"),
        ({"field230": 2}, "gpu.recovery"),
    ],
)
def test_a_fault_that_needs_a_reboot_is_the_whole_hosts(node, fault, id):
    node.cards({}, fault)
    report = node.report(only=["gpu"])
    assert (report.ok, by_id(report)[id].status) == (False, "fail")
    assert "Reboot" in by_id(report)[id].fix
    assert not any(id in gpu.problems for gpu in report.gpus)


def test_any_call_that_asks_for_a_reset_is_heard(node):
    node.cards({"field230": NOT_SUPPORTED, "rows": Error(16)})
    assert by_id(node.report())["gpu.recovery"].status == "fail"


def test_a_card_that_belongs_to_another_job_is_no_fault(node):
    node.cards({}, {"handle": NO_PERMISSION})
    report = node.report(only=["gpu"])
    assert troubles(report) == {}
    assert "GPU 1: not checked" in by_id(report)["gpu.ecc"].summary


def test_a_card_on_the_bus_that_nvml_does_not_list_is_named_outside_containers(node):
    for address in ("0000:30:00.0", "0000:31:00.0"):
        node.write(f"sys/bus/pci/devices/{address}/vendor", "0x10de\n")
        device = node.write(f"sys/bus/pci/devices/{address}/class", "0x030200\n").parent
        (device / "driver").symlink_to("../../drivers/nvidia")
    result = node.result("gpu.present")
    assert (result.status, result.summary) == ("warn", "NVML does not list the card at 0000:31:00.0.")
    node.write(".dockerenv", "")
    assert node.result("gpu.present").status == "pass"


def test_without_a_gpu_the_checks_are_quiet_and_the_host_is_not_in_service(node):
    node.cards(init=Error(9))
    report = node.report(["cuda"], only=())
    health = {result.status for result in report.checks if result.id.startswith(("gpu.", "host.", "fleet."))}
    assert (health, report.ready["fleet"]) == ({"skip"}, False)


def test_nvidia_smi_alone_is_no_evidence_of_health(node):
    node.cards(init=Error(12))
    node.write("bin/nvidia-smi", f"#!/bin/sh\necho '0, {uuid(0)}, H200, 9.0, 580.178.04, 1 MiB'\n").chmod(
        0o755
    )
    report = node.report()
    assert (len(report.gpus), troubles(report)["gpu.present"], report.ok) == (1, "unknown", False)


def test_a_hang_in_a_health_call_is_a_finding(node):
    node.cards({"rows": HANG})
    report = node.report(only=["gpu.present", "gpu.remapped-rows"], timeout_s=1.5)
    assert troubles(report) == {"gpu.present": "unknown", "gpu.remapped-rows": "unknown"}
    assert "reboot" in by_id(report)["gpu.present"].fix


@pytest.mark.parametrize(
    ("links", "declared", "statuses"),
    [
        ([18, 18, 17], None, ["pass", "pass", "warn"]),
        ([18, 18, 18, 0], None, ["pass", "pass", "pass", "warn"]),
        ([18, 18, 0], None, ["pass", "pass", "skip"]),
        ([12, 12], None, ["skip", "skip"]),
        ([12, 11, 0], 12, ["pass", "fail", "fail"]),
    ],
)
def test_nvlinks_are_held_against_the_declared_number_or_like_cards(node, links, declared, statuses):
    node.settings(f"[fleet]\nnvlinks = {declared}" if declared else "")
    node.cards(*({"nvlinks": [1] * up + [0] * (18 - up)} for up in links))
    assert [card["status"] for card in node.result("gpu.nvlink").evidence["cards"]] == statuses


def test_a_declared_pcie_width_fails_only_where_idling_cannot_explain_it(node):
    node.settings("[fleet]\npcie_width = 16")
    node.cards({}, {"width": 8}, {"width": 8, "load": 90}, {"width": 8, "max_width": 8})
    statuses = [card["status"] for card in node.result("gpu.pcie").evidence["cards"]]
    assert statuses == ["pass", "warn", "fail", "fail"]


def test_memory_held_by_a_dead_process_is_found_but_only_where_pids_are_the_hosts(node):
    with subprocess.Popen(["true"]) as ended:
        ended.wait()
    node.cards({"processes": [os.getpid()]}, {"processes": [ended.pid]})
    assert node.result("gpu.processes").status == "skip"
    node.share_host_pids()
    result = node.result("gpu.processes")
    assert (result.status, result.summary) == (
        "warn",
        f"GPU 1: 3,072 MiB held by pid {ended.pid} after dying.",
    )


def test_a_zombie_counts_as_dead(node):
    node.share_host_pids()
    with subprocess.Popen(["true"]) as zombie:
        wait_until(lambda: os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG))
        os.symlink(f"/proc/{zombie.pid}", node.root / f"proc/{zombie.pid}")
        node.cards({"processes": [zombie.pid]})
        assert node.result("gpu.processes").status == "warn"


def test_between_jobs_any_process_can_be_made_a_failure(node):
    node.settings("[fleet]\nexpect_idle = true")
    node.cards({}, {"processes": [os.getpid()]})
    assert [gpu.problems for gpu in node.report().gpus] == [[], ["gpu.processes"]]


def test_the_slow_inforom_is_read_only_when_fleet_is_asked_for(node):
    node.cards({"inforom": HANG})
    report = node.report(["run"], only=["gpu"])
    assert (troubles(report), by_id(report)["gpu.inforom"].status) == ({}, "skip")


def test_a_real_h200s_answers_pass():
    recorded = json.loads((RECORDED / "h200.json").read_text())
    facts = {
        driver.nvml: Nvml(cards=[Card(**card) for card in recorded["cards"]]),
        driver.inventory: Inventory(),
        fleet.bus: fleet.Bus(),
        fleet.expectations: FleetExpectations(),
        fleet.dead_holders: set(),
        fleet.asked_for: True,
    }
    checks = [check for check in all_checks() if check.id.startswith("gpu.") and check.id != "gpu.xid"]
    statuses = {check.id: check.judge(*map(facts.get, check.probes)).status for check in checks}
    absent = dict.fromkeys(["gpu.nvlink", "gpu.fabric", "gpu.retired-pages"], "skip")
    assert statuses == dict.fromkeys(statuses, "pass") | absent
