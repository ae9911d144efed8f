"""How reports differ: between hosts, and on one host over time. Pure functions."""

from collections import defaultdict
from collections.abc import Iterable

from gpudoctor.checks.report import Report
from gpudoctor.remote.protocol import Drift, Host


def find_drift(hosts: Iterable[Host]) -> list[Drift]:
    """A host that lacks a component is left to its checks, and so is a Slurm login node."""
    names: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for host in hosts:
        if host.offer and not host.offer.checks_per_job:
            agent = {"gpudoctor": host.offer.version} if host.offer.version else {}
            for component, version in {**host.offer.report.versions, **agent}.items():
                names[component][version].append(host.name)
    return [_drift(component, found) for component, found in sorted(names.items()) if len(found) > 1]


def _drift(component: str, names: dict[str, list[str]]) -> Drift:
    usual = max(names, key=lambda version: (len(names[version]), version))
    others = {version: hosts for version, hosts in sorted(names.items()) if version != usual}
    odd = sum(map(len, others.values()))
    verb = "has" if odd == 1 else "have"
    message = f"{odd:,} of {odd + len(names[usual]):,} hosts {verb} another {component} than {usual}"
    return Drift(component, usual, others, message)


def report_changes(old: Report, new: Report) -> list[str]:
    """What an operator would call a change. Readings such as temperatures and durations are not."""
    before, after = _traits(old), _traits(new)
    return [
        f"{name}: {before.get(name, 'absent')} → {after.get(name, 'absent')}"
        for name in {**before, **after}
        if before.get(name) != after.get(name)
    ]


def _traits(report: Report) -> dict[str, str]:
    readiness = {True: "yes", False: "no", None: "not checked"}
    return {
        **{check.id: check.status for check in report.checks},
        **{f"{component} version": version for component, version in report.versions.items()},
        **{gpu.uuid: ", ".join([gpu.name, *sorted(gpu.problems)]) for gpu in report.gpus},
        **{f"ready for {purpose}": readiness[ready] for purpose, ready in report.ready.items()},
    }
