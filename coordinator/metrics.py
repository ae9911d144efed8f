"""What Prometheus scrapes. The gauges come from the database, so every replica gives the same."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from gpudoctor.coordinator.store import Store, hosts, jobs
from gpudoctor.coordinator.store.session import Event
from gpudoctor.remote.protocol import HOST_STATUSES, Host

_USUAL_OUTCOMES = (
    "finished clean",
    "finished findings",
    "finished inconclusive",
    "finished error",
    "cancelled inconclusive",
    "lost error",
)


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        # Zeros let increase() see the first of each.
        self._outcomes = Counter(dict.fromkeys(_USUAL_OUTCOMES, 0))
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def notice(self, event: Event) -> None:
        if event.topic == "outcome":
            self._outcomes[event.subject] += 1

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._fleet()
        yield from self._jobs()

    def _fleet(self) -> Iterator[Metric]:
        fleet = hosts.list_hosts(self._store)
        counts = Counter[str](host.status for host in fleet.hosts)
        totals = GaugeMetricFamily("gpudoctor_hosts", "Hosts by status.", labels=["status"])
        for name in HOST_STATUSES:
            totals.add_metric([name], counts[name])
        status = GaugeMetricFamily(
            "gpudoctor_host_status", "1 for each host's status.", labels=["host", "status"]
        )
        failing = GaugeMetricFamily(
            "gpudoctor_host_check_failing", "1 for each check that fails on a host.", labels=["host", "check"]
        )
        for host in fleet.hosts:
            status.add_metric([host.name, host.status], 1)
            for check in dict.fromkeys(host.failing):
                failing.add_metric([host.name, check], 1)
        drift = GaugeMetricFamily(
            "gpudoctor_drifting_hosts", "Hosts whose version differs from most.", labels=["component"]
        )
        for found in fleet.drift:
            drift.add_metric([found.component], sum(map(len, found.others.values())))
        yield from (totals, status, failing, drift, *_by_host(fleet.hosts))

    def _jobs(self) -> Iterator[Metric]:
        queues = jobs.queue_lengths(self._store)
        stuck = sum(
            size for key, size in queues.items() if self._store.fleet.why_waiting(key).no_host_can_run
        )
        leased, longest_wait_s = jobs.backlog(self._store)
        yield GaugeMetricFamily("gpudoctor_jobs_queued", "Jobs that wait for a host.", sum(queues.values()))
        yield GaugeMetricFamily("gpudoctor_jobs_unrunnable", "Queued jobs that no host can run.", stuck)
        yield GaugeMetricFamily("gpudoctor_jobs_running", "Jobs that a host holds.", leased)
        yield GaugeMetricFamily(
            "gpudoctor_longest_wait_seconds", "The oldest queued job's age.", longest_wait_s
        )
        ended = CounterMetricFamily(
            "gpudoctor_jobs_ended", "Jobs that ended since this replica started.", labels=["state", "verdict"]
        )
        for outcome, count in list(self._outcomes.items()):
            ended.add_metric(outcome.split(), count)
        yield ended


def _by_host(fleet: list[Host]) -> Iterator[Metric]:
    gpus = GaugeMetricFamily("gpudoctor_host_gpus", "GPUs that each host offers.", labels=["host"])
    slow = GaugeMetricFamily("gpudoctor_host_slow_gpus", "Outliers of the load test.", labels=["host"])
    drained = GaugeMetricFamily("gpudoctor_host_drained", "1 while a host is drained.", labels=["host"])
    for host in fleet:
        gpus.add_metric([host.name], len(host.offer.gpus) if host.offer else 0)
        slow.add_metric([host.name], len({outlier.uuid for outlier in host.outliers}))
        drained.add_metric([host.name], host.drained)
    yield from (gpus, slow, drained)
