"""What a host's next report does not say again: failed deep checks, lost cards and measured rates.

The coordinator keeps these, and writes them into each report that it stores. Pure functions.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from gpudoctor.checks.report import CheckResult, Gpu, Report
from gpudoctor.coordinator.health import LOST_GPUS, is_deep
from gpudoctor.remote.protocol import Offer
from gpudoctor.text import plural


@dataclass
class StandingFailure:
    check: CheckResult
    cards: list[str]
    """The UUIDs of the cards that have yet to pass it. Empty if it is the whole host's."""
    environment: str | None = None


@dataclass
class Standing:
    failures: list[StandingFailure] = field(default_factory=list)
    cards: list[Gpu] = field(default_factory=list)
    """Those that the host should have, each with its latest rates."""


def updated(standing: Standing, offer: Offer) -> Standing:
    if offer.checks_per_job:  # Its reports are of a login node.
        return Standing()
    fresh = list(_fresh_failures(offer))
    older = (_unresolved(failure, offer, fresh) for failure in standing.failures)
    return Standing([*filter(None, older), *fresh], _cards_to_expect(standing.cards, offer.report))


def applied(standing: Standing, offer: Offer, host: str) -> Offer:
    """`standing` must have been updated with `offer`, which is returned itself if it says it all."""
    report, present = offer.report, _cards(offer.report.gpus)
    older = [
        failure
        for failure in standing.failures
        if failure.check not in _checks_in(offer, failure.environment)
        and (not failure.cards or present.keys() & failure.cards)
    ]
    lost = [card for card in standing.cards if card.uuid not in present] if _lists_cards(report) else []
    rates = {card.uuid: card.rates for card in standing.cards if card.rates}
    if not (older or lost or rates):
        return offer

    def marked(gpu: Gpu) -> Gpu:
        ids = (each.check.id for each in older if _card_of(gpu) in each.cards)
        problems = list(dict.fromkeys([*gpu.problems, *ids]))
        return dataclasses.replace(gpu, problems=problems, rates=rates.get(gpu.uuid, {}))

    def stood_in(environment: str | None) -> list[CheckResult]:
        return [_as_standing(each.check, host) for each in older if each.environment == environment]

    failures = [*stood_in(None), *([_lost_check(lost, len(present), host)] if lost else [])]
    report = dataclasses.replace(
        report,
        ok=report.ok and not any(check.level == "fatal" for check in failures),
        checks=_with_failures(report.checks, failures),
        ready=_less_ready(report.ready, failures),
        ready_without_gpu=_less_ready(report.ready_without_gpu, (each for each in failures if not each.gpu)),
        gpus=list(map(marked, report.gpus)),
        lost_gpus=[dataclasses.replace(card, problems=[LOST_GPUS]) for card in lost] or report.lost_gpus,
    )
    return dataclasses.replace(
        offer,
        report=report,
        gpus=list(map(marked, offer.gpus)),
        environments={name: _less_ready(ready, stood_in(name)) for name, ready in offer.environments.items()},
        python_checks={
            name: _with_failures(own, stood_in(name)) for name, own in offer.python_checks.items()
        },
    )


def _card_of(gpu: Gpu) -> str:
    return gpu.mig_parent or gpu.uuid


def _cards(gpus: Iterable[Gpu]) -> dict[str, Gpu]:
    return {_card_of(gpu): gpu for gpu in gpus}


def _checks_in(offer: Offer, environment: str | None) -> list[CheckResult]:
    return offer.report.checks if environment is None else offer.python_checks.get(environment, [])


def _fresh_failures(offer: Offer) -> Iterator[StandingFailure]:
    for environment in (None, *offer.python_checks):
        for check in _checks_in(offer, environment):
            if check.failing and is_deep(check):
                failing = (gpu for gpu in (*offer.report.gpus, *offer.gpus) if check.id in gpu.problems)
                yield StandingFailure(check, [] if environment else list(_cards(failing)), environment)


def _unresolved(
    failure: StandingFailure, offer: Offer, fresh: Sequence[StandingFailure]
) -> StandingFailure | None:
    """What is left of it: a card is done with it once it has passed that test, or has failed it anew."""
    test = (failure.check.id, failure.environment)
    if failure.environment is not None and failure.environment not in offer.environments:
        return None
    again = next((each for each in _checks_in(offer, failure.environment) if each.id == test[0]), None)
    if again is None:
        return failure
    anew = [each for each in fresh if (each.check.id, each.environment) == test]
    if not failure.cards:
        return None if again.status == "pass" or any(not each.cards for each in anew) else failure
    done = {*_cards_that_passed(again, offer), *(card for each in anew for card in each.cards)}
    left = [card for card in failure.cards if card not in done]
    return dataclasses.replace(failure, cards=left) if left else None


def _cards_that_passed(check: CheckResult, offer: Offer) -> Iterable[str]:
    """A check can pass, or fail for one card, without having reached another that was busy or hidden."""
    match check.evidence:
        case {"proved": list(uuids)}:
            return _cards(gpu for gpu in offer.report.gpus if gpu.uuid in uuids)
        case {"cards": list(cards)}:
            passed = [card for card in cards if isinstance(card, dict) and card.get("status") == "pass"]
            return [str(card.get("uuid")) for card in passed]
    return _cards(offer.gpus) if check.status == "pass" else ()


def _lists_cards(report: Report) -> bool:
    return not any(check.id == "agent.doctor" for check in report.checks)


def _cards_to_expect(known: Sequence[Gpu], report: Report) -> list[Gpu]:
    """A new card takes the place of a missing one, and a declared gpu_count that is met settles it."""
    rates = {card.uuid: card.rates for card in known}
    present = [
        dataclasses.replace(
            gpu, uuid=uuid, mig_parent=None, problems=[], rates=gpu.rates or rates.get(uuid, {})
        )
        for uuid, gpu in _cards(report.gpus).items()
    ]
    if any(c.id == "fleet.gpus" and c.status == "pass" and "gpu_count" in c.evidence for c in report.checks):
        return present
    listed, places = {card.uuid for card in present}, {card.index for card in present}
    missing = sorted(
        (card for card in known if card.uuid not in listed), key=lambda card: card.index in places
    )
    return [*present, *missing[: max(len(known) - len(present), 0)]]


def _as_standing(check: CheckResult, host: str) -> CheckResult:
    option = "--burn 10" if check.id.startswith("burn.") else "--deep"
    ways_out = f"Test it again: gpudoctor hosts check {host} {option}\nOr: gpudoctor hosts clear {host}"
    return dataclasses.replace(
        check,
        summary=f"{check.summary} That was an earlier test, and it stands until that test passes.",
        fix=f"{check.fix or ''}\n{ways_out}".strip(),
    )


def _lost_check(lost: Sequence[Gpu], present: int, host: str) -> CheckResult:
    names = "; ".join(f"GPU {card.index} ({card.name}, {card.uuid})" for card in lost)
    return CheckResult(
        LOST_GPUS,
        "fail",
        "fatal",
        f"It lists {plural(present, 'card')}, and had {present + len(lost)}. Lost: {names}.",
        "Reboot the host. If a card stays away, have it serviced.\n"
        f"If it was removed on purpose: gpudoctor hosts clear {host}",
        purposes=["fleet"],
        gpu=True,
    )


def _with_failures(checks: Sequence[CheckResult], failures: Iterable[CheckResult]) -> list[CheckResult]:
    """One result for each id, since a test may have failed for different cards at different times."""
    by_id = {check.id: check for check in checks}
    for failure in failures:
        if (other := by_id.get(failure.id)) and other.failing:
            purposes = list(dict.fromkeys([*other.purposes, *failure.purposes]))
            summary = f"{other.summary} {failure.summary}"
            failure = dataclasses.replace(failure, summary=summary, purposes=purposes)
        by_id[failure.id] = failure
    return list(by_id.values())


def _less_ready(ready: Mapping[str, bool | None], failures: Iterable[CheckResult]) -> dict[str, bool | None]:
    broken = {purpose for check in failures for purpose in check.purposes}
    return {purpose: False if purpose in broken else is_ready for purpose, is_ready in ready.items()}
