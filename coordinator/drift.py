"""How reports differ: between hosts, and on one host over time. Pure functions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from gpudoctor.checks.report import Report
from gpudoctor.coordinator.health import is_deep
from gpudoctor.remote.protocol import Drift, Host

_ABSENT = "absent"
_QUIET = {"pass", "skip", _ABSENT}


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
    """What an operator would call a change.

    Readings are not, nor is a check that passes one time and does not apply or run the next.
    """
    deep = {check.id for check in old.checks if is_deep(check)}
    statuses = (
        f"{id}: {before} → {after}"
        for id, before, after in _differences(*({c.id: c.status for c in each.checks} for each in (old, new)))
        if {before, after} - _QUIET and not (after == _ABSENT and before == "warn" and id in deep)
    )
    cards = (
        f"GPU {index}: {before} → {after}" for index, before, after in _differences(_cards(old), _cards(new))
    )
    others = (
        f"{name}: {before} → {after}" for name, before, after in _differences(_traits(old), _traits(new))
    )
    has_burned = any(check.id == "burn.load" and not check.failing for check in new.checks)
    return [*(["load test"] if has_burned else []), *statuses, *cards, *_replaced(old, new), *others]


def _differences(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    for name in {**old, **new}:
        if old.get(name) != new.get(name):
            yield name, old.get(name, _ABSENT), new.get(name, _ABSENT)


def _cards(report: Report) -> dict[str, str]:
    """By index, which a split card's instances share."""
    states: dict[str, list[str]] = defaultdict(list)
    for gpu in report.gpus:
        states[str(gpu.index)] += [gpu.name.removeprefix("NVIDIA "), *sorted(gpu.problems)]
    return {index: ", ".join(dict.fromkeys(words)) for index, words in states.items()}


def _replaced(old: Report, new: Report) -> list[str]:
    before, places = {gpu.mig_parent or gpu.uuid for gpu in old.gpus}, {gpu.index for gpu in old.gpus}
    fresh = {gpu.index for gpu in new.gpus if (gpu.mig_parent or gpu.uuid) not in before}
    return [f"GPU {index}: another card" for index in sorted(fresh & places)]


def _traits(report: Report) -> dict[str, str]:
    readiness = {True: "yes", False: "no", None: "not checked"}
    return {
        **{f"{component} version": version for component, version in report.versions.items()},
        **{f"ready for {purpose}": readiness[ready] for purpose, ready in report.ready.items()},
    }
