"""A spool's way to the coordinator, which a stand-in link plays."""

import os
import threading
from types import SimpleNamespace

from gpudoctor.agent.context import Context
from gpudoctor.agent.settings import AgentSettings
from gpudoctor.agent.shipping import Shipper
from gpudoctor.agent.spool import Record, Spool
from gpudoctor.agent.state import StateDirectory
from gpudoctor.agent.workload import Workload
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.connection import RefusedError, UnreachableError
from gpudoctor.remote.protocol import Attempt, Completion, Problem, Terms
from support import wait_until

CLEAN = Result(kind="run", verdict="clean", reason="exit-zero", message="")
PROXY_LIMIT_BYTES = 500_000


class Coordinator:
    def __init__(self, transcript=b""):
        self.transcript, self.offsets, self.completions = transcript, [], []

    def start(self, record):
        pass

    def put_transcript(self, record, offset, data):
        self.offsets.append(offset)
        if len(data) > PROXY_LIMIT_BYTES:
            raise RefusedError(413, Problem("too-large", "A proxy says so."))
        if offset == len(self.transcript):
            self.transcript += data
        return len(self.transcript)

    def finish(self, record, completion):
        self.completions.append(completion)


def test_a_spool_that_is_delivered_before_its_run_winds_up_is_shipped_once_and_then_removed(tmp_path):
    coordinator, state = Coordinator(), StateDirectory(tmp_path)

    def run(attempt, held):
        held.start()
        held.seal(CLEAN)
        wait_until(lambda: coordinator.completions)

    executor = SimpleNamespace(run=run)
    context = Context(AgentSettings(), state, coordinator, executor, Terms(), threading.Event())
    workload = Workload(context, check_host=lambda: None)
    workload.accept(Attempt("attempt", "token", "job", JobSpec("run", ["true"])), has_room=True)
    wait_until(lambda: not workload.entries(), what="the attempt to end")
    assert (len(coordinator.completions), list(state.spools.iterdir())) == (1, [])


def test_a_job_that_cannot_be_given_back_does_not_keep_the_agent_from_stopping(tmp_path):
    """A stopping agent waits without limit for what is running."""
    is_back = threading.Event()

    def release(record):
        if not is_back.is_set():
            raise UnreachableError("No answer.", "", sent=False)

    link, state = SimpleNamespace(release=release), StateDirectory(tmp_path)
    workload = Workload(Context(AgentSettings(), state, link, None, Terms(), threading.Event()), lambda: None)
    workload.accept(Attempt("attempt", "token", "job", JobSpec("run", ["true"])), has_room=False)
    wait_until(lambda: not workload.running(), 10, "the attempt not to count as running")
    assert workload.entries()
    is_back.set()
    wait_until(lambda: not workload.entries(), what="the attempt to be given back")


def test_a_spool_that_lost_its_end_in_a_power_cut_may_catch_up(tmp_path):
    """A bridge fills it again from the compute node's copy."""
    coordinator, cancelled = Coordinator(b"one two "), threading.Event()
    spool = Spool.create(tmp_path, Record("attempt", "token", "job", "run"))
    spool.append(b"one ")
    shipper = Shipper(spool, coordinator, cancelled, patience_s=1)
    shipper.start()
    wait_until(lambda: coordinator.offsets)
    spool.append(b"two three")
    spool.seal(Completion(CLEAN, spool.size, spool.sha256()), [])
    shipper.wait()
    spool.remove()
    assert (coordinator.transcript, len(coordinator.completions)) == (b"one two three", 1)
    assert not cancelled.is_set()


def test_a_transcript_goes_in_smaller_pieces_where_large_ones_are_refused(tmp_path):
    coordinator, output = Coordinator(), os.urandom(5 * PROXY_LIMIT_BYTES)
    spool = Spool.create(tmp_path, Record("attempt", "token", "job", "run"))
    spool.append(output)
    spool.seal(Completion(CLEAN, spool.size, spool.sha256()), [])
    Shipper(spool, coordinator, threading.Event(), patience_s=1).wait()
    spool.remove()
    assert (coordinator.transcript == output, len(coordinator.completions)) == (True, 1)
