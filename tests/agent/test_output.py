"""What happens to a job's output and files before they reach the spool."""

import hashlib
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpudoctor.agent.local.artifacts import collect_artifacts, read_result
from gpudoctor.agent.spool import Record, Spool
from gpudoctor.diagnosis.evidence import Stop
from gpudoctor.jobs.log_limit import Cap
from gpudoctor.jobs.result import Result
from gpudoctor.records import to_json
from gpudoctor.remote.masking import Masker, mask_result
from support.agents import write_files


def through(stage, chunks):
    return b"".join(map(stage.feed, chunks)) + stage.finish()


@given(st.lists(st.text("abc", min_size=1, max_size=6), max_size=3), st.lists(st.text("abc", max_size=9)))
def test_masking_is_the_same_wherever_the_stream_is_cut(secrets, pieces):
    chunks = [piece.encode() for piece in pieces]
    masked = through(Masker(secrets, keep_length=True), chunks)
    assert masked == through(Masker(secrets, keep_length=True), [b"".join(chunks)])
    assert len(masked) == sum(map(len, chunks))
    assert not any(secret.encode() in masked for secret in secrets)


def test_only_what_could_start_a_secret_is_held_back():
    masker = Masker(["hunter22"])
    assert masker.feed(b"a line\nthen hun") == b"a line\nthen "
    assert masker.feed(b"ter22 and hunger") == b"[masked] and hunger"


def test_each_line_of_a_secret_is_masked_alone():
    assert (
        through(Masker(["first-line\nsecond-line"]), [b"first-line\r\nsecond-line"])
        == b"[masked]\r\n[masked]"
    )


def test_a_result_is_masked_throughout_and_keeps_its_verdict():
    stops = [Stop(values={"key": '0x1 "findings"'})]
    masked = mask_result(
        Result(kind="debug", verdict="findings", reason="r", message="", stops=stops), ["findings"]
    )
    assert (masked.verdict, masked.stops[0].values) == ("findings", {"key": '0x1 "[masked]"'})


@pytest.mark.parametrize("size", [0, 1500, 2000])
def test_output_within_the_cap_is_untouched(size):
    output = os.urandom(size)
    assert through(Cap(2000), [output[:700], output[700:]]) == output


@pytest.mark.parametrize("size", [2001, 100_000])
def test_output_past_the_cap_keeps_head_and_tail_and_counts_the_rest(size):
    output = os.urandom(size)
    kept = through(Cap(2000), [output[start : start + 333] for start in range(0, size, 333)])
    marker = f"\n[gpudoctor: {size - 1900:,} bytes of output left out here]\n".encode()
    assert kept == output[:1500] + marker + output[-400:]
    assert len(kept) <= 2000


def test_collecting_takes_only_plain_files_within_the_limit(tmp_path):
    directory = tmp_path / "job"
    files = {"tool.log": "key=hunter22", "spec.json": "hunter22", "build/app": "", "artifacts/a/kept": "yes"}
    write_files(directory, files | {"artifacts/\x1b[2J": ""})
    write_files(tmp_path, {"private/credential": "private"})
    (directory / "artifacts/link").symlink_to(tmp_path / "private/credential")
    (directory / "artifacts/directory").symlink_to(tmp_path / "private")
    os.mkfifo(directory / "pipe")
    with (directory / "artifacts/sparse").open("wb") as file:
        file.truncate(1 << 32)
    spool = Spool.create(tmp_path, Record("a", "t", "j", "run"))

    artifacts, notes = collect_artifacts(directory, spool, ["hunter22"], limit_bytes=1000)

    assert [artifact.name for artifact in artifacts] == ["tool.log", "artifacts/a/kept"]
    assert spool.artifact_path(0).read_bytes() == b"key=********"
    assert artifacts[0].sha256 == hashlib.sha256(b"key=********").hexdigest()
    assert [note.split()[0] for note in notes] == ["pipe", "artifacts/\ufffd[2J", "artifacts/sparse"]
    spool.remove()


@pytest.mark.parametrize("form", ["missing", "fifo", "link", "garbage"])
def test_a_result_that_is_not_a_plain_valid_file_is_none(tmp_path, form):
    path = tmp_path / "result.json"
    (tmp_path / "other").write_bytes(to_json(Result(kind="run", verdict="clean", reason="", message="")))
    if form == "fifo":
        os.mkfifo(path)
    elif form == "link":
        path.symlink_to("other")
    elif form == "garbage":
        path.write_text('{"verdict": "clean"}')
    assert read_result(tmp_path) is None
