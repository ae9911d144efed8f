"""Clients that leave, stall or trickle cost the coordinator a bounded amount of memory and time."""

import contextlib
import os
import socket
import time

import psutil
import pytest

from gpudoctor.remote import Client
from gpudoctor.remote.protocol import CHUNK_LIMIT_BYTES
from support.coordinator import running_coordinator
from support.fake_host import FakeHost

pytestmark = pytest.mark.slow
FILE = os.urandom(32 << 20)


@contextlib.contextmanager
def serving_a_job(tmp_path, **settings):
    with running_coordinator(tmp_path / "data", **settings) as coordinator:
        token = coordinator.token("submit")
        job = FakeHost(coordinator).run(
            coordinator.http(token=token), FILE[:CHUNK_LIMIT_BYTES], {"big": FILE}
        )

        def ask(path):
            client = socket.socket()
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(30)
            client.connect(("127.0.0.1", coordinator.port))
            head = (
                f"GET /api/v1/jobs/{job}/{path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n\r\n"
            )
            client.sendall(head.encode())
            with contextlib.suppress(ConnectionResetError):
                client.recv(100)
            return client

        with Client(coordinator.url, token) as client:
            yield psutil.Process(coordinator.process.pid), ask, lambda: client.fetch(job, tmp_path / "into")


@pytest.mark.parametrize("path", ["artifacts/big", "transcript"])
def test_memory_stays_flat_and_others_are_served(tmp_path, path):
    with serving_a_job(tmp_path) as (server, ask, fetch), contextlib.ExitStack() as stalled:
        before = server.memory_info().rss
        for _ in range(180):
            ask(path).close()
        after_abandoned = server.memory_info().rss
        for _ in range(300):
            stalled.enter_context(ask(path))
        growth = [(size - before) >> 20 for size in (after_abandoned, server.memory_info().rss)]
        assert growth[0] < 40 and growth[1] < 80, growth
        assert fetch()[0].read_bytes() == FILE


def test_a_client_that_trickles_is_cut_off(tmp_path):
    with serving_a_job(tmp_path, stall_s=1) as (server, ask, _), ask("artifacts/big") as client:
        port, deadline = client.getsockname()[1], time.monotonic() + 20
        while any(each.raddr and each.raddr.port == port for each in server.net_connections()):
            assert time.monotonic() < deadline
            with contextlib.suppress(ConnectionResetError):
                client.recv(2048)
            time.sleep(0.1)
