"""What the release stored opens whole."""

import contextlib
import hashlib
import json

import pytest

from gpudoctor.checks import Report
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.records import from_json, to_data
from support import gpudoctor, gpudoctor_json
from support.agents import Fleet
from support.coordinator import running_coordinator
from support.release import RELEASE, missing_from

SHA256 = {
    "source.tar.xz": "edd3c311ded3b463d94004705b0e4dc47ac5b31bd2e65acfc90088e0f249bbab",
    "data.tar.xz": "b3fc15efc92f3dd318530f3e26a2b1a48f5f2851b8426f6f16373307d7321a52",
}
KEEP_DAYS = 36_500


def test_the_frozen_files_are_unchanged():
    assert {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in RELEASE.iterdir()} == SHA256


@pytest.mark.parametrize("source", ["coordinator", "backup"])
def test_the_api_answers_as_the_release_did(stored, facts, tmp_path, source):
    data_dir = stored / "coordinator"
    if source == "backup":
        data_dir = tmp_path / "restored"
        assert gpudoctor("store", "restore", "--data-dir", data_dir, stored / "backup").returncode == 0
    with running_coordinator(data_dir, keep_days=KEEP_DAYS) as coordinator:
        http = coordinator.http(token=facts["token"])
        for path, answer in facts["answers"].items():
            assert missing_from(http.get(path).json(), answer) == []
        assert {job["id"] for job in http.get("/jobs").json()["jobs"]} == set(facts["jobs"].values())
        for file in ("transcript", "artifacts/artifacts/copy.txt"):
            assert http.get(f"/jobs/{facts['jobs']['clean']}/{file}").text == "from the bundle\n"


@pytest.mark.slow
def test_an_upgraded_fleet_delivers_its_spools_and_runs_its_queue(stored, facts, tmp_path):
    with (
        running_coordinator(stored / "coordinator", keep_days=KEEP_DAYS) as coordinator,
        contextlib.closing(Fleet(tmp_path, coordinator)) as fleet,
    ):
        config = f'labels = {{rack = "c"}}\nkeep_days = {KEEP_DAYS}'
        # With no token, only its stored credential lets the agent in.
        fleet.start_agent("gpu1", state_dir=stored / "agent", config=config, env={"GPUDOCTOR_TOKEN": ""})
        ended = {name: fleet.ended(facts["jobs"][name]) for name in ("sealed", "interrupted", "queued")}
        assert {name: (job.result.reason, fleet.output(job.id)) for name, job in ended.items()} == {
            "sealed": ("exit-zero", "first half\nsecond half\n"),
            "interrupted": ("agent-restarted", "first half\nsecond half\n"),
            "queued": ("exit-zero", "from the bundle\n[masked]\n"),
        }
        fleet.client.fetch(ended["sealed"].id, tmp_path / "fetched")
        assert (tmp_path / "fetched/artifacts/kept.txt").read_text() == "kept\n"


def test_job_directories_and_reports_lose_no_field(stored):
    documents = {stored / "reports/report.json": Report}
    for job in ("triage", "debug", "profile"):
        documents |= {stored / f"jobs/{job}/spec.json": JobSpec, stored / f"jobs/{job}/result.json": Result}
    for path, kind in documents.items():
        assert missing_from(to_data(from_json(kind, path.read_bytes())), json.loads(path.read_bytes())) == []


def test_diff_reads_a_stored_profile_and_a_stored_report(stored):
    profile, report = stored / "jobs/profile", stored / "reports/report.json"
    status, diff = gpudoctor_json("diff", "--fail-above", "1", profile, profile / "ncu.log")
    assert (status, len(diff["kernels"])) == (0, 3)
    assert gpudoctor_json("diff", report, report)[1]["differences"] == []
