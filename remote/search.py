"""Searching jobs by user and command, in the same way on a coordinator and on this machine."""

import re

from gpudoctor.remote.protocol import Job
from gpudoctor.text import printable

_SEARCHED_CHARS = 500
"""It must fit an entry of PostgreSQL's index."""


def searchable(text: str) -> str:
    """Without quotes, so that a command matches as a list shows it, too."""
    return re.sub("['\"]", "", printable(text[:_SEARCHED_CHARS])).lower()


def is_match(job: Job, user: str | None, command: str | None) -> bool:
    return user in (None, job.submitter) and searchable(command or "") in searchable(
        " ".join(job.spec.command)
    )
