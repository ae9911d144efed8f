"""Reading transcripts in tests."""

import json

from gpudoctor.jobs.transcripts import Reader
from support import CORPUS

EXPECTED = json.loads((CORPUS / "expected.json").read_text())
TEXTS = [name for name in EXPECTED if not name.endswith(".ncu-rep")]
SANITIZED = "========= COMPUTE-SANITIZER\n{}========= ERROR SUMMARY: 0 errors\n"
"""A clean report around a program's output."""


def recording(name):
    return (CORPUS / name).read_text(encoding="utf-8")


def read(transcript, kind=None, program=b"", **options):
    reader = Reader(kind, **options)
    reader.feed_program(program)
    reader.feed(transcript.encode() if isinstance(transcript, str) else transcript)
    return reader.finish()


def report(*lines, errors=1):
    """A whole sanitizer report around `lines`."""
    lines = ["COMPUTE-SANITIZER", *lines, f"ERROR SUMMARY: {errors} errors"]
    return "".join(f"========= {line}\n" for line in lines)
