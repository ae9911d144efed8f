"""`--html`: the job page as one file that loads nothing and runs nothing."""

import base64
import contextlib
import gzip
import hashlib
import os
import zlib
from pathlib import Path

from markupsafe import Markup

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.directory import JobDirectory
from gpudoctor.jobs.pages.excerpts import Excerpt, excerpt, tool_logs
from gpudoctor.jobs.pages.rendering import environment, style_sheet
from gpudoctor.jobs.result import Result


def to_html(result: Result, transcript: str | None = None) -> bytes:
    """`transcript` says where the transcript is. A file or a job directory is quoted."""
    spec, logs, output = None, {}, Path(transcript or "")
    if transcript and os.path.isdir(transcript):
        directory = JobDirectory(output)
        output = directory.output
        with contextlib.suppress(OSError, GpuDoctorError):
            spec = directory.read_spec()
        logs = {name: _read_excerpt(directory.path / name) for name in tool_logs(result, directory.files())}
    style = style_sheet()
    page = environment().get_template("single_file.html")
    return page.render(
        result=result,
        spec=spec,
        transcript=transcript,
        excerpt=_read_excerpt(output),
        logs={name: found for name, found in logs.items() if found},
        style=Markup(style),
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    ).encode()


def _read_excerpt(path: Path) -> Excerpt | None:
    """None for what cannot be quoted: a pipe that has been read, a binary report, a damaged archive."""
    if not os.path.isfile(path):
        return None
    with contextlib.suppress(OSError, EOFError, zlib.error), path.open("rb") as stored:
        file = gzip.GzipFile(fileobj=stored) if stored.peek(2).startswith(b"\x1f\x8b") else stored

        def read(offset: int, length: int) -> bytes:
            file.seek(offset)
            return file.read(length)

        if b"\0" not in read(0, 8):
            return excerpt(file.seek(0, os.SEEK_END), read)
    return None
