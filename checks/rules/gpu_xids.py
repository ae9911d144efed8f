"""The driver's Xid and SXid events in the kernel log."""

from collections.abc import Sequence

from gpudoctor.checks import cards
from gpudoctor.checks.cards import CardOutcome
from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes import driver, fleet
from gpudoctor.checks.probes.driver import Nvml
from gpudoctor.checks.probes.fleet import Bus
from gpudoctor.checks.probes.kernel_log import KernelLog, XidEvent, kernel_log
from gpudoctor.checks.registry import check

RECOVERY_CHANGED = 154
_GET_ACCESS = "Run as root, or as a member of the group systemd-journal; give a container /dev/kmsg."


@check("gpu.xid", kernel_log, driver.nvml, fleet.bus, fleet.expectations, purposes=["fleet"], gpu=True)
def xid(log: KernelLog | None, nvml: Nvml, bus: Bus, expected: FleetExpectations) -> Outcome:
    """The kernel log has no recent Xid or SXid of a hardware fault. Those of faulty programs do not count."""
    if log is None:
        return cards.NO_GPU
    by_slot = {cards.slot_of(card): card for card in nvml.cards}
    events: dict[tuple[int, ...], list[XidEvent]] = {}
    for event in log.events:
        if event.code not in expected.ignore_xids:
            events.setdefault(cards.slot(event.address), []).append(event)
    faults: list[cards.Judged] = []
    for place, logged in events.items():
        card = by_slot.get(place)
        for fault in faults_among(logged, named=card is not None):
            # The log is the whole machine's, and so are its switches.
            if card is None and bus.confined and not logged[0].of_switch:
                fault = fault._replace(status="warn", text=f"{fault.text}, on a card not visible from here")
            faults.append((card, fault))
    codes = [event.code for logged in events.values() for event in logged]
    counts = {str(code): codes.count(code) for code in sorted(set(codes))}
    if faults:
        unchecked = [(None, CardOutcome("skip", log.gap))] if log.gap else []
        outcome = cards.summed_up([*faults, *unchecked])
    elif log.gap:
        outcome = Outcome("skip", f"Not checked: {log.gap}.", None if log.source else _GET_ACCESS)
    else:
        harmless = f"; logged, but no fault of the GPU: {', '.join(counts)}" if counts else ""
        outcome = Outcome(
            "pass", f"No hardware Xid in the last {expected.xid_window_minutes:g} min{harmless}."
        )
    return outcome.noting(source=log.source, gap=log.gap, xids=counts)


def faults_among(events: Sequence[XidEvent], *, named: bool) -> list[CardOutcome]:
    """The latest of each fault of one card or switch. A new recovery action replaces those before it."""
    from gpudoctor.checks.sxids import describe_sxid
    from gpudoctor.checks.xids import describe_xid

    latest = {}
    for event in events:
        described = (describe_sxid if event.of_switch else describe_xid)(event.code, event.detail)
        severity = None if event.code == RECOVERY_CHANGED else described.kind.severity
        latest[event.code, severity] = event, described
    return [
        CardOutcome(
            described.kind.severity,
            f"{'SXid' if event.of_switch else 'Xid'} {event.code}{'' if named else f' at {event.address}'} "
            f"({described.title}) {max(event.age_s, 0) / 60:.0f} min ago",
            described.kind.action,
        )
        for event, described in latest.values()
        if described.kind.severity != "info"
    ]
