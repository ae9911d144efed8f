"""The fleet at a glance: its hosts worst first, their common troubles, and one mark for each check."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import msgspec

from gpudoctor.checks.report import CheckResult, Gpu, Report
from gpudoctor.coordinator.health import LOST_GPUS, is_deep
from gpudoctor.coordinator.store import Store
from gpudoctor.coordinator.store.hosts import whole_offers
from gpudoctor.remote.protocol import HOST_STATUSES, Drift, Host

_BAD_MARKS = ("fail", "unknown", "warn", "minor")
MARKS = (*_BAD_MARKS, "pass", "skip")
"""Worst first. `minor` is a failure that leaves the host able to run programs, such as a missing tool."""
_FIRST_FAMILIES = ("gpu", "driver", "host", "fleet", "burn", "tools", "compat", "cuda")
_MOST_CHECKS = 120


class _Check(msgspec.Struct):
    id: str
    status: str
    purposes: list[str] = []


class _Report(msgspec.Struct):
    checks: list[_Check] = []


class _Offer(msgspec.Struct):
    """Just enough of an offer to draw its marks. Skipping the evidence makes it quick to read."""

    report: _Report


@dataclass
class Matrix:
    families: dict[str, list[str]]
    """The ids of the checks, by their first word."""
    marks: dict[str, dict[str, str]]
    """By host and check. A check that a host did not report has no mark."""


def mark(check: CheckResult | _Check) -> str:
    is_minor = check.status == "fail" and "fleet" not in check.purposes and "run" not in check.purposes
    return "minor" if is_minor else check.status


def _checks(host: Host) -> list[CheckResult]:
    return host.offer.report.checks if host.offer else []


def worst_checks(host: Host) -> list[CheckResult]:
    return worst_first(_checks(host))


def worst_first(checks: list[CheckResult]) -> list[CheckResult]:
    return sorted(checks, key=lambda check: (MARKS.index(mark(check)), not check.gpu))


def can_be_cleared(host: Host) -> bool:
    in_environments = host.offer.python_checks.values() if host.offer else ()
    checks = (check for own in (_checks(host), *in_environments) for check in own if check.failing)
    return any(is_deep(check) or check.id == LOST_GPUS for check in checks)


def all_gpus(report: Report) -> list[tuple[Gpu, bool]]:
    """Each with whether it is lost."""
    rows = [*((gpu, False) for gpu in report.gpus), *((gpu, True) for gpu in report.lost_gpus)]
    return sorted(rows, key=lambda row: row[0].index)


def severity(host: Host, has_drifted: bool) -> tuple[int, bool, list[int], bool]:
    """A key that sorts hosts worst first: by status, slow cards, the number of bad marks, and drift."""
    marks = [mark(check) for check in _checks(host)]
    counts = [-marks.count(each) for each in _BAD_MARKS]
    return HOST_STATUSES.index(host.status), not host.outliers, counts, not has_drifted


def troubles(hosts: list[Host]) -> list[tuple[str, str, int]]:
    """Each check that does not pass, with its mark and its number of hosts."""
    counts = Counter((check.id, mark(check)) for host in hosts for check in _checks(host))
    found = [(check, its_mark, count) for (check, its_mark), count in counts.items()]
    return sorted(found, key=lambda each: (MARKS.index(each[1]), -each[2], each[0]))


def drifted_versions(drifts: list[Drift]) -> dict[str, list[str]]:
    """By host, the versions in which it differs from most."""
    by_host = defaultdict(list)
    for drift in drifts:
        for version, names in drift.others.items():
            for name in names:
                by_host[name].append(f"{drift.component} {version}")
    return dict(by_host)


def drift_of(name: str, drifts: list[Drift]) -> list[tuple[Drift, str]]:
    """Where the host differs from most, with its own version."""
    return [(drift, version) for drift in drifts for version, names in drift.others.items() if name in names]


def matches_search(host: Host, search: str) -> bool:
    """Any part of a name, a GPU, a label or a version. In NAME=VALUE, a version may lack its last parts."""
    offer, search = host.offer, search.casefold()
    labels = offer.labels if offer else {}
    versions = offer.report.versions | {"gpudoctor": offer.version} if offer else {}
    name, is_pair, value = (part.strip() for part in search.partition("="))
    if not is_pair:
        gpus = (gpu.name for gpu in (offer.report.gpus if offer else ()))
        pairs = (f"{key} {text}" for key, text in (*labels.items(), *versions.items()))
        return any(search in each.casefold() for each in (host.name, *gpus, *pairs))
    start = f"{value.removesuffix('.')}." if value else ""
    return any(
        key.casefold() == name and value in ("", text.casefold()) for key, text in labels.items()
    ) or any(
        key.casefold() == name and f"{text.casefold()}.".startswith(start) for key, text in versions.items()
    )


def matrix(store: Store, hosts: list[Host]) -> Matrix:
    """A listing leaves out what passed, and a pass is never assumed, so the whole reports are read."""
    marks = {
        name: {check.id: mark(check) for check in msgspec.json.decode(offer, type=_Offer).report.checks}
        for name, offer in whole_offers(store, [host.name for host in hosts]).items()
    }
    families: dict[str, list[str]] = defaultdict(list, {family: [] for family in _FIRST_FAMILIES})
    for check, _ in Counter(check for own in marks.values() for check in own).most_common(_MOST_CHECKS):
        families[check.partition(".")[0]].append(check)
    return Matrix({family: sorted(checks) for family, checks in families.items() if checks}, marks)
