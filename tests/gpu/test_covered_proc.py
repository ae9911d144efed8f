"""The driver and the tools work in the sandbox of an agent that is not root, or whose /proc is covered."""

import pytest

from support import GPUDOCTOR
from support.agents import AS_USER, COVERED, running_fleet

pytestmark = pytest.mark.gpu
AGENTS = {
    "user": (AS_USER, "bubblewrap"),
    "covered": (COVERED, "bubblewrap"),
    "covered, user": ([*COVERED, *AS_USER], "bubblewrap-shared-pids"),
}


@pytest.fixture(scope="module", params=AGENTS)
def fleet(request, tmp_path_factory):
    prefix, sandbox = AGENTS[request.param]
    with running_fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        fleet.start_agent(sandboxed=True, launcher=[*prefix, *GPUDOCTOR])
        assert fleet.client.host("gpu1").offer.sandbox == sandbox
        yield fleet


@pytest.mark.parametrize("job", ["run --core-dumps", "sanitize", "debug"])
def test_a_fault_is_located(fleet, programs, tmp_path, job):
    words = ["--remote", "--job-dir", tmp_path / "job", "--", "./faults_g", "wild"]
    findings = fleet.json(job, *words, cwd=programs)[1]["findings"]
    logs = {path.name: path.read_text() for path in (tmp_path / "job").glob("*.log")}
    assert [finding["line"] for finding in findings[:1]] == [29], logs
