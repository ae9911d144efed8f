"""Reads a saved transcript: plain, compressed, or a binary ncu report."""

import gzip
import io
import shutil
import tempfile
import zlib
from pathlib import Path

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.decoding import BLOCK_BYTES
from gpudoctor.diagnosis.observation import Observation
from gpudoctor.diagnosis.reader import TranscriptReader

_GZIP = b"\x1f\x8b"
_NCU_REPORT = b"NVR\0"


def read_stream(stream: io.BufferedReader, reader: TranscriptReader, ncu: str | None = None) -> Observation:
    source = gzip.GzipFile(fileobj=stream) if stream.peek(2).startswith(_GZIP) else stream
    try:
        if source.peek(4).startswith(_NCU_REPORT):
            with tempfile.TemporaryDirectory() as directory:
                # ncu reads only a named file, and goes by its ending.
                report = Path(directory, "report.ncu-rep")
                with report.open("wb") as copy:
                    shutil.copyfileobj(source, copy)
                reader.feed_report(report, ncu=ncu)
        else:
            while chunk := source.read1(BLOCK_BYTES):
                reader.feed(chunk)
    except (EOFError, gzip.BadGzipFile, zlib.error):
        return reader.finish()._replace(unread=catalog.get("report.damaged-archive"))
    return reader.finish()
