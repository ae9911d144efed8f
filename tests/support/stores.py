"""A store used directly, without HTTP, by a user and by hosts."""

import uuid

import pytest

from gpudoctor.coordinator.matching import Needs, choose_gpus
from gpudoctor.coordinator.store import (
    hosts,
    jobs,
    leases,
    offers,
    schema,
    submissions,
    tokens,
    transcripts,
    uploads,
)
from gpudoctor.coordinator.store.blobs import Incoming, stream
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.result import Result
from gpudoctor.records import from_data, to_data
from gpudoctor.remote.protocol import ClaimRequest, Completion, Enrolment, Heartbeat, Submission
from support.fake_host import CLEAN, make_offer, sha256, submission


def refused(work, *args, **options):
    """The reason of the error that the call must raise."""
    with pytest.raises(GpuDoctorError) as caught:
        work(*args, **options)
    return caught.value.reason


class Site:
    def __init__(self, store):
        self.store = store
        self.user = self.caller("admin", "ada")

    def caller(self, role, name=None):
        _, secret = tokens.create_token(self.store, "test", role, name)
        return tokens.identify(self.store, tokens.digest(secret))

    def host(self, name=None, offer=None):
        return Host(self, name or f"host-{uuid.uuid4().hex[:8]}", offer or make_offer())

    def submit(self, caller=None, **options):
        wanted = from_data(Submission, submission(**options))
        return submissions.submit(self.store, caller or self.user, wanted).id

    def bundle(self, content):
        with Incoming(self.store.blobs) as incoming:
            incoming.write(content)
            uploads.add_bundle(self.store, self.user, sha256(content), incoming)
        return sha256(content)

    def job(self, job_id):
        return jobs.get_job(self.store, job_id)

    def job_ids(self, **wanted):
        return [job.id for job in jobs.list_jobs(self.store, jobs.JobFilter(**wanted), 1000).jobs]

    def transcript(self, job_id):
        return read_whole_transcript(self.store, job_id)

    def sql(self, statement, **values):
        with self.store.database.write() as session:
            return (session.all if statement.startswith("SELECT") else session.run)(statement, **values)

    def let_leases_end(self):
        """Returns the ids of the jobs lost."""
        leases.sweep(self.store)
        self.sql("UPDATE jobs SET lease_ends_at = NOW() - 1 WHERE lease_ends_at > 0")
        return leases.sweep(self.store)


class Host:
    def __init__(self, site, name, offer):
        self.site, self.store, self.name = site, site.store, name
        self.credential = uuid.uuid4().hex
        hosts.enrol(self.store, site.user, Enrolment(name, self.credential))
        self.caller = tokens.identify(self.store, tokens.digest(self.credential))
        self.offer(offer)

    def offer(self, offer):
        self.gpus = [gpu.uuid for gpu in offer.gpus]
        offers.record_offer(self.store, self.caller, offer)

    def claim(self, key=None, **fields):
        request = ClaimRequest(key or uuid.uuid4().hex, **{"free_gpus": self.gpus, **fields})
        host = leases.claim(self.store, self.caller, request, None, {}).host
        choices = {
            queue: gpus
            for queue in jobs.queue_lengths(self.store)
            if (gpus := choose_gpus(Needs.from_key(queue), host, request)) is not None
        }
        return leases.claim(self.store, self.caller, request, host, choices).attempt

    def holder(self, attempt):
        return leases.Holder(self.caller.id, attempt.id, attempt.token)

    def start(self, attempt):
        leases.start(self.store, self.holder(attempt))

    def begin(self, **options):
        self.site.submit(placement={"host": self.name}, **options)
        self.start(attempt := self.claim())
        return attempt

    def heartbeat(self, *attempts, **fields):
        return leases.heartbeat(self.store, self.caller, Heartbeat([each.id for each in attempts], **fields))

    def write(self, attempt, content, offset=0):
        return transcripts.append(self.store, self.holder(attempt), offset, content)

    def attach(self, attempt, name, content):
        with Incoming(self.store.blobs) as incoming:
            incoming.write(content)
            uploads.add_artifact(self.store, self.holder(attempt), name, sha256(content), incoming)

    def finish(self, attempt, transcript=b"", state="finished", **result):
        completion = Completion(Result(**CLEAN | result), len(transcript), sha256(transcript), state)
        transcripts.finish(self.store, self.holder(attempt), completion)

    def run(self, transcript=b"", artifacts=(), verdict="clean", **options):
        attempt = self.begin(**options)
        self.write(attempt, transcript)
        for name, content in dict(artifacts).items():
            self.attach(attempt, name, content)
        self.finish(attempt, transcript, verdict=verdict)
        return attempt.job_id


def read_whole_transcript(store, job_id):
    content = b""
    while piece := transcripts.read_transcript(store, job_id, len(content)).content:
        content += piece
    return content


def read_artifact(store, job_id, name):
    return b"".join(stream(store.blobs, *uploads.find_artifact(store, job_id, name)))


def populate(site):
    """A little of everything that a store holds. Returns the host, and the attempt that it is running."""
    host = site.host("gpu-1")
    host.offer(make_offer(versions={"driver": "590.1"}))
    host.run(
        b"caf\xc3\xa9 \x00\xff\n", {"logs/tool.log": b"no errors", "empty": b""}, bundle=site.bundle(b"tar")
    )
    host.run(b"a fault\n", verdict="findings", kind="sanitize")
    host.write(host.begin(), b"last words\n")
    site.let_leases_end()
    leases.sign_off(site.store)
    submissions.cancel(site.store, site.user, site.submit())
    running = host.begin()
    for offset in range(20):
        host.write(running, b"x", offset)
    site.submit(secrets={"KEY": "hunter2"})
    hosts.set_drained(site.store, site.user, site.host("gpu-2").name, True, "fan")
    tokens.revoke_token(site.store, "test", site.caller("view", "old").id)
    return host, running


def everything(store):
    """Every row that a copy must keep, and every job's bytes."""
    with store.database.read() as session:
        rows = {
            table.name: sorted(map(tuple, session.connection.execute(table.select())), key=repr)
            for table in schema.metadata.sorted_tables
            if table.name not in ("marks", "garbage", "audit")
        }
        bundles = session.all("SELECT blob, size FROM bundles ORDER BY blob")
        acts = session.all("SELECT * FROM audit WHERE action NOT LIKE :ours ORDER BY number", ours="store.%")
    files = {}
    for listed in jobs.list_jobs(store, jobs.JobFilter(), 1000).jobs:
        job = jobs.get_job(store, listed.id)
        attached = {file.name: read_artifact(store, job.id, file.name) for file in job.artifacts}
        files[job.id] = to_data(job.result), read_whole_transcript(store, job.id), attached
    return rows, list(map(tuple, acts)), files, [b"".join(stream(store.blobs, *row)) for row in bundles]
