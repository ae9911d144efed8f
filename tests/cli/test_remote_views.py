"""What the commands that read a coordinator show."""

from gpudoctor.cli.main import parse
from gpudoctor.cli.render.remote import emit_job
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.protocol import Job
from support import gpudoctor
from support.coordinator import running_coordinator


def test_a_group_of_checks_that_no_host_fails_is_no_mistake(tmp_path):
    with running_coordinator(tmp_path / "data") as coordinator:
        connection = ("--url", coordinator.url, "--token", coordinator.token("view"))
        done = gpudoctor("hosts", "--failing", "gpu", *connection)
    assert (done.returncode, done.stdout) == (0, "No host fails gpu.\n")


def test_the_next_step_of_a_remote_job_is_remote_too(capsys):
    advice = "Find the cause: gpudoctor triage -- ./app"
    result = Result(kind="run", verdict="findings", reason="fault-found", message="Bad.", next_step=advice)
    job = Job("3f9c", "finished", JobSpec("run", ["./app"]), result=result)
    assert emit_job(None, job, parse("jobs", ["wait", job.id])) == 86
    assert "gpudoctor triage --remote -- ./app" in capsys.readouterr().out
