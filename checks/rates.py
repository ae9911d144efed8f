"""What the load test measures, and when a card counts as slower than others of its model."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from gpudoctor.errors import UsageError

LONGEST_BURN_S = 3600


class Measure(NamedTuple):
    title: str
    unit: str
    slow_below: float
    """As a share of the usual rate."""


# A healthy card loses up to a third of its PCIe rate to a distant CPU socket; a narrower link costs half.
MEASURES = {
    "matrix_tflops": Measure("matrix products", "TFLOP/s", 0.85),
    "memory_gb_per_s": Measure("memory copies", "GB/s", 0.85),
    "to_gpu_gb_per_s": Measure("copies to the GPU", "GB/s", 0.6),
    "from_gpu_gb_per_s": Measure("copies from the GPU", "GB/s", 0.6),
}

Rates = Mapping[str, float]


def checked_burn_s(seconds: float) -> float:
    if not 1 <= seconds <= LONGEST_BURN_S:
        raise UsageError(f"--burn {seconds:g} is out of range.", f"Give 1 to {LONGEST_BURN_S} seconds.")
    return seconds


def usual_rates(cards: Iterable[tuple[str, Rates]]) -> dict[str, dict[str, float]]:
    """By model, the median of each rate. Of two cards it is the faster one's, so the other can be slow."""
    seen: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for model, rates in cards:
        for name in rates.keys() & MEASURES.keys():
            seen[model][name].append(rates[name])
    return {
        model: {name: sorted(values)[len(values) // 2] for name, values in by_name.items()}
        for model, by_name in seen.items()
    }


def shortfalls(rates: Rates, usual: Rates) -> Iterator[tuple[str, str]]:
    """The name of each rate that is too low, with a phrase that says so."""
    for name, measure in MEASURES.items():
        if name in rates and 0 <= rates[name] < measure.slow_below * usual.get(name, 0):
            share = f"{rates[name] / usual[name]:.0%} of its model's usual {figure(usual[name])}"
            yield name, f"{measure.title} at {figure(rates[name])} {measure.unit}, {share}"


def describe_rates(rates: Rates) -> str:
    known = ((measure, rates[name]) for name, measure in MEASURES.items() if name in rates)
    return ", ".join(f"{measure.title} {figure(rate)} {measure.unit}" for measure, rate in known)


def figure(rate: float) -> str:
    return f"{rate:,.{0 if rate >= 100 else 1}f}"
