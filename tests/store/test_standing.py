"""What stands against a host beyond its latest report, and what its status then says."""

import dataclasses

import pytest

from gpudoctor.checks.report import CheckResult
from gpudoctor.coordinator.store import hosts, leases, offers
from gpudoctor.remote.protocol import Heartbeat
from support.fake_host import make_gpu, make_offer
from support.stores import Site, refused

FIRST, COPY, REBOOTED = (digit * 16 for digit in "123")


def cards(*indexes, **fields):
    return [make_gpu(index, **fields) for index in indexes]


def after_test(id, failed=(), passed=(), status=None, purposes=("run", "fleet"), indexes=(0, 1)):
    """The offer after a test that reached only the cards named."""
    status = status or ("fail" if failed else "pass")
    offer = make_offer(
        [make_gpu(index, problems=[id] if index in failed else []) for index in indexes],
        ready=dict.fromkeys(purposes, status != "fail"),
    )
    evidence = {"cards": [{"uuid": f"GPU-{index}", "status": "pass"} for index in passed]}
    check = CheckResult(id, status, "fatal", f"Of {failed}.", None, evidence, 0, list(purposes), True, True)
    offer.report.checks.append(check)
    return offer


def seen(site):
    host = hosts.get_host(site.store, "gpu1")
    assert dataclasses.replace(host, offer=None) == dataclasses.replace(
        hosts.list_hosts(site.store).hosts[0], offer=None
    )
    return host


def problems(site):
    return [gpu.problems for gpu in seen(site).offer.report.gpus]


@pytest.mark.parametrize("test", ["deep.kernel", "burn.matrix", "site.own-test"])
def test_a_card_stays_out_across_restarts_until_it_passes_that_same_test(site, open_store, test):
    host = site.host("gpu1", after_test(test, failed=[0], passed=[1]))
    host.store = (site := Site(open_store())).store
    for later in (
        make_offer(cards(0, 1)),
        after_test("deep.other", passed=[0, 1]),
        after_test(test, passed=[1]),
    ):
        host.offer(later)
        assert (seen(site).status, seen(site).failing, problems(site)) == ("unhealthy", [test], [[test], []])
    first, second = site.submit(), site.submit()
    assert host.claim().gpus == ["GPU-1"] and host.claim(free_gpus=["GPU-0"]) is None
    assert (site.job(first).host, site.job(second).host) == ("gpu1", None)
    host.offer(after_test(test, passed=[0]))
    assert seen(site).status == "ready" and host.claim(free_gpus=["GPU-0"])


def test_failures_of_two_cards_at_different_times_both_stand(site):
    host = site.host("gpu1", after_test("burn.matrix", failed=[0]))
    host.offer(after_test("burn.matrix", failed=[1]))
    host.offer(make_offer(cards(0, 1)))
    assert (problems(site), seen(site).failing) == ([["burn.matrix"]] * 2, ["burn.matrix"])


def test_a_tool_that_failed_stays_unready_until_it_passes_or_an_admin_clears_it(site):
    host = site.host("gpu1", after_test("deep.ncu", status="fail", purposes=["profile"]))
    for later in (make_offer(cards(0, 1)), after_test("deep.ncu", status="skip", purposes=["profile"])):
        host.offer(later)
        assert (seen(site).status, seen(site).offer.report.ready["profile"]) == ("ready", False)
    offers.clear_faults(site.store, site.user, "gpu1")
    assert host.heartbeat().check
    host.offer(make_offer(cards(0, 1)))
    assert (seen(site).failing, seen(site).offer.report.ready["profile"]) == ([], True)


def test_a_framework_that_failed_in_an_environment_stays_failed_there(site):
    def offer(*checks):
        return make_offer(environments={"ml": {"python": not checks}}, python_checks={"ml": list(checks)})

    failed = CheckResult("python.jax-kernel", "fail", "info", "Wrong.", purposes=["python"], deep=True)
    site.host("gpu1", offer(failed)).offer(offer())
    assert seen(site).offer.environments == {"ml": {"python": False}}
    assert [check.id for check in seen(site).offer.python_checks["ml"]] == [failed.id]


def test_a_failure_that_the_first_release_stored_stands(site):
    offer = after_test("deep.kernel", failed=[0])
    offer.report.checks[-1].deep = False
    host = site.host("gpu1", offer)
    site.sql("UPDATE offers SET standing = NULL")
    host.offer(make_offer(cards(0, 1)))
    assert problems(site) == [["deep.kernel"], []]


def test_a_lost_card_is_an_alarm_and_the_others_work_on(site):
    host = site.host("gpu1", make_offer(cards(0, 1, 2, 3)))
    for _ in range(2):
        host.offer(make_offer(cards(0, 1, 3)))
    assert (seen(site).status, seen(site).failing) == ("unhealthy", ["fleet.lost-gpus"])
    assert [(gpu.index, gpu.uuid) for gpu in seen(site).offer.report.lost_gpus] == [(2, "GPU-2")]
    site.submit()
    assert host.claim()


@pytest.mark.parametrize("remedy", ["returns", "replaced", "declared", "cleared"])
def test_the_alarm_for_a_lost_card_ends(site, remedy):
    host = site.host("gpu1", make_offer(cards(0, 1)))
    host.offer(later := make_offer(cards(0)))
    if remedy == "cleared":
        offers.clear_faults(site.store, site.user, "gpu1")
    elif remedy == "declared":
        later.report.checks.append(
            CheckResult("fleet.gpus", "pass", "fatal", "1.", evidence={"gpu_count": 1})
        )
    else:
        later = make_offer(cards(0, 1 if remedy == "returns" else 7))
    host.offer(later)
    assert seen(site).status == "ready"


def test_a_host_that_has_lost_every_card_is_not_one_without_a_gpu(site):
    bare = make_offer([], ready={"run": False, "fleet": False})
    bare.report.gpu_absent = True
    site.host("gpu1").offer(bare)
    assert seen(site).status == "unhealthy"


def test_splitting_a_card_and_joining_it_again_loses_none(site):
    halves = [dataclasses.replace(make_gpu(), uuid=f"MIG-{half}", mig_parent="GPU-0") for half in "ab"]
    host = site.host("gpu1", make_offer(halves))
    host.offer(make_offer())
    assert seen(site).status == "ready"


def test_a_host_that_takes_no_jobs_is_paused_unless_it_is_worse(site):
    host = site.host("gpu1")
    host.heartbeat(paused="short of disk")
    assert (seen(site).status, seen(site).paused) == ("paused", "short of disk")
    host.offer(make_offer(failing=["gpu.ecc"]))
    assert seen(site).status == "unhealthy"


def test_an_offline_host_is_still_drained_and_keeps_its_note(site):
    site.host("gpu1")
    for note in ("new fan", None):
        hosts.set_drained(site.store, site.user, "gpu1", True, note)
    site.sql("UPDATE hosts SET last_seen_at = 0")
    assert (seen(site).status, seen(site).drained, seen(site).note) == ("offline", True, "new fan")
    hosts.set_drained(site.store, site.user, "gpu1", False)
    assert (seen(site).drained, seen(site).note) == (False, None)


def test_another_instance_is_refused_beside_the_first_and_takes_over_after_it(site):
    host = site.host("gpu1")

    def beat(instance, uptime_s):
        return leases.heartbeat(site.store, host.caller, Heartbeat(instance=instance, uptime_s=uptime_s))

    beat(FIRST, 0)
    assert (refused(beat, COPY, 0), refused(beat, COPY, 20)) == ("host-in-use", "host-duplicated")
    assert refused(host.offer, make_offer(instance=COPY)) == "host-duplicated"
    assert refused(host.claim, instance=COPY) == "host-duplicated"
    site.sql("UPDATE hosts SET last_seen_at = NOW() - 30")
    beat(REBOOTED, 0)
    assert refused(beat, FIRST, 500) == "host-duplicated"


def test_a_slow_card_is_an_outlier_among_its_model_and_rates_outlast_plain_reports(site):
    for name, model, rate in (("a", "H100", 800), ("b", "H100", 760), ("c", "L4", 90), ("gpu1", "H100", 270)):
        host = site.host(name, make_offer(cards(0, name=model, rates={"matrix_tflops": rate})))
        host.offer(make_offer(cards(0, name=model)))
    found = {host.name: host.outliers for host in hosts.list_hosts(site.store).hosts if host.outliers}
    assert found == {"gpu1": hosts.get_host(site.store, "gpu1").outliers}
    assert [(each.gpu, each.rate, each.usual) for each in found["gpu1"]] == [(0, 270, 760)]


def test_a_load_test_stays_ordered_and_is_refused_where_it_would_be_ignored(site):
    host = site.host("gpu1")
    assert refused(hosts.order_check, site.store, site.user, "gpu1", False, 10) == "no-burn"
    host.offer(make_offer(features=["burn"]))
    assert refused(hosts.order_check, site.store, site.user, "gpu1", False, -1) == "bad-request"
    for burn_s in (10, None):
        hosts.order_check(site.store, site.user, "gpu1", False, burn_s)
    order = host.heartbeat().check
    assert order.burn_s == 10
    host.offer(make_offer(answers_check=order.number))
    hosts.order_check(site.store, site.user, "gpu1", False)
    assert host.heartbeat().check.burn_s is None


def test_the_history_names_cards_by_index_and_leaves_out_noise(site):
    host = site.host("gpu1", make_offer(cards(0, 1)))
    for status in ("pass", "skip"):
        host.offer(after_test("deep.kernel", status=status))
        host.offer(make_offer(cards(0, 1)))
    host.offer(after_test("deep.kernel", failed=[1], purposes=[]))
    host.offer(make_offer(cards(0, 1)))
    assert [entry.changes for entry in offers.host_history(site.store, "gpu1").reports] == [
        ["deep.kernel: absent → fail", "GPU 1: H100 → H100, deep.kernel"],
        ["first report"],
    ]
