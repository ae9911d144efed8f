"""Seeded faults against real processes, and the audit of what the jobs went through."""

import contextlib
import hashlib
import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter

from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote import Client
from gpudoctor.remote.connection import RefusedError
from support import wait_until
from support.agents import running_fleet
from support.proxy import Proxy

LEASE_S = 4
JOBS_AT_ONCE = 3
PROCESS_FAULTS = ("kill-agent", "kill-coordinator", "kill-client", "cut-link", "skew-clock")
DISK_FAULTS = ("fill-agent-disk", "fill-coordinator-disk")
ROUTES = ("claim", "start", "transcript?", "finish", "heartbeat", "v1/jobs", "artifacts", "bundle", "")

_LINES = 300
# Each run signs in at a FIFO outside the sandbox, which is how a second run would show.
_SCRIPT = f"""echo $1 > $3; (echo $1 > kept) 2> /dev/null
for burst in $(seq $2); do seq -f "$1 $burst %g" {_LINES}; sleep 0.1; done
"""
# The agent, with a wall clock that is off by what a file says.
_SKEWED = """import os, runpy, time
real = time.time
time.time = lambda: real() + os.stat({path!r}).st_mtime - 1e9
time.time_ns = lambda: int(time.time() * 1e9)
runpy.run_module("gpudoctor", run_name="__main__")"""


def expected_output(tag, bursts):
    lines = (f"{tag} {burst + 1} {line + 1}\n" for burst in range(int(bursts)) for line in range(_LINES))
    return "".join(lines).encode()


@contextlib.contextmanager
def small_disk(directory, size="96m"):
    """Mount a file system that can be filled. Yields False where that is not allowed."""
    directory.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", directory]
    is_mounted = subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", directory], check=True)


@contextlib.contextmanager
def full(disk):
    with (disk / "ballast").open("wb", buffering=0) as ballast, contextlib.suppress(OSError):
        for _ in range(1024):
            ballast.write(bytes(1 << 20))
    try:
        yield
    finally:
        (disk / "ballast").unlink()


@contextlib.contextmanager
def storm(directory, seed):
    with (
        small_disk(directory / "agent-disk") as can_fill,
        small_disk(directory / "coordinator"),
        running_fleet(directory, heartbeat_s=1, lease_s=LEASE_S, sweep_s=0.5) as fleet,
        contextlib.closing(Proxy(fleet.url)) as proxy,
    ):
        yield Storm(fleet, proxy, seed, can_fill)


class Storm:
    """Keeps jobs running and followed, all through the proxy, while faults strike."""

    def __init__(self, fleet, proxy, seed, can_fill):
        self.fleet, self.proxy, self.random = fleet, proxy, random.Random(seed)
        self.kinds = (*Proxy.FAULTS, *PROCESS_FAULTS, *(DISK_FAULTS if can_fill else ()))
        self.struck = Counter()
        self.followed, self.spooled = {}, {}
        self._followers = []
        self._inputs = fleet.directory / "inputs"
        self._inputs.mkdir()
        (self._inputs / "job.sh").write_text(_SCRIPT)
        os.mkfifo(self._inputs / "runs")
        self._runs = os.open(self._inputs / "runs", os.O_RDWR | os.O_NONBLOCK)
        self._clock = fleet.directory / "clock"
        self._clock.touch()
        self._set_clock(0)
        self._client = Client(proxy.url, fleet.token, reconnect_s=120)
        self._client.hosts()
        self.agent = fleet.start_agent(
            config=f'readable_paths = ["{self._inputs}"]\nmin_free_disk = "1M"\nmax_jobs = {JOBS_AT_ONCE}',
            env={"GPUDOCTOR_URL": proxy.url},
            state_dir=fleet.directory / "agent-disk/state",
            launcher=[sys.executable, "-c", _SKEWED.format(path=str(self._clock))],
        )

    @property
    def faults(self):
        """Those that struck. A network fault counts only once it has met an exchange."""
        return self.struck + self.proxy.applied

    def strike(self, kind):
        while sum(thread.is_alive() for thread in self._followers) < JOBS_AT_ONCE + 1:
            self._followers.append(
                threading.Thread(target=self._submit_and_follow, args=[self._command()], daemon=True)
            )
            self._followers[-1].start()
        time.sleep(self.random.uniform(0, 0.4))
        if kind in Proxy.FAULTS:
            self.proxy.arm(kind, self.random.choice(ROUTES))
        else:
            getattr(self, f"_{kind.replace('-', '_')}")()
            self.struck[kind] += 1

    def audit(self):
        """Let everything end, check every promise, and return how the jobs ended."""
        for thread in self._followers:
            thread.join(120)
        assert len(self.followed) == len(self._followers), "a submitter or follower gave up"
        jobs = [self.fleet.ended(job.id) for job in self._all_jobs()]
        self.proxy.disarm()
        wait_until(lambda: not any((self.agent.state_dir / "attempts").iterdir()), 60, "the spools to ship")
        runs = Counter(os.read(self._runs, 1 << 20).decode().split())
        assert max(runs.values()) == 1, f"ran twice: {runs.most_common(1)}"
        assert max(Counter(job.spec.command[2] for job in jobs).values()) == 1, (
            "one submission became two jobs"
        )
        for job in jobs:
            self._audit_job(self.fleet.client.job(job.id), job, runs)
        return Counter(f"{job.state}, {job.result.verdict}" for job in jobs)

    def _audit_job(self, job, as_first_ended, runs):
        tag, bursts = job.spec.command[2:4]
        transcript, expected = self.fleet.output(job.id).encode(), expected_output(tag, bursts)
        assert (job.state, job.result.verdict) == (as_first_ended.state, as_first_ended.result.verdict)
        assert transcript.startswith(self.spooled.get(job.id, b"")), f"{job.id} lost spooled bytes"
        assert transcript.startswith(self.followed.get(job.id, b"")), f"{job.id} was followed wrongly"
        if job.transcript_sha256 or job.state != "lost":
            assert job.transcript_sha256 == hashlib.sha256(transcript).hexdigest()
        if job.result.verdict == "clean":
            assert (runs[tag], transcript, self.followed.get(job.id, expected)) == (1, expected, expected), (
                job,
                runs[tag],
                transcript[:200],
            )
        elif not self.struck["fill-agent-disk"]:
            assert job.state == "lost", job.result
        assert expected.startswith(transcript), f"{job.id} has wrong bytes: {transcript[:200]}"

    def _all_jobs(self):
        page = self.fleet.client.jobs()
        yield from page.jobs
        while page.next_before:
            page = self.fleet.client.jobs(before=page.next_before)
            yield from page.jobs

    def _command(self):
        tag = f"job{self.random.getrandbits(48):012x}"
        return ["sh", "job.sh", tag, str(self.random.randint(1, 12)), str(self._inputs / "runs")]

    def _submit_and_follow(self, command):
        spec = JobSpec("run", command, gpus=0, artifacts=["kept"])
        for _ in range(100):
            try:
                job = self._client.submit(spec, cwd=self._inputs)
            except RefusedError as error:
                # A full coordinator refuses at once, and the job is not accepted.
                if error.status != 507:
                    raise
                time.sleep(0.2)
            else:
                self.followed[job.id] = b"".join(self._client.follow(job.id))
                return

    def _kill_agent(self):
        self.agent.kill()
        for record in self.agent.state_dir.glob("attempts/*/attempt.json"):
            if (transcript := record.with_name("transcript")).exists():
                self.spooled[json.loads(record.read_text())["job_id"]] = transcript.read_bytes()
        self.agent.start().wait_until_ready()

    def _kill_coordinator(self):
        self.fleet.coordinator.kill()
        time.sleep(self.random.uniform(0, 0.5))
        self.fleet.coordinator.start()

    def _kill_client(self):
        argv = ("run", "--remote", "--gpus", "0", "--url", self.proxy.url, "--", *self._command())
        client = self.fleet.spawn(*argv, cwd=self._inputs)
        time.sleep(self.random.uniform(0.2, 1.2))
        client.kill()
        client.communicate()

    def _cut_link(self):
        self.proxy.is_cut = True
        time.sleep(LEASE_S + 1.5)
        self.proxy.is_cut = False

    def _skew_clock(self):
        self._set_clock(self.random.choice((-1, 1)) * self.random.choice((90, 86_400, 400 * 86_400)))

    def _set_clock(self, offset_s):
        os.utime(self._clock, (0, 1e9 + offset_s))

    def _fill_agent_disk(self):
        with full(self.fleet.directory / "agent-disk"):
            time.sleep(self.random.uniform(0.2, 1))

    def _fill_coordinator_disk(self):
        with full(self.fleet.directory / "coordinator"):
            time.sleep(self.random.uniform(0.2, 1))
