"""`gpudoctor store`: backup, restore, move and audit."""

import json
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from gpudoctor.coordinator.settings import CoordinatorSettings
from gpudoctor.coordinator.store import (
    BACKUP_MANIFEST,
    Store,
    audit,
    backups,
    copying,
    hosts,
    retention,
    tokens,
)
from gpudoctor.coordinator.store.jobs import JobFilter, list_jobs
from support import gpudoctor, gpudoctor_json, wait_until
from support.coordinator import running_coordinator
from support.fake_host import FakeHost
from support.stores import Site, everything, populate, read_artifact, read_whole_transcript, refused

FROZEN = Path(__file__).with_name("frozen")


def flags(data_dir, place=()):
    return ["--data-dir", data_dir, *(f"--{name.replace('_', '-')}={place[name]}" for name in place)]


def files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


@pytest.fixture
def original(tmp_path):
    with Store(CoordinatorSettings(tmp_path / "original")) as store:
        store.blobs.check()
        site = Site(store)
        site.busy_host, site.running = populate(site)
        yield site


@pytest.fixture
def backup(original, tmp_path):
    backups.back_up(original.store, tmp_path / "backup", "test")
    return tmp_path / "backup"


def carry_on(original, store):
    """The host finishes its job at the copy, and new rows get new numbers."""
    host, site = original.busy_host, Site(store)
    host.site, host.store = site, store
    host.finish(original.running, b"x" * 20)
    assert host.claim().secrets == {"KEY": "hunter2"}
    assert host.run() == site.job_ids()[0]
    assert site.host().name in [entry.subject for entry in audit.read_audit(store, 1).entries]


def test_a_backup_restores_to_the_same_data_and_is_left_as_it_was(original, backup, site, tmp_path):
    assert refused(backups.restore, backup, site.store.settings, "test") == "store-not-empty"
    site.sql("DELETE FROM tokens")
    before = files(backup)
    copied = backups.restore(backup, site.store.settings, "test")
    assert (copied.jobs, copied.unfinished_jobs, copied.hosts, copied.blobs) == (6, 2, 2, 5)
    assert everything(site.store) == everything(original.store)
    assert refused(Store, CoordinatorSettings(backup)) == "store-is-backup"
    assert files(backup) == before
    assert backup.stat().st_mode & 0o077 == 0
    carry_on(original, site.store)


@pytest.mark.slow
def test_a_backup_of_a_busy_coordinator_holds_one_moment(place, tmp_path):
    with running_coordinator(tmp_path / "data", **place) as coordinator, ThreadPoolExecutor(1) as threads:
        host, token, done, stop = FakeHost(coordinator), coordinator.token("submit"), [], threading.Event()

        def keep_busy(user):
            while not stop.wait(0.05):
                done.append(host.run(user, b"text", {"log": b"log"}))

        busy = threads.submit(keep_busy, coordinator.http(token=token))
        try:
            before = wait_until(done.copy)
            status, made = gpudoctor_json(
                "store backup", *flags(tmp_path / "data", place), tmp_path / "backup"
            )
        finally:
            stop.set()
        busy.result()
    assert (status, made["ok"]) == (0, True)
    restored = gpudoctor("store", "restore", *flags(tmp_path / "new"), tmp_path / "backup")
    assert restored.stdout.startswith(f"Restored {made['jobs']} job")
    with Store(CoordinatorSettings(tmp_path / "new")) as store:
        finished = [job.id for job in list_jobs(store, JobFilter("finished"), 1000).jobs][::-1]
        assert finished == done[: max(len(finished), len(before))]
        for job_id in finished:
            assert (read_whole_transcript(store, job_id), read_artifact(store, job_id, "log")) == (
                b"text",
                b"log",
            )
        assert tokens.identify(store, tokens.digest(token)).role == "submit"


def test_jobs_that_expire_during_a_backup_are_whole_in_it(site, open_store, tmp_path, monkeypatch):
    populate(site)
    before, cleaner, pages = everything(site.store), open_store(keep_bytes=1), copying._blob_pages
    monkeypatch.setattr(copying, "_blob_pages", lambda old: (retention.clean_up(cleaner), pages(old))[1])
    backups.back_up(site.store, tmp_path / "backup", "test")
    monkeypatch.setattr(copying, "_blob_pages", pages)
    assert len(site.job_ids()) == 2
    backups.restore(tmp_path / "backup", CoordinatorSettings(tmp_path / "new"), "test")
    with Store(CoordinatorSettings(tmp_path / "new")) as store:
        assert everything(store) == before


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"TAR")])
def test_a_damaged_blob_stops_a_copy_unless_it_is_skipped(original, tmp_path, damage):
    (blob,) = tmp_path.glob("original/blobs/bundles/*/*")
    damage(blob)
    assert refused(backups.back_up, original.store, tmp_path / "backup", "test") == "blob-damaged"
    assert list((tmp_path / "backup").iterdir()) == []
    copied = backups.back_up(original.store, tmp_path / "backup", "test", skip_damaged=True)
    assert (copied.blobs, [Path(key).name for key in copied.damaged_blobs]) == (4, [blob.name])
    new = CoordinatorSettings(tmp_path / "new")
    assert refused(backups.restore, tmp_path / "backup", new, "test") == "blob-damaged"
    assert backups.restore(tmp_path / "backup", new, "test", skip_damaged=True).jobs == 6


def test_a_changed_unfinished_or_newer_backup_is_refused_before_anything_is_made(original, backup, tmp_path):
    new, manifest = CoordinatorSettings(tmp_path / "new"), backup / BACKUP_MANIFEST
    assert refused(backups.back_up, original.store, backup, "test") == "store-not-empty"
    with (backup / "gpudoctor.db").open("ab") as database:
        database.write(b"x")
    assert refused(backups.restore, backup, new, "test") == "bad-backup"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"schema_version": 2}))
    status, error = gpudoctor_json("store restore", *flags(new.data_dir), backup)
    assert (status, error["remedy"]) == (1, "Upgrade gpudoctor.")
    manifest.unlink()
    assert refused(backups.restore, backup, new, "test") == "bad-backup"
    assert not new.data_dir.exists()


@pytest.mark.slow
def test_a_move_to_postgresql_and_s3_and_back_changes_nothing(original, postgres, s3, tmp_path):
    place = {"database_url": postgres.new_database(), "blob_url": s3.new_url()}
    onward = [f"--to-{name.replace('_', '-')}={value}" for name, value in place.items()]
    with running_coordinator(tmp_path / "original"):
        assert (
            gpudoctor_json("store move", *flags(tmp_path / "original"), *onward)[1]["reason"]
            == "store-in-use"
        )
    before = everything(original.store)
    assert gpudoctor_json("store move", *flags(tmp_path / "original"), *onward)[0] == 0
    with Store(CoordinatorSettings(tmp_path / "unused", **place)) as moved:
        assert everything(moved) == everything(original.store) == before
        back = CoordinatorSettings(
            tmp_path / "back", f"sqlite:///{tmp_path}/back.db", str(tmp_path / "blobs")
        )
        backups.move(moved, back.database_url, back.blob_url, "test")
        with Store(back) as store:
            assert everything(store) == before
        carry_on(original, moved)


def test_a_move_may_leave_the_blobs_where_they_are(original, tmp_path):
    url = f"sqlite:///{tmp_path}/moved.db"
    assert backups.move(original.store, url, None, "test").blobs == 0
    with Store(CoordinatorSettings(tmp_path / "original", url)) as store:
        assert everything(store) == everything(original.store)
    assert refused(backups.move, original.store, url, None, "test") == "store-not-empty"


def test_a_move_says_so_if_the_old_database_changed_meanwhile(original, tmp_path, monkeypatch):
    count = copying._count
    monkeypatch.setattr(copying, "_count", lambda old: (count(old), original.submit())[0])
    assert (
        refused(backups.move, original.store, f"sqlite:///{tmp_path}/moved.db", None, "test")
        == "store-in-use"
    )


def test_the_audit_log_is_shown_newest_first_in_pages(original, tmp_path):
    _, page = gpudoctor_json("store audit", *flags(tmp_path / "original"), "--limit", 2)
    assert [entry["action"] for entry in page["entries"]] == ["token.revoke", "token.create"]
    older = gpudoctor("store", "audit", *flags(tmp_path / "original"), "--before", page["next_before"])
    assert older.stdout.splitlines()[1].split()[-3:] == ["host.drain", "gpu-2", "fan"]


@pytest.mark.parametrize("archive", sorted(FROZEN.glob("*.tar.xz")), ids=lambda path: path.name)
def test_what_every_release_stored_still_opens_whole(archive, open_store, tmp_path):
    """Each archive is a backup of `populate`'s data, written by that release. Never write one again."""
    with tarfile.open(archive) as members:
        members.extraction_filter = getattr(tarfile, "data_filter", None)  # Debian 12's Python has none.
        members.extractall(tmp_path / "backup")
    restored = open_store()
    backups.restore(tmp_path / "backup", restored.settings, "test")
    (tmp_path / "backup" / BACKUP_MANIFEST).unlink()  # What is left is a coordinator's directory.
    with Store(CoordinatorSettings(tmp_path / "backup")) as upgraded:
        assert everything(upgraded) == everything(restored)
    jobs = list_jobs(restored, JobFilter()).jobs[::-1]
    assert [
        (job.state, job.result and job.result.verdict, read_whole_transcript(restored, job.id))
        for job in jobs
    ] == [
        ("finished", "clean", b"caf\xc3\xa9 \x00\xff\n"),
        ("finished", "findings", b"a fault\n"),
        ("lost", "error", b"last words\n"),
        ("cancelled", "inconclusive", b""),
        ("running", None, b"x" * 20),
        ("queued", None, b""),
    ]
    assert read_artifact(restored, jobs[0].id, "logs/tool.log") == b"no errors"
    assert hosts.get_host(restored, "gpu-2").note == "fan"
    assert hosts.host_history(restored, "gpu-1").reports[0].report.versions == {"driver": "590.1"}
    assert [token.status for token in tokens.list_tokens(restored)] == ["active", "revoked"]
    assert Site(restored).host().claim().secrets == {"KEY": "hunter2"}
