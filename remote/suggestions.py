"""Words a remote job's advice for the user, who is not on the machine that ran it."""

import re

from gpudoctor.diagnosis.evidence import DOCTOR, Suggestion
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.suggestions import Flags, Origin, render_suggestions
from gpudoctor.remote.protocol import Job, Placement

_VERSION_1_ADVICE = (
    r"(?s)(.{0,2000}?): gpudoctor (sanitize|debug|profile|run|triage|check)((?: --[\w-]+ \S+)*)(?: -- .*)?"
)


def render_for_job(job: Job, connection: Flags = ()) -> None:
    """`connection` holds the options with which this user reaches the coordinator."""
    if not (result := job.result):
        return
    result.suggestion = result.suggestion or _from_version_1(result.next_step)
    for finding in result.findings:
        finding.suggestion = finding.suggestion or _from_version_1(finding.hint)
    render_suggestions(
        result, remote_origin(job.spec, job.placement)._replace(host=job.host, connection=connection)
    )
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
    return Origin(spec, [("--remote", None), *placement_flags(spec, placement)])


def placement_flags(spec: JobSpec, placement: Placement) -> Flags:
    """The options that choose a job's host and GPUs, and what travels with it."""
    chosen = {
        "--host": placement.host,
        "--gpu-name": placement.gpu_name,
        "--min-compute-capability": placement.min_compute_capability,
        "--min-memory": placement.min_memory_bytes,
        "--environment": placement.environment,
    }
    return [
        *((flag, str(value)) for flag, value in chosen.items() if value),
        *(("--label", f"{name}={value}") for name, value in placement.labels.items()),
        *(("--include", pattern) for pattern in spec.include),
        *(("--secret", name) for name in spec.secret_names),
    ]


def _from_version_1(advice: str | None) -> Suggestion | None:
    """The first release's agents gave a suggestion only as text, worded for their own machine."""
    found = re.fullmatch(_VERSION_1_ADVICE, advice or "")
    # Without a program, a job's command was a pattern to fill in.
    if not found or (found[2] != DOCTOR and found.end(3) == found.end()):
        return None
    words = [word.strip("'") for word in found[3].split()]
    return Suggestion(found[1], found[2], dict(zip(words[::2], words[1::2], strict=True)))
