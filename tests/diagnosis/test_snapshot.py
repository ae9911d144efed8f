"""Every recording's whole result, so that no change to a diagnosis goes unseen.

After an intended change, run this with UPDATE_SNAPSHOT=1, and read the diff of snapshot.json.
"""

import json
import os

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.transcripts import read_file
from gpudoctor.records import to_data
from support import CORPUS

SNAPSHOT = CORPUS / "snapshot.json"
RECORDINGS = sorted(path for path in CORPUS.glob("*/*") if path.suffix in (".txt", ".log", ".xml"))


def compact(value):
    """Without empty fields, and with the tools' long lists on one line each."""
    if isinstance(value, list):
        return [compact(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "rule" in value:
        return f"{value['rule']} {value['estimated_gain_percent']} {value['local']} {value['text'][:60]}"
    one_line = ("access", "backtrace", "block", "echoes", "grid", "thread", "threads")
    return {
        name: json.dumps(item, ensure_ascii=False) if name in one_line else compact(item)
        for name, item in value.items()
        if item not in (None, [], {}) and item is not False
    }


def result_of(path):
    try:
        return compact(to_data(read_file(path)))
    except GpuDoctorError as error:
        return {"refused": error.reason, "message": error.message}


def test_every_recording_reads_as_in_the_snapshot():
    results = {path.relative_to(CORPUS).as_posix(): result_of(path) for path in RECORDINGS}
    if os.environ.get("UPDATE_SNAPSHOT"):
        SNAPSHOT.write_text(json.dumps(results, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    assert results == json.loads(SNAPSHOT.read_bytes())
