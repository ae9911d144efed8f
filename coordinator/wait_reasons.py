"""Says why a queued job has not started. Pure functions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from gpudoctor.coordinator.matching import Candidate, Needs, Traits, may_share, mismatch, usable_gpus
from gpudoctor.text import plural

REASONS_SHOWN = 3


class Wait(NamedTuple):
    reason: str
    no_host_can_run: bool = False


def explain_wait(needs: Needs, asked: Mapping[Traits | None, Sequence[Candidate]]) -> Wait:
    """`asked` holds the host that the job names, or else every host, by their traits."""
    never, not_now = [], []
    for traits, hosts in asked.items():
        if traits and (reason := mismatch(needs, traits)):
            never.append((hosts[0].name, reason, len(hosts)))
            continue
        for host in hosts:
            if not (reason := _hindrance(needs, host)):
                return Wait(f"Waiting for a free {'GPU' if needs.gpus else 'host'}.")
            not_now.append((host.name, reason, 1))
    if not_now:
        return Wait(f"Waiting for a host: {_tally(not_now)}.")
    why = _tally(never) or f"none is named '{needs.host}'"
    return Wait(f"No host can run this job: {why}.", no_host_can_run=True)


def _hindrance(needs: Needs, host: Candidate) -> str | None:
    """Why a host that suits the job cannot take it now."""
    if host.offline:
        return "is offline"
    if host.drained:
        return "is drained"
    if host.offer is None:
        return "has not reported yet"
    if not host.offer.assigns_gpus and len(usable_gpus(needs, host)) < needs.gpus:
        return "is unhealthy"
    if host.paused:
        return f"is paused ({host.paused})"
    if host.offer.assigns_gpus or len(usable_gpus(needs, host) - set(host.offer.busy_gpus)) >= needs.gpus:
        return None
    if not may_share(needs):
        return f"has its GPU held by another process (even with share_gpus, a {needs.kind} needs it alone)"
    held = "has its GPU held by another process (to use it anyway, set share_gpus in that agent's settings)"
    return None if host.offer.shares_gpus else held


def _tally(reasons: Iterable[tuple[str, str, int]]) -> str:
    """From (name, reason, number of hosts) to `gpu-1 is offline; gpu-2 (like 4 others) is drained`."""
    counts: Counter[str] = Counter()
    first: dict[str, str] = {}
    for name, reason, hosts in reasons:
        counts[reason] += hosts
        first.setdefault(reason, name)
    phrases = []
    for reason, count in counts.most_common(REASONS_SHOWN):
        others = f" (like {plural(count - 1, 'other')})" if count > 1 else ""
        phrases.append(f"{first[reason]}{others} {reason}")
    return "; ".join(phrases)
