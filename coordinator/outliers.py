"""Compares the load test's rates among the fleet's cards of one model. Pure functions."""

from collections.abc import Iterable, Iterator, Mapping

from gpudoctor.checks.rates import Rates, shortfalls, usual_rates
from gpudoctor.checks.report import Gpu
from gpudoctor.remote.protocol import Offer, Outlier


def measured_cards(offer: Offer | None) -> Iterator[Gpu]:
    return (gpu for gpu in (offer.report.gpus if offer else ()) if gpu.rates)


def usual_by_model(offers: Iterable[Offer | None]) -> dict[str, dict[str, float]]:
    return usual_rates((gpu.name, gpu.rates) for offer in offers for gpu in measured_cards(offer))


def outliers_of(offer: Offer | None, usual: Mapping[str, Rates]) -> list[Outlier]:
    return [
        Outlier(gpu.index, gpu.uuid, name, gpu.rates[name], usual[gpu.name][name], f"GPU {gpu.index}: {text}")
        for gpu in measured_cards(offer)
        for name, text in shortfalls(gpu.rates, usual.get(gpu.name, {}))
    ]
