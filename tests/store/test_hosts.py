"""Matching, why a job waits, and what is known of hosts."""

import pytest

from gpudoctor.checks.report import CheckResult
from gpudoctor.coordinator.health import status_of
from gpudoctor.coordinator.matching import Candidate, Needs, choose_gpus
from gpudoctor.coordinator.store import hosts, offers
from gpudoctor.coordinator.wait_reasons import explain_wait
from gpudoctor.jobs.spec import JobSpec, SanitizeOptions
from gpudoctor.remote.features import supported
from gpudoctor.remote.protocol import ClaimRequest, Enrolment, Placement, Policy
from support.fake_host import make_gpu, make_offer
from support.stores import Site, refused

MIXED = [make_gpu(0, "Tesla T4", "7.5", 16), make_gpu(1, "NVIDIA B200", "10.0", 180)]


def match(offer, placement=(), shared=False, **spec):
    """The GPUs chosen, or else why the job waits."""
    needs = Needs.of(JobSpec(**{"kind": "run", "command": ["true"], **spec}), Placement(**dict(placement)))
    host, uuids = Candidate("gpu-1", offer), [gpu.uuid for gpu in offer.gpus]
    chosen = choose_gpus(needs, host, ClaimRequest("key", *(([], uuids) if shared else (uuids, []))))
    return explain_wait(needs, {host.traits: [host]}).reason if chosen is None else chosen


@pytest.mark.parametrize(
    "placement", [{"gpu_name": "b200"}, {"min_compute_capability": "9.0"}, {"min_memory_bytes": 17 << 30}]
)
def test_a_job_gets_only_the_gpus_that_suit_it(placement):
    assert match(make_offer(MIXED), placement) == ["GPU-1"]
    assert "has only 1 GPU with" in match(make_offer(MIXED), placement, gpus=2)
    assert "has no GPU with" in match(make_offer([make_gpu(0, "", None, 0)]), placement)


@pytest.mark.parametrize(
    ("offer", "wish", "why"),
    [
        (
            make_offer(labels={"rack": "1"}),
            {"placement": {"labels": {"rack": "2"}}},
            "lacks the label rack=2",
        ),
        (make_offer(), {"placement": {"environment": "torch"}}, "has no environment 'torch'"),
        (
            make_offer(environments={"torch": {"run": False}}),
            {"placement": {"environment": "torch"}},
            "is not ready for run in the environment 'torch'",
        ),
        (make_offer(policy=Policy(kinds=[])), {}, "does not allow run jobs"),
        (make_offer(policy=Policy(max_timeout=5)), {"timeout": 6}, "allows a --timeout of at most 5 s"),
        (make_offer(ready={"profile": None}), {"kind": "profile"}, "is not ready for profile"),
        (make_offer([]), {}, "has no GPU"),
    ],
)
def test_a_job_that_a_host_can_never_run_says_why(offer, wish, why):
    assert match(offer, **wish) == f"No host can run this job: gpu-1 {why}."


def test_only_the_race_check_alone_needs_a_host_that_can_build_it():
    def wait(ready, kind, tool):
        offer = make_offer(ready={"races": ready}, features=list(supported()))
        return match(offer, kind=kind, sanitize=SanitizeOptions(tool=tool))

    assert wait(True, "sanitize", "globalrace") == wait(False, "sanitize", "all") == ["GPU-0"]
    assert wait(False, "triage", "memcheck") == ["GPU-0"]
    assert "is not ready for races" in wait(False, "sanitize", "globalrace")


def test_the_default_timeout_suits_a_host_with_a_shorter_limit():
    assert match(make_offer(policy=Policy(max_timeout=5))) == ["GPU-0"]


def test_an_environment_can_be_ready_where_its_host_is_not():
    offer = make_offer(ready={"run": False}, environments={"torch": {"run": True}})
    assert match(offer, {"environment": "torch"}) == ["GPU-0"]


def test_a_job_without_gpus_runs_on_a_host_without_a_driver():
    assert match(make_offer([], ready={"run": False}, failing=["driver.gpu"]), gpus=0) == []


def test_a_job_without_gpus_is_not_told_of_checks_that_it_does_not_need():
    offer = make_offer(ready={"debug": False})
    offer.report.ready_without_gpu["debug"] = False
    offer.report.checks = [
        CheckResult("driver.gpu", "fail", "fatal", "No driver.", purposes=["debug"], gpu=True),
        CheckResult("tools.cuda-gdb", "fail", "fatal", "Not found.", purposes=["debug"]),
    ]
    assert match(offer, kind="debug", gpus=0).endswith("for debug (tools.cuda-gdb).")
    assert match(offer, kind="debug").endswith("for debug (driver.gpu, tools.cuda-gdb).")


@pytest.mark.parametrize(
    ("is_absent", "also_failing", "is_otherwise_fit", "status"),
    [
        (True, [], True, "no-gpu"),
        (False, [], True, "unhealthy"),  # It has a card or a driver, which does not work.
        (True, ["fleet.gpus"], True, "unhealthy"),
        (True, ["host.disk"], False, "unhealthy"),
    ],
)
def test_a_host_that_was_never_meant_to_have_a_gpu_is_not_unhealthy(
    is_absent, also_failing, is_otherwise_fit, status
):
    offer = make_offer([], ready={"run": False}, failing=["driver.gpu", *also_failing])
    offer.report.gpu_absent, offer.report.ready_without_gpu["fleet"] = is_absent, is_otherwise_fit
    assert status_of(offer) == status


def test_a_profile_never_shares_a_gpu():
    assert match(make_offer(), shared=True) == ["GPU-0"]
    assert match(make_offer(), shared=True, kind="profile") == "Waiting for a free GPU."


def test_slurm_grants_the_gpus_itself():
    assert match(make_offer([], executor="slurm"), gpus=4) == []
    assert "not known to have a GPU" in match(make_offer([], executor="slurm"), {"gpu_name": "H100"})


def test_a_faulty_gpu_and_its_slices_are_passed_over_and_a_faulty_host_altogether():
    gpus = [make_gpu(0, problems=["gpu.ecc"]), make_gpu(1, mig_parent="GPU-0"), make_gpu(2)]
    assert match(make_offer(gpus, failing=["gpu.ecc"])) == ["GPU-2"]
    unhealthy = "Waiting for a host: gpu-1 is unhealthy."
    assert match(make_offer(gpus, failing=["gpu.ecc"]), gpus=2) == unhealthy
    assert match(make_offer(gpus, failing=["gpu.ecc", "host.disk"])) == unhealthy


def test_why_a_job_waits_follows_the_fleet(site):
    job_id = site.submit()

    def why():
        job = site.job(job_id)
        return job.waiting, job.no_host_can_run

    assert why() == ("No host is enrolled. Start 'gpudoctor agent' on one.", False)
    host, _ = site.host("a", make_offer([])), site.host("b", make_offer([]))
    assert why() == ("No host can run this job: a (like 1 other) has no GPU.", True)
    host.offer(make_offer())
    assert why() == ("Waiting for a free GPU.", False)
    host.heartbeat(paused="short of disk")
    assert (why()[0], host.claim()) == ("Waiting for a host: a is paused (short of disk).", None)
    host.heartbeat()
    hosts.set_drained(site.store, site.user, "a", True)
    assert (why()[0], host.claim()) == ("Waiting for a host: a is drained.", None)
    hosts.set_drained(site.store, site.user, "a", False)
    attempt = host.claim()
    host.heartbeat(attempt, waiting={attempt.id: "Slurm: Resources"})
    assert why() == ("Slurm: Resources", False)
    hosts.remove_host(site.store, site.user, "a")
    named = site.job(site.submit(placement={"host": "a"}))
    assert (named.waiting, named.no_host_can_run) == ("No host can run this job: none is named 'a'.", True)


def test_a_silent_host_goes_offline_without_any_event(site, monkeypatch):
    monkeypatch.setattr("gpudoctor.coordinator.store.fleet.FRESH_S", 0)
    host, job_id = site.host("a"), site.submit()
    site.sql("UPDATE hosts SET last_seen_at = NOW() - 100")
    assert site.job(job_id).waiting == "Waiting for a host: a is offline."
    assert hosts.get_host(site.store, "a").status == "offline"
    host.heartbeat()
    assert hosts.get_host(site.store, "a").status == "ready"


def test_a_host_is_ready_only_on_a_report_that_says_so(site):
    hosts.enrol(site.store, site.user, Enrolment("mute", "x" * 32))
    site.host("sick", make_offer(failing=["gpu.ecc"]))
    site.host("unchecked", make_offer(ready={"run": None}))
    site.host("unfinished", make_offer(ready={"fleet": None}))
    site.host("slurm", make_offer([], executor="slurm", failing=["slurm.partition"]))
    site.host("well")
    site.host("working-slurm", make_offer([], executor="slurm", ready={"run": None}))
    assert [host.status for host in hosts.list_hosts(site.store).hosts] == ["unhealthy"] * 5 + ["ready"] * 2
    assert [host.name for host in hosts.list_hosts(site.store, "gpu").hosts] == ["sick"]


def test_enrolment_can_be_repeated_but_takes_no_other_hosts_name(site):
    host = site.host("a")
    hosts.enrol(site.store, site.user, Enrolment("a", host.credential))
    assert refused(hosts.enrol, site.store, site.user, Enrolment("a", "y" * 32)) == "name-taken"
    hosts.remove_host(site.store, site.user, "a")
    assert refused(host.heartbeat) == refused(host.claim) == "bad-token"


def test_history_keeps_the_last_reports_that_changed(open_store):
    site = Site(open_store(keep_reports=2))
    host = site.host("a")
    for driver in ("1", "2", "2", "3", "3"):
        host.offer(make_offer(versions={"driver": driver}))
    changes = [entry.changes for entry in offers.host_history(site.store, "a").reports]
    assert changes == [["driver version: 2 → 3"], ["driver version: 1 → 2"]]


def test_drift_names_the_odd_hosts(site):
    for name, driver in (("a", "580"), ("b", "570"), ("c", "580")):
        site.host(name, make_offer(versions={"driver": driver}))
    (drift,) = hosts.list_hosts(site.store).drift
    assert (drift.component, drift.usual, drift.others) == ("driver", "580", {"570": ["b"]})


def test_an_ordered_check_is_pending_until_a_report_answers_it(site):
    host = site.host("a")
    for deep in (True, False):
        hosts.order_check(site.store, site.user, "a", deep)
    order = host.heartbeat().check
    assert order.deep
    host.offer(make_offer())
    assert hosts.get_host(site.store, "a").check_pending
    host.offer(make_offer(answers_check=order.number))
    assert host.heartbeat().check is None
