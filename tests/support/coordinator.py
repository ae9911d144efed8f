"""A real `gpudoctor serve` process."""

import contextlib
import os
import ssl
import subprocess

import httpx

from gpudoctor.coordinator.settings import CoordinatorSettings
from gpudoctor.coordinator.store import Store
from gpudoctor.coordinator.store.tokens import create_token
from support import GPUDOCTOR, wait_until


class Coordinator:
    """`settings` are those of the `[coordinator]` table. It keeps its port when it is started again."""

    def __init__(self, data_dir, *, env=None, launcher=GPUDOCTOR, **settings):
        self.launcher = launcher
        self.data_dir = data_dir
        self.settings = settings
        self.env = env or {}
        self.log = data_dir.with_name(f"{data_dir.name}.log")
        self.url = self.process = None
        self.port = 0
        self._clients = []

    def start(self):
        variables = {f"GPUDOCTOR_{name.upper()}": str(value) for name, value in self.settings.items()}
        argv = [*self.launcher, "serve", "--data-dir", self.data_dir, "--listen", f"127.0.0.1:{self.port}"]
        self.log.parent.mkdir(parents=True, exist_ok=True)
        with self.log.open("ab") as log:
            start = log.tell()
            self.process = subprocess.Popen(
                argv, env=os.environ | variables | self.env, stdout=log, stderr=log
            )

        def address():
            said = self.log.read_bytes()[start:].decode()
            assert self.process.poll() is None, said
            return said.partition("The coordinator is at ")[2].partition("\n")[0]

        self.url = wait_until(address, 60, "the coordinator")
        self.port = httpx.URL(self.url).port
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        for client in self._clients:
            client.close()
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.kill()

    def store(self):
        places = {
            name: str(self.settings[name]) for name in ("database_url", "blob_url") if name in self.settings
        }
        return Store(CoordinatorSettings(self.data_dir, **places))

    def token(self, role, name=None, lifetime_s=None):
        if self.launcher != GPUDOCTOR:
            # Opening the store with this code would migrate it beyond what that coordinator can read.
            argv = [*self.launcher, "token", "create", "--role", role, "--data-dir", self.data_dir]
            return subprocess.run(argv, capture_output=True, text=True, check=True, timeout=60).stdout.strip()
        with self.store() as store:
            return create_token(store, "test", role, name, lifetime_s)[1]

    def http(self, role=None, *, token=None):
        """A plain client of the API, with a new token of `role` or with the one given."""
        headers = {"Authorization": f"Bearer {token or self.token(role)}"}
        no_authorities = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading them is slow.
        self._clients.append(
            httpx.Client(base_url=f"{self.url}/api/v1", headers=headers, timeout=60, verify=no_authorities)
        )
        return self._clients[-1]


@contextlib.contextmanager
def running_coordinator(data_dir, **settings):
    coordinator = Coordinator(data_dir, **settings)
    try:
        yield coordinator.start()
    finally:
        if coordinator.process:
            coordinator.stop()
