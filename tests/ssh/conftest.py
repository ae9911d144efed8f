import pytest

from support import gpudoctor_json
from support.sshd import running_sshd


@pytest.fixture
def fresh_host(tmp_path_factory):
    """One that gpudoctor has never reached."""
    with running_sshd(tmp_path_factory.mktemp("host")) as host:
        yield host


@pytest.fixture(scope="session")
def known_host(tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("host")) as host:
        yield host


@pytest.fixture
def host(known_host):
    """Its cache is shared, which spares each test the first contact."""
    known_host.configure()
    (known_host.home / ".bashrc").unlink(missing_ok=True)
    return known_host


@pytest.fixture
def over_ssh(host, tmp_path):
    def run(kind, *words, gpus=0, cwd=tmp_path, **options):
        return gpudoctor_json(kind, *host.flags, "--gpus", gpus, *words, cwd=cwd, **options)

    return run
