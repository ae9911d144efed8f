"""Heat and power, against each card's own limits. A power cap is normal, and so are idle clocks."""

from gpudoctor.checks.cards import CardOutcome, read
from gpudoctor.checks.probes.driver import Card

SHUTDOWN, SLOWDOWN, MEMORY_MAX, GPU_MAX = (f"GetTemperatureThreshold {number}" for number in range(4))
MARGIN, SLOWDOWN_MARGIN = "GetMarginTemperature", "SlowdownMargin"
TEMPERATURE_READINGS = (
    *("Temperature", "MemoryTemperature", MARGIN, SLOWDOWN_MARGIN),
    *(SHUTDOWN, SLOWDOWN, MEMORY_MAX, GPU_MAX),
)
# The bits of nvmlClocksEventReasons.
IDLE, HARDWARE, SOFTWARE_THERMAL, HARDWARE_THERMAL, POWER_BRAKE = 0x1, 0x8, 0x20, 0x40, 0x80

_COOLING = "Have the cooling serviced: fans, airflow and inlet temperature."
_POWER = "Have the power supply and cables serviced."
_COOLING_OR_POWER = "Have the cooling and power supply serviced."
_SLOWDOWNS = {
    HARDWARE_THERMAL: CardOutcome("warn", "the hardware is slowing it down for heat", _COOLING),
    POWER_BRAKE: CardOutcome("warn", "the power brake is slowing it down", _POWER),
    HARDWARE: CardOutcome("warn", "the hardware is slowing it down", _COOLING_OR_POWER),
    SOFTWARE_THERMAL: CardOutcome("warn", "the driver is slowing it down for heat", _COOLING),
}


def judge_clock_events(reasons: int) -> CardOutcome:
    if reasons & IDLE:  # The driver holds nothing back on a card that has no work.
        reasons &= ~SOFTWARE_THERMAL
    found = (outcome for reason, outcome in _SLOWDOWNS.items() if reasons & reason)
    return next(found, CardOutcome("pass", "not slowed by heat or the power brake"))


def judge_temperature(card: Card) -> CardOutcome:
    degrees, known = read(card, "Temperature"), card.readings.get
    # A limit of 0 is one that the card does not know.
    hard = known(SLOWDOWN) or _slowdown_limit_from_margins(card, degrees) or known(SHUTDOWN)
    soft, memory_limit, margin = known(GPU_MAX), known(MEMORY_MAX), known(MARGIN)
    if hard and degrees >= hard:
        return CardOutcome("fail", f"{degrees} °C, and its limit is {hard} °C", _COOLING)
    if soft and degrees > soft:
        return CardOutcome("warn", f"{degrees} °C, and it is made to run at up to {soft} °C", _COOLING)
    if memory_limit and (memory := known("MemoryTemperature", 0)) > memory_limit:
        return CardOutcome("warn", f"memory at {memory} °C, and its limit is {memory_limit} °C", _COOLING)
    if margin is not None and margin < 0:
        return CardOutcome("warn", f"{degrees} °C, which is {-margin} °C past its nearest limit", _COOLING)
    if hard or soft:
        return CardOutcome("pass", f"{degrees} °C, limit {hard or soft} °C")
    if margin is not None:
        return CardOutcome("pass", f"{degrees} °C, {margin} °C below its nearest limit")
    return CardOutcome("skip", f"{degrees} °C, not checked, since the card names no limit")


def _slowdown_limit_from_margins(card: Card, degrees: int) -> int | None:
    """From Ada on, NVML is dropping absolute limits for the margin at which the card slows, such as -2."""
    margin, slows_at = card.readings.get(MARGIN), card.readings.get(SLOWDOWN_MARGIN)
    if margin is None or slows_at is None or slows_at > 0:
        return None
    return int(degrees + margin - slows_at)
