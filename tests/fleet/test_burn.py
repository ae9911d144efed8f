"""The load test, on simulated cards. tests/gpu/test_burn.py runs its kernels on a real one."""

import signal
import subprocess
import threading
import time
import uuid

import pytest

from gpudoctor.checks.gpu_lock import lock_gpu
from gpudoctor.checks.isolated import matrix
from gpudoctor.checks.rates import MEASURES
from support import GPUDOCTOR, ROOT, gpudoctor, gpudoctor_json, layout, wait_until
from support.agents import processes_with
from support.driver import NOT_SUPPORTED, Error
from support.health import Node, by_id

CARDS = {
    "healthy": ({}, {}),
    "flaky": ({"flaky": 1}, {"burn.matrix": "fail"}),
    "always wrong": ({"wrong": 1}, {"burn.matrix": "fail"}),
    "stuck bit": ({"stuck_bit": 1}, {"burn.memory": "fail"}),
    "bad link": ({"bad_link": 1}, {"burn.copies": "fail"}),
    "crashes": ({"crash": 719}, {"burn.load": "fail"}),
    "old driver": ({"no_ptx": 222}, {"burn.load": "warn"}),
    "busy": ({"processes": [1], "wrong": 1}, {"burn.load": "warn"}),
    "loaded": ({"load": 90, "wrong": 1}, {"burn.load": "warn"}),
    "exclusive": ({"context": Error(46)}, {"burn.load": "warn"}),
    "silent": ({"processes": NOT_SUPPORTED, "load": NOT_SUPPORTED}, {"burn.load": "warn"}),
    "split": ({"mig": [{}]}, {"burn.load": "warn"}),
    "locked": ({"wrong": 1}, {"burn.load": "warn"}),
}


def with_uuids(*cards):
    """The lock is the machine's, so each test has cards of its own."""
    return [{"uuid": f"GPU-{uuid.uuid4()}", **card} for card in cards]


def troubles(report, card):
    """Those of the card's outcomes that are neither a pass nor a skip."""
    outcomes = ((check.id, each) for check in report.checks for each in check.evidence.get("cards", ()))
    return {
        id: it["status"] for id, it in outcomes if it["index"] == card and it["status"] in ("warn", "fail")
    }


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    node, cards = Node(tmp_path_factory.mktemp("burn")), with_uuids(*(card for card, _ in CARDS.values()))
    node.cards(*cards)
    with lock_gpu(cards[-1]["uuid"]):
        # The simulated cards share this machine's cores, so their speeds mean nothing.
        return node.report(only=["burn"], skip=["burn.speed"], burn_s=1)


@pytest.mark.parametrize(("index", "name"), list(enumerate(CARDS)))
def test_each_card_gets_its_own_diagnosis_and_only_a_faulty_one_leaves_service(report, index, name):
    expected = CARDS[name][1]
    assert troubles(report, index) == expected
    assert report.gpus[index].problems == [id for id, status in expected.items() if status == "fail"]
    assert set(report.gpus[index].rates) == (set() if "burn.load" in expected else set(MEASURES))


def test_one_wrong_bit_in_one_repeat_names_its_multiprocessor(report):
    assert not report.ok
    assert "GPU 1: miscomputes: 1 of" in by_id(report)["burn.matrix"].summary
    assert "on SM 1;" in by_id(report)["burn.matrix"].summary


def test_a_card_at_a_fraction_of_its_neighbours_speed_is_named_and_stays_in_service(node):
    node.cards(*with_uuids({}, {"slow": 8}, {"slow": 8, "name": "NVIDIA L4"}))
    report = node.report(only=["burn.speed"], burn_s=1)
    found = [card["found"] for card in by_id(report)["burn.speed"].evidence["cards"]]
    assert report.ok and "matrix products at" in found[1] and "matrix products at" not in found[0]
    assert "no card here to compare it with" in found[2]


@pytest.mark.slow
def test_what_happens_only_under_load_is_seen(tmp_path):
    node, cards = Node(tmp_path), with_uuids({}, {}, {}, {}, {})
    node.cards(*cards)
    node.log("NVRM: Xid (PCI:0000:34:00): 48, an old one", age_s=5)

    def under_load():
        wait_until(lambda: processes_with(cards[0]["uuid"]), 60)
        changes = [{"temperature": 90, "clocks": 0x40}, {"ecc": [0, 1, 0, 1]}, {"processes": [1, 2]}]
        node.cards(*({**card, **change} for card, change in zip(cards, [*changes, {}, {}], strict=True)))
        node.log("NVRM: Xid (PCI:0000:33:00): 48, a double-bit error")
        time.sleep(3)
        node.cards(cards[0], {**cards[1], **changes[1]}, *cards[2:])

    (thread := threading.Thread(target=under_load)).start()
    report = node.report(only=["burn"], skip=["burn.speed"], burn_s=5)
    thread.join()
    assert [troubles(report, index) for index in range(5)] == [
        {"burn.temperature": "fail", "burn.slowdown": "warn"},
        {"burn.ecc": "fail"},
        {"burn.load": "warn"},
        {"burn.xid": "fail"},
        {},
    ]
    assert not report.gpus[2].rates


def test_a_test_that_tested_no_card_does_not_pass(node):
    node.cards(*with_uuids({"mig": [{}]}))
    status, report = gpudoctor_json("check", "--burn", 1, "--only", "burn.matrix", env=node.env)
    found = {check["id"]: check["status"] for check in report["checks"]}
    assert (status, found) == (1, {"burn.load": "unknown", "burn.matrix": "skip"})


def test_a_kernel_log_with_a_gap_proves_no_absence_of_xids(node):
    node.cards(*with_uuids({}))
    node.write("dev/kmsg", f"6,500,{int(time.monotonic() * 1e6)},-;the oldest record that is left\n")
    assert by_id(node.report(only=["burn.xid"], burn_s=1))["burn.xid"].status == "skip"


def test_deep_alone_loads_no_card(node):
    assert "burn.load" not in by_id(node.report(only=[], skip=["python"], deep=True))


@pytest.mark.parametrize("words", [["--burn", "0"], ["--burn", "nan"], ["--burn", "1e9"], ["--only", "burn"]])
def test_a_bad_duration_or_none_is_bad_usage(words):
    done = gpudoctor(*words)
    assert done.returncode == 2 and "--burn" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_the_load_ends_with_the_doctor(node, number):
    node.cards(*(cards := with_uuids({})))
    with subprocess.Popen([*GPUDOCTOR, "--burn", "60", "--only", "burn"], env=node.env) as doctor:
        wait_until(lambda: processes_with(cards[0]["uuid"]), 60)
        doctor.send_signal(number)
        doctor.wait(20)
    wait_until(lambda: not processes_with(cards[0]["uuid"]))


@pytest.mark.slow
@pytest.mark.parametrize("sm", [60, 75, 80, 89, 90, 100, 120])
def test_a_real_ptxas_compiles_the_kernels_for_each_generation(tmp_path, sm):
    ptxas, method = layout("12.1" if sm < 100 else "conda") / "bin/ptxas", matrix.method_for(sm)
    (tmp_path / "matrix.ptx").write_text(matrix.ptx(method))
    for source in (tmp_path / "matrix.ptx", ROOT / "checks/trials/patterns.ptx"):
        target = "sm_90a" if sm == 90 else f"sm_{sm}"
        argv = [
            ptxas,
            "-arch",
            target,
            "--warn-on-spills",
            "--warning-as-error",
            source,
            "-o",
            tmp_path / "out",
        ]
        subprocess.run(argv, check=True, timeout=60)
