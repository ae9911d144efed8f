"""The job kinds. Each is a package that holds its descriptor as `KIND`, and is registered here by name."""

import importlib
from typing import TYPE_CHECKING

from gpudoctor.errors import UsageError
from gpudoctor.text import suggest

if TYPE_CHECKING:
    from gpudoctor.jobs.kind import JobKind

KINDS = ("triage", "sanitize", "debug", "profile", "trace", "run")


def get_kind(name: str) -> "JobKind":
    if name not in KINDS:
        raise UsageError(f"There is no job kind '{name[:80]}'.", suggest(name[:80], KINDS))
    kind: JobKind = importlib.import_module(f"{__name__}.{name}").KIND
    return kind
