"""The figures behind a profile's charts. Positions are percentages, so that a chart fits any width."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from gpudoctor.diagnosis.kernel_summaries import KernelSummary, summarize

_MOST_TICKS = 6
_PREFIXES = ("", "k", "M", "G", "T", "P", "E")


@dataclass
class LogAxis:
    """From 10 to the power `low` to 10 to the power `high`."""

    low: int
    high: int

    @classmethod
    def around(cls, values: Iterable[float]) -> "LogAxis":
        powers = [math.log10(value) for value in values]
        return cls(math.floor(min(powers) - 0.3), math.ceil(max(powers) + 0.1))

    def at(self, value: float) -> float:
        return 100 * (math.log10(value) - self.low) / (self.high - self.low)

    def ticks(self) -> list[tuple[float, str]]:
        powers = range(self.low, self.high + 1, math.ceil((self.high - self.low) / _MOST_TICKS))
        return [(self.at(10.0**power), scaled(10.0**power).replace(" ", "")) for power in powers]


@dataclass
class Roof:
    precision: str
    flops_per_s: float
    bytes_per_s: float

    @property
    def ridge(self) -> float:
        """The intensity from which compute, and not memory, sets the limit."""
        return self.flops_per_s / self.bytes_per_s


@dataclass
class Roofline:
    x: LogAxis
    y: LogAxis
    roofs: list[Roof]
    points: list[tuple[KernelSummary, float, float]]
    """Each kernel with its operations per byte and per second."""

    def foot(self, roof: Roof) -> tuple[float, float]:
        """Where the memory roof enters the chart."""
        intensity = max(10.0**self.x.low, 10.0**self.y.low / roof.bytes_per_s)
        return self.x.at(intensity), self.y.at(intensity * roof.bytes_per_s)


def roofline(shown: list[KernelSummary]) -> Roofline | None:
    """None unless some kernel has the metrics and did floating-point work."""
    points = []
    roofs: dict[str | None, Roof] = {}
    for kernel in shown:
        launch = kernel.typical
        figures = (
            launch.arithmetic_intensity,
            launch.flops_per_s,
            launch.peak_flops_per_s,
            launch.peak_bytes_per_s,
        )
        usable = [figure for figure in figures if figure and 1e-30 < figure < 1e30]
        if len(usable) == len(figures):
            intensity, flops_per_s, *peaks = usable
            points.append((kernel, intensity, flops_per_s))
            roofs.setdefault(launch.precision, Roof(launch.precision or "peak", *peaks))
    if not points:
        return None
    ridges = [roof.ridge for roof in roofs.values()]
    x = LogAxis.around([min(ridges) / 30, *ridges, *(intensity for _, intensity, _ in points)])
    tops = [roof.flops_per_s for roof in roofs.values()]
    y = LogAxis.around([min(tops) / 30, max(tops) * 1.5, *(flops for *_, flops in points)])
    return Roofline(x, y, list(roofs.values()), points)


def scaled(value: float) -> str:
    """66.9e12 as `66.9 T`, ready for a unit."""
    power = min(max(math.floor(math.log10(value) / 3 + 1e-9), 0), len(_PREFIXES) - 1)
    return f"{value / 1000**power:.3g} {_PREFIXES[power]}"


# Released names.
Kernel = KernelSummary
kernels = summarize
