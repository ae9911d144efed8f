"""Turns a result's suggestions into commands that can be pasted where the user is."""

import dataclasses
import os
import shlex
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from gpudoctor.diagnosis.evidence import DOCTOR, Suggestion
from gpudoctor.jobs.kinds import KINDS
from gpudoctor.jobs.result import Result

if TYPE_CHECKING:
    from gpudoctor.jobs.spec import JobSpec

Flags = Sequence[tuple[str, str | None]]
"""Each flag with its value, or None for a switch."""


class Origin(NamedTuple):
    """How the job was started."""

    spec: "JobSpec | None" = None
    """None for a saved transcript."""
    placement: Flags = ()
    """The options that sent the job elsewhere."""
    host: str | None = None
    connection: Flags = ()
    """The options that reach the coordinator, or the SSH host."""


def render_suggestions(result: Result, origin: Origin) -> None:
    """Write each suggestion into the advice that it belongs to. Doing so again replaces the command."""
    if suggestion := _rendered(result.suggestion, origin):
        result.suggestion, result.next_step = suggestion, f"{suggestion.text}: {suggestion.command}"
    if result.timeline:
        result.timeline.profile = _rendered(result.timeline.profile, origin)
    for finding in result.findings:
        if suggestion := _rendered(finding.suggestion, origin):
            finding.suggestion, finding.hint = suggestion, f"{suggestion.text}: {suggestion.command}"


def as_advice(fix: str, suggestion: Suggestion | None, origin: Origin) -> str:
    rendered = _rendered(suggestion, origin)
    return f"{fix} {rendered.text}: {rendered.command}".strip() if rendered else fix


def _rendered(suggestion: Suggestion | None, origin: Origin) -> Suggestion | None:
    """None for a later release's kind, whose command stands as its host wrote it."""
    if suggestion is None or suggestion.kind not in (*KINDS, DOCTOR):
        return None
    words = _doctor(suggestion, origin) if suggestion.kind == DOCTOR else _job(suggestion, origin)
    return dataclasses.replace(suggestion, command=" ".join(["gpudoctor", *words]))


def _doctor(suggestion: Suggestion, origin: Origin) -> Iterator[str]:
    if ("--remote", None) in origin.placement:
        yield "hosts"
        yield from ("show", _quote(origin.host)) if origin.host else ()
        yield from _words(origin.connection)
    else:
        yield DOCTOR
        yield from _words(origin.connection)
        yield from _words((flag, value or None) for flag, value in suggestion.options.items())


def _job(suggestion: Suggestion, origin: Origin) -> Iterator[str]:
    spec = origin.spec
    yield suggestion.kind
    yield from _words([*origin.placement, *origin.connection])
    if spec:
        from gpudoctor.jobs.inheritance import inherited_options

        flags, secrets = inherited_options(spec, suggestion)
        yield from _words(flags)
        # Results go into CI logs and reports, so the shell is left to fill in a secret.
        yield from (f'--env {name}="${{{name}:?}}"' for name in secrets)
    yield from _words((flag, value or None) for flag, value in suggestion.options.items())
    yield "--"
    yield from map(_quote, spec.command if spec and spec.command else ["PROGRAM"])


def _words(flags: Iterable[tuple[str, str | None]]) -> Iterator[str]:
    for flag, value in flags:
        if value is None:
            yield _quote(flag)
        elif value.startswith("-"):
            yield _quote(f"{flag}={value}")
        else:
            yield from (_quote(flag), _quote(value))


def _quote(word: str) -> str:
    """Terminals and pages do not show control characters, so those are spelled as bash and zsh read them."""
    if word.isprintable():
        return shlex.quote(word)
    spelled = (
        character
        if character.isprintable() and character not in "\\'"
        else "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
        for character in word
    )
    return f"$'{''.join(spelled)}'"
