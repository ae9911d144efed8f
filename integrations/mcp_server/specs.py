"""A job's options as a tool takes them: by the names of the command line's flags."""

from collections.abc import Mapping
from typing import Any

from gpudoctor.errors import UsageError
from gpudoctor.jobs.kind import JobKind
from gpudoctor.jobs.options import Option
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.text import suggest

_OWN_ARGUMENTS = ("timeout", "gpus", "env")


def option_help(kind: JobKind) -> str:
    return "; ".join(
        f"{name} ({option.metavar or '|'.join(option.choices) or 'true'}): {option.help}"
        for name, option in _options(kind).items()
        if name not in _OWN_ARGUMENTS
    )


def spec_of(kind: JobKind, command: list[str], given: Mapping[str, Any]) -> JobSpec:
    spec, options = JobSpec(kind.name, command), _options(kind)
    for word, value in given.items():
        name = word.lstrip("-").replace("_", "-")
        if name not in options:
            raise UsageError(f"A {kind.name} job has no option '{word[:80]}'.", suggest(name, options))
        try:
            if value is not None:
                options[name].set_in(spec, _parsed(options[name], value))
        except ValueError:
            raise UsageError(f"{name} cannot be {value!r:.80}.", "See the tool's description.") from None
    return spec


def _options(kind: JobKind) -> dict[str, Option]:
    return {each.flag[2:]: each for each in kind.all_options() if each.help and not each.is_shorthand}


def _parsed(option: Option, value: Any) -> Any:
    if option.is_switch != isinstance(value, bool) or (isinstance(value, list) and not option.repeats):
        raise ValueError(value)
    if option.is_switch:
        return value
    values = value if isinstance(value, list) else [value]
    parsed = [
        option.parse(each if isinstance(each, str) else str(each).removesuffix(".0")) for each in values
    ]
    return parsed if option.repeats else parsed[0]
