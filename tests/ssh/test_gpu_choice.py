"""Which GPU a job over SSH gets, through the real pynvml and a stand-in driver."""

import subprocess
from pathlib import Path

import pytest

from gpudoctor.checks.gpu_lock import lock_gpu
from support import GPUDOCTOR
from support.driver import MixedCards

SHOW = ["--", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES"]
pytestmark = pytest.mark.slow


@pytest.fixture
def cards(host, tmp_path_factory):
    cards = MixedCards(tmp_path_factory.mktemp("cards"))
    host.configure(LD_LIBRARY_PATH=cards.directory)
    return cards


@pytest.fixture
def chosen(over_ssh):
    def run(*options, gpus=1):
        status, result = over_ssh("run", *options, *SHOW, gpus=gpus)
        return Path(result["folder"], "output.log").read_text().strip() if status == 0 else result

    return run


def test_a_job_gets_a_card_that_is_free_and_fits(cards, chosen):
    assert chosen() == cards.h100
    assert chosen("--gpu-name", "l4") == cards.l4
    assert chosen("--min-memory", "200G")["reason"] == "no-host"
    cards.change(0, processes=[1])
    assert chosen() == chosen("--share-gpus") == cards.l4
    with lock_gpu(cards.l4):
        assert chosen(gpus=2) == f"{cards.mig_a},{cards.mig_b}"
    assert chosen("--env", "CUDA_VISIBLE_DEVICES=0") == "0"


def test_a_job_that_waits_for_a_held_card_says_so(cards, chosen, host):
    cards.change(0, processes=[4242])
    given_up = chosen("--gpu-name", "h100", "--timeout", "0.1")
    assert (given_up["reason"], "share_gpus" in given_up["next_step"]) == ("gpu-busy", True)
    assert chosen("--gpu-name", "h100", "--share-gpus") == cards.h100

    command = [*GPUDOCTOR, "run", *host.flags, "--gpu-name", "h100", "--timeout", "60", *SHOW]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
        said = job.stderr.readline()
        cards.change(0, processes=[])
        assert job.communicate(timeout=60)[0].startswith(cards.h100)
    assert "held by 1 other process (pid 4242)" in said and "share_gpus" in said


def test_a_host_without_a_gpu_is_not_ready(over_ssh, host):
    host.configure(CUDA_VISIBLE_DEVICES="-1")
    status, result = over_ssh("run", *SHOW, gpus=1)
    assert (status, result["reason"], "The machine is box" in result["notes"][0]) == (
        1,
        "not-ready",
        True,
    )
