"""Each card's heat and power, as they are now."""

from gpudoctor.checks import heat
from gpudoctor.checks.cards import CardOutcome, card_check, read
from gpudoctor.checks.heat import TEMPERATURE_READINGS, judge_clock_events, judge_temperature
from gpudoctor.checks.probes.driver import Card


@card_check("gpu.slowdown", "ClockEvents", advisory=True)
def slowdown(card: Card) -> CardOutcome:
    """Neither heat nor the power brake holds the clocks down."""
    return judge_clock_events(read(card, "ClockEvents"))


@card_check("gpu.temperature", *TEMPERATURE_READINGS)
def temperature(card: Card) -> CardOutcome:
    """The GPU and its memory are cooler than the card's own limits."""
    return judge_temperature(card)


# Released names.
SHUTDOWN, SLOWDOWN, MEMORY_MAX, GPU_MAX = heat.SHUTDOWN, heat.SLOWDOWN, heat.MEMORY_MAX, heat.GPU_MAX
MARGIN, SLOWDOWN_MARGIN = heat.MARGIN, heat.SLOWDOWN_MARGIN
IDLE, HARDWARE, POWER_BRAKE = heat.IDLE, heat.HARDWARE, heat.POWER_BRAKE
SOFTWARE_THERMAL, HARDWARE_THERMAL = heat.SOFTWARE_THERMAL, heat.HARDWARE_THERMAL
