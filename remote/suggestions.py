"""Words a remote job's advice for the user, who is not on the machine that ran it."""

import re

from gpudoctor.jobs.result import Result
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.suggestions import Flags, Origin, render_suggestions
from gpudoctor.remote.protocol import Job, Placement

_VERSION_1_COMMAND = r"\bgpudoctor (?:sanitize|debug|profile|run|triage)\b(?! --remote)"


def render_for_job(job: Job, connection: Flags = ()) -> None:
    """`connection` holds the options with which this user reaches the coordinator."""
    if not (result := job.result):
        return
    render_suggestions(
        result, remote_origin(job.spec, job.placement)._replace(host=job.host, connection=connection)
    )
    _send_version_1_commands_back(result)
    name = job.spec.command[0] if job.spec.command else ""
    if (
        result.reason == "program-missing"
        and not result.steps
        and re.fullmatch(r"[\w.+-]+(?<!\.cu)(?<!\.py)", name)
    ):
        result.next_step = (
            f"A bare name is looked up on the GPU host, {job.host}. Install it there, "
            f"or give a path such as ./{name} to upload your own."
        )


def remote_origin(spec: JobSpec, placement: Placement) -> Origin:
    chosen = {
        "--host": placement.host,
        "--gpu-name": placement.gpu_name,
        "--min-compute-capability": placement.min_compute_capability,
        "--min-memory": placement.min_memory_bytes,
        "--environment": placement.environment,
    }
    flags: Flags = [
        ("--remote", None),
        *((flag, str(value)) for flag, value in chosen.items() if value),
        *(("--label", f"{name}={value}") for name, value in placement.labels.items()),
        *(("--include", pattern) for pattern in spec.include),
        *(("--secret", name) for name in spec.secret_names),
    ]
    return Origin(spec, flags)


def _send_version_1_commands_back(result: Result) -> None:
    """The first release's agents gave their suggestions only as text, worded for their own machine."""
    if result.next_step and not result.suggestion:
        result.next_step = re.sub(_VERSION_1_COMMAND, r"\g<0> --remote", result.next_step)
    for finding in result.findings:
        if finding.hint and not finding.suggestion:
            finding.hint = re.sub(_VERSION_1_COMMAND, r"\g<0> --remote", finding.hint)
