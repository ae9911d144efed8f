"""Submitting, claiming, cancelling and listing, on both databases."""

import itertools
from concurrent.futures import ThreadPoolExecutor

from gpudoctor.coordinator.matching import Needs
from gpudoctor.coordinator.store import audit, hosts, jobs, leases, submissions, tokens, uploads
from gpudoctor.remote.protocol import ClaimRequest
from support.fake_host import make_offer
from support.stores import Site, refused


def at_once(work, arguments):
    with ThreadPoolExecutor(8) as threads:
        return list(threads.map(work, arguments))


def test_no_job_is_claimed_twice_by_hosts_at_two_replicas(open_store):
    sites = [Site(open_store()), Site(open_store())]
    submitted = [sites[0].submit(timeout=60 + number % 3) for number in range(120)]
    crowd = [site.host() for site in sites * 4]
    claimed = at_once(lambda host: [attempt.job_id for attempt in iter(host.claim, None)], crowd)
    assert sorted(itertools.chain(*claimed)) == sorted(submitted)


def test_jobs_go_first_in_first_out_across_queues_and_past_unrunnable_ones(site):
    host = site.host()
    site.submit(gpus=2)
    submitted = [site.submit(timeout=timeout) for timeout in (30, 20, 30, 10, 20)]
    assert [attempt.job_id for attempt in iter(host.claim, None)] == submitted


def test_a_claim_may_choose_among_more_queues_than_a_statement_has_parameters(site):
    host, job_id, request = site.host(), site.submit(), ClaimRequest("key")
    (real,) = jobs.queue_lengths(site.store)
    choices = {Needs("run", 0, number, ()).key: [] for number in range(70_000)} | {real: host.gpus}
    candidate = leases.claim(site.store, host.caller, request, None, {}).host
    claim = leases.claim(site.store, host.caller, request, candidate, choices)
    assert (claim.attempt.job_id, claim.emptied) == (job_id, choices.keys() - {real})


def test_a_host_drained_after_its_gpus_were_chosen_gets_nothing(site):
    host, _, request = site.host(), site.submit(), ClaimRequest("key")
    before = leases.claim(site.store, host.caller, request, None, {}).host
    hosts.set_drained(site.store, site.user, host.name, True)
    choices = dict.fromkeys(jobs.queue_lengths(site.store), host.gpus)
    claim = leases.claim(site.store, host.caller, request, before, choices)
    assert (claim.attempt, claim.host.drained) == (None, True)


def test_labels_stay_text_in_statements_and_notifications(site):
    labels = {"a": "'); DROP TABLE jobs; -- %s :x \\ NOW() é"}
    job_id = site.submit(placement={"labels": labels})
    assert site.host(offer=make_offer(labels=labels)).claim().job_id == job_id


def test_a_repeated_submission_is_one_job(site):
    assert set(at_once(lambda _: site.submit(key="same"), range(8))) == set(site.job_ids())
    assert len(site.job_ids()) == 1
    assert refused(site.submit, key="same", command=["false"]) == "key-reused"
    site.submit(site.caller("submit"), key="same")
    assert len(site.job_ids()) == 2


def test_a_repeated_claim_is_one_attempt(site):
    host, first, second = site.host(), site.submit(), site.submit()
    attempts = at_once(lambda _: host.claim("same"), range(8))
    assert len({(each.id, each.token, *each.gpus) for each in attempts}) == 1
    assert (attempts[0].job_id, attempts[0].gpus) == (first, ["GPU-0"])
    assert site.host().claim("same").job_id == second


def test_a_count_that_misses_a_submission_in_progress_does_not_raise_the_limit(open_store, monkeypatch):
    site = Site(open_store(max_queued_jobs=2))
    monkeypatch.setattr(audit, "record", lambda *_: jobs.queue_lengths(site.store))
    site.submit()
    site.submit()
    assert refused(site.submit) == "queue-full"


def test_a_full_queue_refuses_new_jobs_but_not_repeats(open_store):
    site = Site(open_store(max_queued_jobs=2))
    first, _ = site.submit(key="first"), site.submit()
    assert refused(site.submit) == "queue-full"
    assert site.submit(key="first") == first
    submissions.cancel(site.store, site.user, first)
    site.submit()
    assert len(site.job_ids()) == 3


def test_a_job_cancelled_before_its_start_never_runs(site):
    host, claimed, queued = site.host(), site.submit(), site.submit()
    attempt = host.claim()
    for job_id in (claimed, queued, queued):
        job = submissions.cancel(site.store, site.user, job_id)
        assert (job.state, job.result.verdict) == ("cancelled", "inconclusive")
    assert refused(host.start, attempt) == "cancelled"
    assert host.claim() is None


def test_a_running_job_is_cancelled_through_its_host(site):
    host = site.host()
    attempt = host.begin()
    assert refused(submissions.cancel, site.store, site.caller("submit"), attempt.job_id) == "forbidden"
    assert submissions.cancel(site.store, site.user, attempt.job_id).state == "running"
    assert host.heartbeat(attempt).cancel == [attempt.id]
    assert host.heartbeat(attempt, stopping=[attempt.id]).cancel == []
    host.write(attempt, b"partial")
    host.finish(attempt, b"partial", "cancelled", verdict="clean")
    job = site.job(attempt.job_id)
    assert (job.state, job.result.verdict, site.transcript(job.id)) == (
        "cancelled",
        "inconclusive",
        b"partial",
    )


def test_a_race_of_cancel_and_start_has_one_winner(site):
    host = site.host()
    for _ in range(15):
        job_id, attempt = site.submit(), host.claim()
        with ThreadPoolExecutor(2) as threads:
            start = threads.submit(host.start, attempt)
            threads.submit(submissions.cancel, site.store, site.user, job_id).result()
        assert site.job(job_id).state == ("cancelled" if start.exception() else "running")


def test_a_rerun_is_a_new_job_with_the_same_inputs(site):
    host = site.host()
    old = site.job(host.run(command=["./app", "7"], bundle=site.bundle(b"tar")))
    new = submissions.rerun(site.store, site.user, old.id, "key")
    assert (new.state, new.spec, new.placement) == ("queued", old.spec, old.placement)
    assert submissions.rerun(site.store, site.user, old.id, "key").id == new.id != old.id
    assert uploads.attempt_bundle(site.store, host.holder(host.claim())).size == 3
    assert audit.read_audit(site.store, 1).entries[0].detail == f"rerun of {old.id}"


def test_secrets_reach_the_host_and_are_dropped_at_the_end(site):
    host = site.host()
    attempt = host.begin(secrets={"KEY": "hunter2"})
    assert attempt.secrets == {"KEY": "hunter2"}
    host.finish(attempt)
    assert "hunter2" not in str(site.sql("SELECT * FROM jobs"))
    assert refused(submissions.rerun, site.store, site.user, attempt.job_id, "key") == "cannot-rerun"


def test_listings_filter_and_page_newest_first(site):
    one, other = site.host("one"), site.host("other")
    made = [one.run(), other.run(verdict="findings"), one.run(kind="sanitize"), site.submit(gpus=2)]
    assert site.job_ids() == made[::-1]
    assert site.job_ids(host="one") == [made[2], made[0]]
    assert site.job_ids(verdict="findings") == [made[1]]
    assert site.job_ids(state="finished", kind="run") == [made[1], made[0]]
    assert site.job_ids(state="queued", verdict="clean") == site.job_ids(host="' OR 1=1") == []
    wanted = jobs.JobFilter(kind="run")
    first = jobs.list_jobs(site.store, wanted, 2)
    last = jobs.list_jobs(site.store, wanted, 2, first.next_before)
    assert ([job.id for job in first.jobs + last.jobs], last.next_before) == (
        [made[3], made[1], made[0]],
        None,
    )


def test_a_job_is_found_by_a_prefix_only_if_that_is_unique(site):
    made = sorted(site.submit() for _ in range(17))
    shared = next(one[0] for one, other in itertools.pairwise(made) if one[0] == other[0])
    assert site.job(made[0][:12].upper()).id == made[0]
    assert refused(site.job, shared) == "ambiguous-id"
    assert refused(site.job, "%") == "no-such-job"


def test_revoking_a_token_cancels_its_jobs_that_have_not_started(site):
    host, leaver = site.host(), site.caller("submit")
    running, claimed, queued, others = (site.submit(who) for who in (leaver, leaver, leaver, None))
    host.start(host.claim())
    attempt = host.claim()
    tokens.revoke_token(site.store, "test", leaver.id)
    states = [site.job(job).state for job in (running, claimed, queued, others)]
    assert states == ["running", "cancelled", "cancelled", "queued"]
    assert refused(host.start, attempt) == "cancelled" and "revoked" in site.job(queued).result.message


def test_a_job_that_the_revocation_missed_does_not_start(site):
    host, leaver = site.host(), site.caller("submit")
    tokens.revoke_token(site.store, "test", leaver.id)
    job = site.submit(leaver)
    assert (refused(host.start, host.claim()), site.job(job).state) == ("cancelled", "cancelled")


def test_a_secret_in_a_spec_is_masked_for_readers_and_gone_at_the_end(site):
    host, job = (
        site.host(),
        {"command": ["login", "--key=sanitize"], "secrets": {"K": "sanitize"}, "key": "1"},
    )
    job_id = site.submit(kind="sanitize", **job)
    assert site.job(job_id).spec.command == ["login", "--key=[masked]"]
    host.start(attempt := host.claim())
    assert b"--key=sanitize" in bytes(attempt.spec)
    host.finish(attempt)
    assert site.submit(kind="sanitize", **job) == job_id
    assert "--key=sanitize" not in str(site.sql("SELECT * FROM jobs"))


def test_a_search_by_command_cannot_spell_out_a_secret(open_store):
    site = Site(open_store())
    job = site.submit(command=["login", "hunter22", "\u00c4" * 3000], secrets={"KEY": "hunter22"})
    assert [site.job_ids(command=text) for text in ("login", "\u00e4", "hunter", "%", "l_gin")] == [
        [job]
    ] * 2 + [[]] * 3
