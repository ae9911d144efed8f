import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest
import trustme

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote import Client
from support import GPUDOCTOR, gpudoctor, wait_until
from support.coordinator import running_coordinator


def assert_one_message(done, status, phrase):
    assert (done.returncode, done.stdout) == (status, ""), done.stderr
    assert phrase in done.stderr
    assert done.stderr.startswith("gpudoctor: ") and len(done.stderr.splitlines()) == 2, done.stderr


def healthcheck(**env):
    argv = [sys.executable, "-m", "gpudoctor.coordinator.healthcheck"]
    return subprocess.run(argv, env=os.environ | env, capture_output=True, text=True, timeout=60)


def test_plain_http_beyond_loopback_is_refused_before_binding(monkeypatch):
    from gpudoctor.coordinator.server import Listener
    from gpudoctor.coordinator.settings import CoordinatorSettings

    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it would have listened"))
    for listen in ("0.0.0.0:8470", "[::]:8470", "192.0.2.1:8470", "0:8470"):
        with pytest.raises(GpuDoctorError) as caught:
            Listener(CoordinatorSettings(listen=listen))
        assert caught.value.reason == "plain-http"
        assert "--allow-plain-http" in caught.value.remedy


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "status", "phrase"),
    [
        ("--listen 8470", 2, "is not an address"),
        ("--listen 127.0.0.1:99999", 2, "is not an address"),
        ("--listen 127.0.0.1:{taken}", 1, "Address already in use"),
        ("--data-dir {file}/data", 1, "{file}"),
        ("--data-dir {file}", 1, "{file}"),
        ("--tls-cert {file}", 2, "Cannot use the certificate"),
        ("--tls-key {file}", 2, "without a certificate"),
        ("--log-level loud", 2, "--log-level has a bad value"),
    ],
)
def test_bad_input_gets_one_clear_message_and_leaves_no_directory(tmp_path, words, status, phrase):
    (tmp_path / "file").write_text("text")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        names = {"taken": taken.getsockname()[1], "file": tmp_path / "file"}
        usual = ("--data-dir", tmp_path / "data", "--listen", "127.0.0.1:0")
        done = gpudoctor("serve", *usual, *words.format(**names).split())
    assert_one_message(done, status, phrase.format(**names))
    assert not (tmp_path / "data").exists()


def test_without_the_server_extra_the_install_command_is_given(tmp_path):
    program = "import sys; sys.modules['fastapi'] = None; from gpudoctor.cli.main import main; exit(main())"
    argv = [sys.executable, "-c", program, "serve", "--data-dir", tmp_path, "--listen", "127.0.0.1:0"]
    assert_one_message(subprocess.run(argv, capture_output=True, text=True, timeout=60), 1, "[server]")


@pytest.mark.slow
def test_the_health_check_passes_only_while_a_coordinator_answers(coordinator):
    assert healthcheck(GPUDOCTOR_LISTEN=f"127.0.0.1:{coordinator.port}").returncode == 0
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for listen in (f"127.0.0.1:{deaf.getsockname()[1]}", "nonsense"):
            done = healthcheck(GPUDOCTOR_LISTEN=listen)
            assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_tls_works_with_its_own_authority_and_no_other(tmp_path):
    authority, pem = trustme.CA(), tmp_path / "server.pem"
    certificate = authority.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(pem)
    certificate.private_key_pem.write_to_path(tmp_path / "server.key")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "other.pem")
    (tmp_path / "app").write_bytes(os.urandom(8 << 20))
    (tmp_path / "app").chmod(0o755)
    settings = {"tls_cert": pem, "tls_key": tmp_path / "server.key", "max_bundle_bytes": 1000}

    with running_coordinator(tmp_path / "data", **settings) as coordinator:
        url, token, ca = coordinator.url, coordinator.token("submit"), tmp_path / "ca.pem"
        assert url.startswith("https://")
        with Client(url, token, ca_file=ca) as client:
            assert client.submit(JobSpec("run", ["true"])).state == "queued"
            with pytest.raises(GpuDoctorError, match="passes the limit"):
                client.submit(JobSpec("run", ["./app"]), cwd=tmp_path)
        wrong_name = url.replace("127.0.0.1", "localhost")
        for address, ca_file in ((url, None), (url, tmp_path / "other.pem"), (wrong_name, ca)):
            with Client(address, token, ca_file=ca_file) as client, pytest.raises(GpuDoctorError) as caught:
                client.jobs()
            assert caught.value.reason == "untrusted-certificate"
        beside = {"GPUDOCTOR_LISTEN": f"127.0.0.1:{coordinator.port}", "GPUDOCTOR_TLS_CERT": str(pem)}
        assert healthcheck(**beside).returncode == 0


class Both:
    """`serve --with-agent`, used as its own words say."""

    def __init__(self, directory, env):
        self.log = directory / "stderr"
        argv = [*GPUDOCTOR, "serve", "--with-agent", "--data-dir", "data", "--listen", "127.0.0.1:0"]
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                argv, cwd=directory, env=os.environ | env, stdout=subprocess.PIPE, stderr=log, text=True
            )

    def connect(self):
        said = "".join(self.process.stdout.readline() for _ in range(4))
        found = dict(re.findall(r"export (\w+)=(\S+)", said))
        assert found, self.log.read_text()
        return Client(found["GPUDOCTOR_URL"], found["GPUDOCTOR_TOKEN"])

    def end(self, number):
        """The exit code, once every process that it started has gone."""
        family = self.process.children(recursive=True)
        self.process.send_signal(number)
        status = self.process.wait(90)
        wait_until(lambda: not any(map(is_alive, family)), what="its processes to end")
        return status


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def serve_with_agent(tmp_path):
    started = []

    def start(**env):
        started.append(Both(tmp_path, env))
        return started[-1]

    yield start
    for both in started:
        if both.process.poll() is None:
            both.end(signal.SIGKILL)
        both.process.stdout.close()


@pytest.mark.slow
def test_with_agent_needs_no_set_up_and_leaves_no_process_however_it_ends(serve_with_agent):
    for count, number in enumerate((signal.SIGINT, signal.SIGKILL, signal.SIGHUP), 1):
        both = serve_with_agent()
        with both.connect() as client:
            assert len(client.hosts().hosts) == 1
            job = client.wait(client.submit(JobSpec("run", ["echo", "hello"], gpus=0)).id, 60)
            assert (job.result.verdict, b"".join(client.follow(job.id))) == ("clean", b"hello\n")
            assert len(client.jobs(verdict="clean").jobs) == count
            assert next(
                client.follow(client.submit(JobSpec("run", ["sh", "-c", "echo; sleep 99"], gpus=0)).id)
            )
        assert both.end(number) == (-number if number == signal.SIGKILL else 0)
        assert not re.search("Traceback|agent has ended", both.log.read_text())


@pytest.mark.slow
def test_with_agent_says_when_jobs_are_unsandboxed_and_when_its_agent_dies(serve_with_agent, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "bwrap").symlink_to(shutil.which("false"))
    both = serve_with_agent(PATH=f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with both.connect() as client:
        assert "WITHOUT A SANDBOX" in both.log.read_text()
        (agent,) = both.process.children()
        agent.kill()
        wait_until(lambda: "The agent has ended by signal 9" in both.log.read_text())
        assert client.hosts().hosts[0].offer.sandbox == "none"
    assert both.end(signal.SIGTERM) == 0


@pytest.mark.slow
def test_with_agent_fails_if_its_agent_cannot_start(serve_with_agent):
    both = serve_with_agent(GPUDOCTOR_MAX_JOBS="many")
    assert (both.process.wait(60), both.process.stdout.read()) == (1, "")
    assert re.search(r"GPUDOCTOR_MAX_JOBS.*The agent could not start", both.log.read_text(), re.DOTALL)
