"""The load test's rates as plots: for each model and measure, where the fleet's cards lie."""

from collections import Counter, defaultdict
from dataclasses import dataclass

from gpudoctor.checks.rates import MEASURES, Measure, figure
from gpudoctor.checks.report import Gpu
from gpudoctor.coordinator.outliers import measured_cards, usual_by_model
from gpudoctor.remote.protocol import Host, Outlier

_AXIS_END = 1.25
"""As a share of the usual rate. A faster card is drawn at the end."""


@dataclass
class Dot:
    """The cards that lie at one percent of the axis."""

    percent: int
    radius: float
    is_slow: bool
    title: str


@dataclass
class RatePlot:
    measure: Measure
    usual: str
    dots: list[Dot]
    usual_percent: float = 100 / _AXIS_END

    @property
    def slow_percent(self) -> float:
        return self.usual_percent * self.measure.slow_below


@dataclass
class ModelSpeed:
    name: str
    cards: int
    plots: list[RatePlot]
    outliers: list[tuple[str, Outlier]]
    """Each with its host's name."""


def models(hosts: list[Host]) -> list[ModelSpeed]:
    usual = usual_by_model(host.offer for host in hosts)
    by_model: dict[str, list[tuple[Host, Gpu]]] = defaultdict(list)
    for host in hosts:
        for gpu in measured_cards(host.offer):
            by_model[gpu.name].append((host, gpu))
    return [_model(name, cards, usual.get(name, {})) for name, cards in sorted(by_model.items())]


def _model(name: str, cards: list[tuple[Host, Gpu]], usual: dict[str, float]) -> ModelSpeed:
    plots = [_plot(measure, cards, usual[measure]) for measure in MEASURES if usual.get(measure, 0) > 0]
    outliers = [(host.name, each) for host, gpu in cards for each in host.outliers if each.uuid == gpu.uuid]
    return ModelSpeed(
        name, len(cards), plots, sorted(outliers, key=lambda pair: pair[1].rate / pair[1].usual)
    )


def _plot(name: str, cards: list[tuple[Host, Gpu]], usual: float) -> RatePlot:
    measure = MEASURES[name]
    counts: Counter[tuple[int, bool]] = Counter()
    titles = {}
    for host, gpu in cards:
        if (rate := gpu.rates.get(name)) is not None:
            place = round(100 * min(max(rate / usual / _AXIS_END, 0), 1)), rate < measure.slow_below * usual
            counts[place] += 1
            titles[place] = f"{host.name}, GPU {gpu.index}: {figure(rate)} {measure.unit}"
    dots = [
        Dot(place[0], min(4 * count**0.25, 12), place[1], titles[place] + _and_others(count - 1))
        for place, count in counts.most_common()
    ]
    return RatePlot(measure, figure(usual), dots)


def _and_others(count: int) -> str:
    return f", and {count:,} more like it" if count else ""
