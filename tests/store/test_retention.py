"""Retention by age and by size, on both databases and both blob stores."""

import threading
from concurrent.futures import ThreadPoolExecutor

from gpudoctor.coordinator.refusals import Unavailable
from gpudoctor.coordinator.settings import DAY_S
from gpudoctor.coordinator.store import audit, locks, retention, submissions
from support.stores import Site, read_artifact, refused


def pass_days(site, days):
    for table, column in (
        ("jobs", "ended_at"),
        ("bundles", "used_at"),
        ("audit", "at"),
        ("garbage", "due_at"),
    ):
        site.sql(f"UPDATE {table} SET {column} = {column} - :seconds", seconds=days * DAY_S)


def test_old_jobs_go_with_all_their_blobs_and_open_ones_stay(site, blob_keys, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    host = site.host()
    for _ in range(3):
        host.run(b"text", {"log": b"log"}, bundle=site.bundle(b"tar"))
    host.write(host.begin(), b"never sealed")
    site.let_leases_end()
    running, queued = host.begin(), site.submit()
    pass_days(site, 89)
    assert (retention.clean_up(site.store), len(blob_keys())) == (0, 7)
    pass_days(site, 2)
    assert (retention.clean_up(site.store), blob_keys()) == (4, [])
    assert site.job_ids() == [queued, running.job_id]
    assert site.sql("SELECT * FROM chunks") == site.sql("SELECT * FROM garbage") == []


def test_the_oldest_jobs_go_until_the_rest_fit_however_many_replicas_clean_up(open_store):
    stores = [open_store(keep_bytes=350_000) for _ in range(4)]
    site, together = Site(stores[0]), threading.Barrier(4, timeout=20)
    host = site.host()
    made = [host.run(bytes(50_000), {"log": bytes(50_000)}) for _ in range(6)]
    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(lambda store: (together.wait(), retention.clean_up(store))[1], stores)) == 3
    assert site.job_ids() == made[:2:-1]
    assert read_artifact(site.store, made[3], "log") == site.transcript(made[3]) == bytes(50_000)


def test_a_bundle_stays_while_a_job_names_it_or_it_is_new(site, blob_keys):
    old = site.host().run(bundle=site.bundle(b"shared"))
    submissions.rerun(site.store, site.user, old, "key")
    unused = site.bundle(b"unused")
    pass_days(site, 91)
    site.bundle(b"new")
    assert (retention.clean_up(site.store), len(blob_keys())) == (1, 2)
    assert refused(site.submit, bundle=unused) == "no-such-bundle"


def test_replaced_abandoned_and_interrupted_uploads_leave_no_blob(site, blob_keys, monkeypatch):
    host, _ = site.host(), site.submit()
    attempt, put = host.claim(), site.store.blobs.put
    host.attach(attempt, "log", b"first")
    host.attach(attempt, "log", b"second")
    monkeypatch.setattr(site.store.blobs, "put", lambda *blob: (put(*blob), site.let_leases_end()))
    assert refused(host.attach, attempt, "other", b"third") == "lease-gone"
    assert len(blob_keys()) == 3
    pass_days(site, 2)
    retention.clean_up(site.store)
    assert blob_keys() == []


def test_blobs_wait_for_a_backup_but_not_for_one_that_died(site, blob_keys):
    site.host().run(b"text")
    pass_days(site, 91)
    with site.store.database.write() as session:
        locks.hold(session, f"{locks.BACKUP}1", 3600)
    assert (retention.clean_up(site.store), len(blob_keys())) == (1, 1)
    site.sql("UPDATE marks SET ends_at = ends_at - 3601")
    retention.clean_up(site.store)
    assert blob_keys() == []


def test_a_blob_that_cannot_be_deleted_does_not_keep_the_others(site, blob_keys, monkeypatch):
    site.host().run(artifacts={"a": b"a", "b": b"b", "c": b"c"})
    delete, locked = site.store.blobs.delete, []

    def delete_all_but_the_first(key):
        locked[:] = locked or [key]
        if key in locked:
            raise Unavailable("Access denied.")
        delete(key)

    monkeypatch.setattr(site.store.blobs, "delete", delete_all_but_the_first)
    pass_days(site, 91)
    assert refused(retention.clean_up, site.store) == "store-unavailable"
    retention.clean_up(site.store)
    assert blob_keys() == locked == [row.blob for row in site.sql("SELECT blob FROM garbage")]


def test_the_audit_log_outlives_jobs_but_not_for_ever(site):
    submissions.cancel(site.store, site.user, site.submit())
    for days, left in (
        (300, ["job.expire", "job.cancel", "job.submit", "token.create"]),
        (100, ["job.expire"]),
    ):
        pass_days(site, days)
        retention.clean_up(site.store)
        assert [entry.action for entry in audit.read_audit(site.store, 10).entries] == left


def test_waiting_bundles_are_refused_past_keep_bytes_and_do_not_push_every_job_out(open_store):
    site = Site(open_store(keep_bytes=100_000))
    host = site.host()
    host.finish(finished := host.begin())
    for letter in b"abc":
        site.submit(bundle=site.bundle(bytes([letter]) * 33_000))
    assert (refused(site.bundle, b"d" * 33_000), refused(site.bundle, b"e" * 100_001)) == (
        "store-full",
        "too-large",
    )
    site.bundle(b"a" * 33_000)
    for keep_bytes in (100_000, 20_000):
        retention.clean_up(open_store(keep_bytes=keep_bytes))
        assert finished.job_id in site.job_ids(state="finished")
