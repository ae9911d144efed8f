"""Each poll asks for a minute and is given 20 s, so only being woken can pass."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from gpudoctor.remote.protocol import TRANSCRIPT_END_HEADER
from support.coordinator import running_coordinator
from support.fake_host import FakeHost, ok, refusal, submit

MINUTE = {"wait": 60}


@pytest.fixture(scope="module")
def coordinator(tmp_path_factory):
    """Nothing here happens on a timer."""
    directory = tmp_path_factory.mktemp("polls") / "data"
    with running_coordinator(directory, heartbeat_s=60, lease_s=600, sweep_s=600) as running:
        yield running


@pytest.fixture
def hold():
    """Start a call, see that it is held, and give a function for its answer."""
    threads = ThreadPoolExecutor(8)

    def hold(call, *args, **options):
        held = threads.submit(call, *args, **options)
        assert not wait([held], 0.2).done, held.result()
        return lambda: held.result(20)

    yield hold
    threads.shutdown(wait=False)


def test_a_submission_wakes_a_claim(user, host, hold):
    claim = hold(host.claim, 60)
    job = submit(user, placement=host.mine)
    assert claim()["job_id"] == job["id"]


def test_output_and_then_the_end_wake_a_follower(user, host, hold):
    attempt = host.begin(user)
    path = f"/jobs/{attempt['job_id'][:10]}"
    ending = hold(user.get, path, params=MINUTE)
    output = hold(user.get, f"{path}/transcript", params=MINUTE)
    ok(host.write(attempt, b"line\n"))
    assert (output().content, output().headers[TRANSCRIPT_END_HEADER]) == (b"line\n", "false")

    rest = hold(user.get, f"{path}/transcript", params={**MINUTE, "offset": 5})
    ok(host.finish(attempt, b"line\n"))
    assert (rest().content, rest().headers[TRANSCRIPT_END_HEADER]) == (b"", "true")
    assert ok(ending())["state"] == "finished"


def test_cancelling_a_queued_job_wakes_its_watcher(user, host, hold):
    path = f"/jobs/{submit(user, placement=host.mine)['id']}"
    ending = hold(user.get, path, params=MINUTE)
    ok(user.post(f"{path}/cancel"))
    assert ok(ending())["state"] == "cancelled"


def test_cancelling_a_running_job_wakes_its_hosts_heartbeat(user, host, hold):
    attempt = host.begin(user)
    orders = hold(host.heartbeat, attempt, wait_s=60)
    ok(user.post(f"/jobs/{attempt['job_id']}/cancel"))
    assert orders()["cancel"] == [attempt["id"]]


def test_a_check_order_wakes_the_heartbeat(admin, host, hold):
    orders = hold(host.heartbeat, wait_s=60)
    ok(admin.post(f"/hosts/{host.name}/check", json={"deep": True}))
    assert orders()["check"] == {"deep": True, "number": 1, "burn_s": None}


def test_resuming_a_host_wakes_its_claim(user, admin, host, hold):
    ok(admin.post(f"/hosts/{host.name}/drain", json={}))
    job = submit(user, placement=host.mine)
    claim = hold(host.claim, 60)
    ok(admin.post(f"/hosts/{host.name}/resume"))
    assert claim()["job_id"] == job["id"]


def test_a_newer_claim_ends_the_older(user, host, hold):
    older = hold(host.claim, 60)
    newer = hold(host.claim, 60)
    assert older() is None
    job = submit(user, placement=host.mine)
    assert newer()["job_id"] == job["id"]


def test_a_pause_ends_the_hosts_claim(user, host, hold):
    claim = hold(host.claim, 60)
    host.heartbeat(paused="short of disk")
    submit(user, placement=host.mine)
    assert (claim(), host.claim()) == (None, None)


def test_removing_a_host_ends_its_claim(admin, host, hold):
    claim = hold(host.http.post, "/agent/claim", json={"idempotency_key": "k", "wait_s": 60})
    ok(admin.delete(f"/hosts/{host.name}"))
    assert refusal(claim()) == (401, "bad-token")


def test_a_claim_that_hung_up_takes_no_job(coordinator, user, host):
    body = json.dumps({"idempotency_key": "gone", "free_gpus": host.gpus, "wait_s": 60})
    head = f"POST /api/v1/agent/claim HTTP/1.1\r\nAuthorization: Bearer {host.credential}\r\n"
    with socket.create_connection(("127.0.0.1", coordinator.port), timeout=0.3) as wire:
        wire.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        with pytest.raises(TimeoutError):
            wire.recv(1)
    job = submit(user, placement=host.mine)
    assert host.claim(20)["job_id"] == job["id"]


def test_a_poll_that_runs_out_gives_what_there_is(user, host):
    path = f"/jobs/{submit(user, placement=host.mine)['id']}"
    assert ok(user.get(path, params={"wait": 0.05}))["state"] == "queued"
    assert user.get(f"{path}/transcript", params={"wait": 0.05}).headers[TRANSCRIPT_END_HEADER] == "false"


def test_sigterm_answers_every_open_poll_and_stops_the_server(tmp_path, hold):
    with running_coordinator(tmp_path / "data", heartbeat_s=60, lease_s=600) as coordinator:
        user, host = coordinator.http("submit"), FakeHost(coordinator)
        path = f"/jobs/{host.begin(user)['job_id']}"
        claim, beat = hold(host.claim, 60), hold(host.heartbeat, wait_s=60)
        job, output = (hold(user.get, place, params=MINUTE) for place in (path, f"{path}/transcript"))
        coordinator.process.terminate()
        assert (claim(), beat()["cancel"], ok(job())["state"]) == (None, [], "running")
        assert output().headers[TRANSCRIPT_END_HEADER] == "false"
        assert coordinator.process.wait(20) == 0
    assert "Traceback" not in coordinator.log.read_text()
