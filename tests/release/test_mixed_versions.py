"""Clients, agents and coordinators of the release and of this code work together."""

import contextlib
import json

import pytest

from support import CORPUS, ROOT
from support.agents import Fleet
from support.coordinator import running_coordinator
from support.release import Installation

pytestmark = pytest.mark.slow

PROGRAM = """
import json
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote import Client
from gpudoctor.remote.protocol import Placement

with Client() as client:
    job = client.submit(JobSpec("run", ["echo", "hello"], gpus=0), placement=Placement(host="gpu1"))
    output = b"".join(client.follow(job.id)).decode()
    print(json.dumps([output, client.wait(job.id).result.verdict, client.hosts().hosts[0].name]))
"""


@pytest.fixture(
    scope="module",
    params=["client", "agent", "coordinator", "client agent", "agent coordinator"],
    ids=lambda parts: f"released {parts}",
)
def mixed(request, release, tmp_path_factory):
    """A fleet and a client, of which the named parts are the release's."""
    client, agent, server = (
        release if part in request.param else Installation(ROOT)
        for part in ("client", "agent", "coordinator")
    )
    directory = tmp_path_factory.mktemp("fleet")
    with (
        running_coordinator(directory / "coordinator", launcher=server.launcher) as coordinator,
        contextlib.closing(Fleet(directory, coordinator)) as fleet,
    ):
        fleet.start_agent(launcher=agent.launcher)
        yield fleet, client


def test_a_job_takes_its_files_and_secrets_and_brings_back_its_artifacts(mixed, tmp_path):
    fleet, client = mixed
    (tmp_path / "in.txt").write_text("uploaded\n")
    options = ["--include", "in.txt", "--artifact", "out.txt", "--secret", "API_KEY", "--job-dir", "job"]
    script = 'cp in.txt out.txt; echo "$API_KEY"'
    env = fleet.env | {"API_KEY": "not-a-real-key"}
    status, result = client.json("run --remote --gpus 0", *options, "sh", "-c", script, env=env, cwd=tmp_path)
    assert (status, result["verdict"], result["host"]) == (0, "clean", "gpu1")
    assert (tmp_path / "job/artifacts/out.txt").read_text() == "uploaded\n"
    assert (tmp_path / "job/output.log").read_text() == "[masked]\n"


def test_a_finding_arrives_with_a_command_for_the_gpu_host(mixed):
    fleet, client = mixed
    status, result = client.json(
        "run --remote --gpus 0", "cat", "run-assert.txt", env=fleet.env, cwd=CORPUS / "host"
    )
    assert (status, result["findings"][0]["line"]) == (86, 53)
    assert (
        result["next_step"].count("gpudoctor triage --remote") == result["next_step"].count("--remote") == 1
    )
    assert result["id"] in [job["id"] for job in client.json("jobs list", env=fleet.env)[1]["jobs"]]
    assert client.json("jobs rerun", result["id"], env=fleet.env)[0] == 86


def test_a_suggestion_keeps_the_jobs_options(mixed, tmp_path):
    fleet, client = mixed[0], Installation(ROOT)
    (tmp_path / "in.txt").touch()
    env = fleet.env | {"API_KEY": "not-a-real-key"}
    _, result = client.json(
        "run --remote --gpus 0 --env A=1 --include in.txt --secret API_KEY", "false", env=env, cwd=tmp_path
    )
    options = "--remote --include in.txt --secret API_KEY --gpus 0 --env A=1"
    assert result["next_step"] == f"Find the cause: gpudoctor triage {options} -- false"


def test_a_program_written_for_the_release_runs(mixed):
    fleet, client = mixed
    assert json.loads(client.run_python(PROGRAM, env=fleet.env)) == ["hello\n", "clean", "gpu1"]
