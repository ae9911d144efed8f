"""Each card's heat and power, as they are now."""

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
