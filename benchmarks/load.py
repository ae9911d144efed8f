"""One coordinator process under load from simulated agents, on SQLite and on PostgreSQL, all on loopback."""

import argparse
import asyncio
import contextlib
import resource
import statistics
import sys
import tempfile
import time
import uuid
from pathlib import Path

import psutil
import uvloop

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from gpudoctor.coordinator.matching import Needs
from gpudoctor.coordinator.store import states
from gpudoctor.coordinator.store.documents import document
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.protocol import HEARTBEAT_S, Placement
from support.coordinator import running_coordinator
from support.crowd import Agent, gathered_crowd
from support.fake_host import CLEAN, submission
from support.services import running_postgres

USERS = 32
SAMPLES = 100
LISTINGS = ("", "state=queued", "verdict=findings", "kind=profile&state=lost", "host=host-00007")
PAST_JOBS = """
    WITH RECURSIVE past(n) AS (SELECT CAST(:first AS bigint) UNION ALL SELECT n + 1 FROM past WHERE n < :last)
    INSERT INTO jobs (id, state, kind, verdict, submit_key, token_id, submitter, submitted_at, started_at,
        ended_at, cancel_requested, attempt_id, claim_key, host, transcript_size, artifact_count,
        stored_bytes, needs, placement, spec, brief_result, result)
    SELECT id, 'finished', 'run', CASE WHEN n - n / 100 * 100 = 0 THEN 'findings' ELSE 'clean' END, id,
        'past', 'past', at, at, at, FALSE, id, id, 'host-00' || substr(id, 14), 0, 0, 500,
        '{}', '{}', :spec, :result, :result
    FROM (SELECT n, CAST(1000000000000000 + n AS text) AS id, :began + n / 1000.0 AS at FROM past) AS numbered
"""


def cpu_s(process: psutil.Process | None) -> float:
    """With its children, living and dead."""
    total = 0.0
    for each in [process, *process.children()] if process else []:
        with contextlib.suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


class Run:
    """One database's column of the table."""

    def __init__(self, args: argparse.Namespace, postgres) -> None:
        self.args, self.postgres = args, postgres
        self.figures: dict[tuple[str, str], str] = {}

    def note(self, name: str, value: str, target: str = "") -> None:
        self.figures[name, target] = value
        print(f"  {name}: {value}", file=sys.stderr, flush=True)

    def measure(self) -> None:
        for agents in self.args.agents:
            place = {"database_url": self.postgres.new_database()} if self.postgres else {}
            with (
                tempfile.TemporaryDirectory() as directory,
                running_coordinator(Path(directory) / "data", **place) as self.coordinator,
            ):
                is_largest = agents == max(self.args.agents)
                uvloop.run(asyncio.wait_for(self.fleet(agents, is_largest), 1800))

    async def fleet(self, agents: int, is_largest: bool) -> None:
        async with gathered_crowd(self.coordinator, agents) as self.crowd:
            await self.crowd.run_jobs(USERS, 1)
            await self.throughput(f"{agents:,} agents")
            if is_largest:
                await self.idling(f"{agents:,} agents")
                await self.backlogs()
            status = Path(f"/proc/{self.coordinator.process.pid}/status").read_text()
            peak_mib = int(status.partition("VmHWM:")[2].split()[0]) / 1024
            self.note(f"{agents:,} agents: peak memory, MiB", f"{peak_mib:.0f}", "< 400")

    def cpu(self) -> tuple[float, float]:
        database = self.postgres and psutil.Process(self.postgres.process.pid)
        return cpu_s(psutil.Process(self.coordinator.process.pid)), cpu_s(database)

    def note_cpu(self, name: str, before: tuple[float, float], scale: float) -> None:
        coordinator, database = ((now - then) * scale for now, then in zip(self.cpu(), before, strict=True))
        self.note(name, f"{coordinator:.1f} + {database:.1f}" if self.postgres else f"{coordinator:.1f}")

    async def throughput(self, label: str) -> None:
        before, began = self.cpu(), time.monotonic()
        ended = await self.crowd.run_jobs(USERS, self.args.seconds)
        self.note(f"{label}: jobs a second", f"{len(ended) / (time.monotonic() - began):.0f}", ">= 100")
        self.note_cpu(f"{label}: CPU per job, ms", before, 1000 / len(ended))
        self.note(f"{label}: jobs claimed twice", str(sum(self.crowd.claims[job] > 1 for job in ended)), "0")

    async def idling(self, label: str) -> None:
        before = self.cpu()
        await asyncio.sleep(HEARTBEAT_S)
        self.note_cpu(f"{label}: idle CPU, % of a core", before, 100 / HEARTBEAT_S)

    async def backlogs(self) -> None:
        past, queued = self.args.past, self.args.queued
        await asyncio.to_thread(self.add_past_jobs, past)
        await self.latencies(f"{past:,} past jobs")
        for how, spread in (("alike", 0), ("all different", 1)):
            await asyncio.to_thread(self.replace_queue, queued, spread)
            await asyncio.sleep(2.5)  # The coordinator learns of them at its next sweep.
            await self.latencies(f"+ {queued:,} unrunnable, {how}")
        await self.throughput("with both")

    async def latencies(self, label: str) -> None:
        """The listing figure is that of the slowest filter. Half of the claims find a job."""
        user, probe = self.crowd.line(), Agent(self.crowd, "probe")
        await probe.enrol(user)
        listings, claims = {query: [] for query in LISTINGS}, []
        for _ in range(SAMPLES):
            for query, times in listings.items():
                await timed(user.call("GET", f"/jobs?{query}"), times)
            assert await timed(probe.claim(0), claims) is None
            await user.call("POST", "/jobs", submission(placement={"host": probe.name}))
            await probe.run(await timed(probe.claim(0), claims))
        self.note(f"{label}: listing p95, ms", f"{max(map(p95_ms, listings.values())):.1f}", "< 50")
        self.note(f"{label}: claiming p95, ms", f"{p95_ms(claims):.1f}", "< 50")

    def add_past_jobs(self, count: int) -> None:
        fields = {"spec": document(JobSpec("run", ["true"])), "result": document(CLEAN)}
        with self.coordinator.store() as store:
            for first in range(0, count, 50_000):
                with store.database.write(durable=False) as session:
                    last = min(first + 50_000, count) - 1
                    session.run(PAST_JOBS, first=first, last=last, began=time.time() - 86400, **fields)
                time.sleep(0.3)  # Lets heartbeats have the write lock.
            if self.postgres:  # Over the time that so many jobs take, autovacuum would have done it.
                with store.database.read() as session:
                    session.run("VACUUM ANALYZE jobs")

    def replace_queue(self, count: int, spread: int) -> None:
        spec = JobSpec("run", ["true"])
        fields = {"kind": "run", "token_id": "stuck", "submitter": "stuck", "spec": document(spec)}
        fields |= dict.fromkeys(("bundle_blob", "bundle", "secrets"))
        with self.coordinator.store() as store, store.database.write(durable=False) as session:
            session.run("DELETE FROM jobs WHERE queue IS NOT NULL")
            for number in range(count):
                placement = Placement(gpu_name=f"model {number * spread}")
                wishes = {"needs": Needs.of(spec, placement).key, "placement": document(placement)}
                states.enqueue(session, submit_key=uuid.uuid4().hex, **wishes, **fields)


async def timed(call, times: list[float]):
    began = time.perf_counter()
    answer = await call
    times.append(time.perf_counter() - began)
    return answer


def p95_ms(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1] * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=("sqlite", "postgresql"))
    parser.add_argument("--agents", nargs="+", type=int, default=[100, 1000])
    parser.add_argument("--seconds", type=float, default=6, help="of each run of jobs")
    parser.add_argument("--past", type=int, default=1_000_000)
    parser.add_argument("--queued", type=int, default=10_000)
    args = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    columns = {}
    for database in args.databases or ("sqlite", "postgresql"):
        print(database, file=sys.stderr)
        with running_postgres() if database == "postgresql" else contextlib.nullcontext() as postgres:
            run = Run(args, postgres)
            run.measure()
        columns[database] = run.figures
    print(f"{'':<56}{''.join(f'{database:>12}' for database in columns)}  target")
    for name, target in run.figures:
        print(f"{name:<56}{''.join(f'{column[name, target]:>12}' for column in columns.values())}  {target}")
    print("CPU is the coordinator's, plus PostgreSQL's own.")


if __name__ == "__main__":
    main()
