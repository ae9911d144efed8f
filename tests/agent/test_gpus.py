"""Several GPUs, MIG and busy cards, through the real pynvml and a stand-in NVML library."""

import pytest

from gpudoctor.agent.attempt import NotNowError
from gpudoctor.agent.local.gpus import GpuPool
from gpudoctor.agent.local.sandbox import device_nodes
from gpudoctor.checks.report import Gpu
from gpudoctor.remote.protocol import Placement
from support import wait_until
from support.agents import shell
from support.driver import LOST, NO_FUNCTION, MixedCards

SHOW_GPUS = "echo $CUDA_VISIBLE_DEVICES"


@pytest.fixture
def cards(tmp_path_factory, monkeypatch):
    cards = MixedCards(tmp_path_factory.mktemp("cards"))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(cards.directory))
    return cards


def pool_of(*uuids, share=False):
    pool = GpuPool(share=share, on_change=lambda: None)
    pool.update([Gpu(index, name, "") for index, name in enumerate(uuids)], checked_at=0)
    return pool


def test_a_card_that_someone_else_computes_on_is_passed_over(cards):
    pool = pool_of(cards.h100, cards.l4)
    cards.change(0, processes=[1])
    with pytest.raises(NotNowError):
        pool.acquire([cards.h100], alone=False)
    assert pool.available() == ([cards.l4], [])


def test_an_old_driver_still_says_who_computes(cards):
    cards.change(0, processes=NO_FUNCTION, old_processes=[1])
    cards.change(1, processes=NO_FUNCTION, old_processes=[])
    assert pool_of(cards.h100, cards.l4).available() == ([cards.l4], [])


def test_a_card_that_was_lost_since_the_last_report_takes_no_job(cards):
    pool = pool_of(cards.h100, cards.l4)
    cards.change(0, handle=LOST)
    with pytest.raises(NotNowError):
        pool.acquire([cards.h100], alone=False)
    assert pool.available() == ([cards.l4], [])


def test_a_shared_card_takes_any_job_but_a_profile(cards):
    cards.change(0, processes=[1])
    pool = pool_of(cards.h100, share=True)
    assert pool.available() == ([], [cards.h100])
    with pytest.raises(NotNowError):
        pool.acquire([cards.h100], alone=True)
    pool.acquire([cards.h100], alone=False)
    assert pool.available() == ([], [])
    pool.release([cards.h100], suspect=False)


def test_two_agents_on_one_host_cannot_take_the_same_gpu(cards):
    first, second = pool_of(cards.h100, cards.l4), pool_of(cards.h100, cards.l4)
    first.acquire([cards.l4], alone=False)
    with pytest.raises(NotNowError):
        second.acquire([cards.h100, cards.l4], alone=False)
    assert second.available() == ([cards.h100], [])
    first.release([cards.l4], suspect=False)


def test_a_gpu_whose_processes_will_not_die_is_set_aside_until_they_do(cards):
    pool, survivors = pool_of(cards.h100), [4242]
    pool.acquire([cards.h100], alone=False)
    pool.set_aside([cards.h100], lambda: bool(survivors))
    assert pool.available() == ([], [])
    assert cards.h100 in pool.trouble()
    survivors.clear()
    assert (pool.available(), pool.trouble()) == (([cards.h100], []), None)


def test_after_a_failed_job_its_gpu_waits_for_a_report_begun_later(cards):
    pool = pool_of(cards.h100)
    pool.acquire([cards.h100], alone=False)
    pool.release([cards.h100], suspect=True)
    pool.update(list(pool.gpus.values()), checked_at=0)
    assert pool.available() == ([], [])
    pool.update(list(pool.gpus.values()), checked_at=float("inf"))
    assert pool.available() == ([cards.h100], [])


def test_a_sandbox_gets_only_the_device_nodes_of_its_own_cards(tmp_path):
    for name in ("nvidia0", "nvidia1", "nvidia10", "nvidiactl", "nvidia-uvm", "sda"):
        (tmp_path / name).touch()
    assert [node.name for node in device_nodes({1}, tmp_path)] == ["nvidia-uvm", "nvidia1", "nvidiactl"]
    assert device_nodes(set(), tmp_path) == []


@pytest.mark.slow
def test_jobs_run_side_by_side_one_to_a_gpu(fleet, cards):
    fleet.start_agent(env={"CUDA_VISIBLE_DEVICES": "0,2"})
    running = {fleet.started(shell(f"{SHOW_GPUS}; sleep 300", gpus=1)) for _ in range(3)}
    granted = {fleet.output(job_id).strip(): job_id for job_id in running}
    assert set(granted) == {cards.h100, cards.mig_a, cards.mig_b}

    fourth = fleet.submit(shell(SHOW_GPUS, gpus=1, env={"CUDA_VISIBLE_DEVICES": f"0,1,{cards.l4}"}))
    assert "free GPU" in fleet.client.wait(fourth, 0.5).waiting
    fleet.client.cancel(granted[cards.mig_b])
    assert fleet.ended(fourth).result.machine.gpus == ["NVIDIA A100 MIG 3g.20gb"]
    assert fleet.output(fourth).strip() == cards.mig_b


@pytest.mark.slow
def test_jobs_choose_their_gpu_and_wait_for_a_busy_or_lost_one(fleet, cards):
    fleet.start_agent("gpu1", "--check-interval", "1")
    job = shell(SHOW_GPUS, gpus=1)
    assert fleet.run(job, placement=Placement(min_compute_capability="9.0"))[1].strip() == cards.h100

    cards.change(1, processes=[1])
    waiting = fleet.submit(job, placement=Placement(gpu_name="l4"))
    wait_until(lambda: fleet.agents[0].events("job-not-started"))
    assert fleet.client.job(waiting).state == "queued"
    wait_until(lambda: "held by another process" in fleet.client.job(waiting).waiting)
    assert "share_gpus" in fleet.client.job(waiting).waiting
    cards.change(1, processes=[])
    assert (fleet.ended(waiting).result.verdict, fleet.output(waiting).strip()) == ("clean", cards.l4)

    cards.change(0, handle=LOST)
    wait_until(lambda: cards.h100 not in [gpu.uuid for gpu in fleet.client.host("gpu1").offer.gpus], 60)
