"""Each card's links: PCIe, NVLink and the NVSwitch fabric."""

from gpudoctor.checks import cards, nvml_errors
from gpudoctor.checks.cards import RESET, CardOutcome, card_check, read
from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes import driver, fleet
from gpudoctor.checks.probes.driver import Card, Nvml
from gpudoctor.checks.registry import check

BUSY_PERCENT = 50
FABRIC_ABSENT, FABRIC_NOT_STARTED, FABRIC_COMPLETED = 0, 1, 3
FABRIC_UNHEALTHY, FABRIC_LIMITED = 2, 3
DEGRADED_BANDWIDTH_SHIFT, ROUTE_UNHEALTHY_SHIFT = 0, 4

_RESEAT = "Reboot the host. If the link stays narrow, have the card and its slot serviced."
_RETRAIN = f"{RESET}\nIf links stay down, have the GPU serviced."
_FABRIC_MANAGER = (
    "Restart the fabric manager: sudo systemctl restart nvidia-fabricmanager. If that fails, reboot."
)


@check(
    "gpu.pcie",
    driver.nvml,
    fleet.expectations,
    purposes=["fleet"],
    gpu=True,
    # The load comes first: a link that was busy a moment ago has not yet powered down.
    nvml_readings=["GetUtilizationRates", "GetCurrPcieLinkWidth", "GetMaxPcieLinkWidth"],
)
def pcie(nvml: Nvml, expected: FleetExpectations) -> Outcome:
    """Under load, the PCIe link has its full or its declared width."""
    declared = expected.pcie_width

    def judge(card: Card) -> CardOutcome:
        width, widest = read(card, "GetCurrPcieLinkWidth"), card.readings.get("GetMaxPcieLinkWidth")
        wanted = declared or widest
        if not (width and wanted):
            return CardOutcome("skip", "not checked, since it has no PCIe width")
        if width >= wanted:
            return CardOutcome("pass", f"PCIe x{width}")
        if widest and widest < wanted:
            return CardOutcome("fail", f"PCIe is at most x{widest}, and x{wanted} is expected", _RESEAT)
        if card.readings.get("GetUtilizationRates", {}).get("gpu", 0) >= BUSY_PERCENT:
            return CardOutcome(
                "fail" if declared else "warn", f"PCIe x{width} of x{wanted} under load", _RESEAT
            )
        if declared:
            action = f"A link may narrow while idle, so check again under load. If it fails then: {_RESEAT}"
            return CardOutcome("warn", f"PCIe x{width} while idle, and x{wanted} is expected", action)
        return CardOutcome("skip", f"PCIe x{width} of x{wanted}, not judged while idle")

    return cards.each_card(nvml, judge, advisory=not declared)


@check("gpu.nvlink", driver.nvml, fleet.expectations, purposes=["fleet"], gpu=True, nvml_readings=["NvLinks"])
def nvlink(nvml: Nvml, expected: FleetExpectations) -> Outcome:
    """As many NVLinks are up as declared, or else as on the host's other cards of that model."""

    def judge(card: Card) -> CardOutcome:
        links = read(card, "NvLinks")
        up = sum(links)
        if expected.nvlinks:
            if up < expected.nvlinks:
                return CardOutcome("fail", f"{up} NVLinks up, and {expected.nvlinks} are expected", _RETRAIN)
            return CardOutcome("pass", f"{up} NVLinks up")
        model = card.readings.get("GetName")
        peers = [sum(c.readings.get("NvLinks", ())) for c in nvml.cards if c.readings.get("GetName") == model]
        # A card with no link at all may just be the one beside a bridged pair.
        if expected.nvlinks is None and up < max(peers) and (up or sum(map(bool, peers)) > 2):
            return CardOutcome(
                "warn", f"{up} NVLinks up, where another card of its model has {max(peers)}", _RETRAIN
            )
        if not up:
            return CardOutcome("skip", "no NVLink is in use")
        if up < len(links):
            return CardOutcome(
                "skip", f"{up} of {len(links)} NVLinks up, not judged unless nvlinks is declared"
            )
        return CardOutcome("pass", f"all {up} NVLinks up")

    return cards.each_card(nvml, judge, advisory=not expected.nvlinks)


@card_check("gpu.fabric", "Fabric")
def fabric(card: Card) -> CardOutcome:
    """On an NVSwitch system, the card has joined the fabric and its routes are healthy."""
    info = read(card, "Fabric")
    state, mask, summary = info["state"], info.get("healthMask", 0), info.get("healthSummary")
    if state == FABRIC_ABSENT or (state == FABRIC_COMPLETED and info["status"] == nvml_errors.NOT_SUPPORTED):
        return CardOutcome("skip", "not part of an NVSwitch fabric")
    if state != FABRIC_COMPLETED:
        progress = "not started" if state == FABRIC_NOT_STARTED else "not finished"
        return CardOutcome("fail", f"has {progress} joining the fabric", _FABRIC_MANAGER)
    if info["status"]:
        return CardOutcome(
            "fail", f"could not join the fabric ({nvml_errors.describe(info['status'])})", _FABRIC_MANAGER
        )
    if summary == FABRIC_UNHEALTHY or _flag(mask, ROUTE_UNHEALTHY_SHIFT):
        return CardOutcome("fail", "its fabric connection is unhealthy", _RETRAIN)
    if summary == FABRIC_LIMITED or _flag(mask, DEGRADED_BANDWIDTH_SHIFT):
        return CardOutcome("warn", "its fabric bandwidth is reduced", _RETRAIN)
    return CardOutcome("pass", "has joined the fabric")


def _flag(mask: int, shift: int) -> bool:
    """Two bits: 0 is not supported, 1 true, 2 false."""
    return mask >> shift & 0x3 == 1
