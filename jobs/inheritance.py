"""Which of a job's options carry over to the job that it suggests."""

import dataclasses

from gpudoctor.diagnosis.evidence import Suggestion
from gpudoctor.errors import UsageError
from gpudoctor.jobs import upload_variables
from gpudoctor.jobs.kind import JobKind
from gpudoctor.jobs.kinds import get_kind
from gpudoctor.jobs.options import TOOL_ARG
from gpudoctor.jobs.secrets import may_be_secret
from gpudoctor.jobs.spec import JobSpec


def inherited_options(
    spec: JobSpec, suggestion: Suggestion
) -> tuple[list[tuple[str, str | None]], list[str]]:
    """Every option that the suggested kind takes too. Secret environment variables come apart, by name."""
    kind = get_kind(suggestion.kind)
    secrets = [name for name, value in spec.env.items() if may_be_secret(name, value)]
    left_out = {
        *kind.not_inherited,
        *suggestion.options,
        *([] if _takes_tool_args(kind, spec) else [TOOL_ARG.flag]),
    }
    given = {name: value for name, value in spec.env.items() if not name.startswith(upload_variables.PREFIX)}
    public = dataclasses.replace(spec, env={name: given[name] for name in given if name not in secrets})
    flags = [
        (option.flag, None if option.is_switch else value)
        for option in kind.all_options()
        if option.flag not in left_out
        for value in option.given_in(public)
    ]
    return flags, list(filter(str.isidentifier, secrets))


def _takes_tool_args(kind: JobKind, spec: JobSpec) -> bool:
    try:
        kind.validate(spec)
        return get_kind(spec.kind).tool == kind.tool
    except UsageError:
        return False
