"""Judging each card by its NVML readings, and summing the cards up in one outcome."""

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from gpudoctor.checks import nvml_errors
from gpudoctor.checks.outcome import FAILING, Outcome, Status
from gpudoctor.checks.probes import driver
from gpudoctor.checks.probes.driver import Card, Nvml
from gpudoctor.checks.registry import Check, check

RESET = "Reset the GPU: end its programs, then run: sudo nvidia-smi --gpu-reset -i {gpus}"
REBOOT = "Reboot the host."
SERVICE = "Have the GPU serviced. Collect a report first: sudo nvidia-bug-report.sh"
NO_GPU = Outcome("skip", "NVML lists no GPU.")

_WORST_FIRST: tuple[Status, ...] = ("fail", "unknown", "warn", "pass", "skip")


class CardOutcome(NamedTuple):
    """What one check says of one card. In `action`, {gpus} stands for the cards that need it."""

    status: Status
    text: str
    action: str | None = None
    whole_host: bool = False


NOT_REPORTED = CardOutcome("skip", "not checked, since the card or driver does not report it")
_LOST = CardOutcome("skip", "not checked, since the card is lost")  # gpu.present fails for it.

Judged = tuple[Card | None, CardOutcome]
"""An outcome with its card, or with None if it is about no card that NVML lists."""


class Unread(Exception):
    """NVML gave this error code for a reading, or None: no answer at all."""

    def __init__(self, code: int | None) -> None:
        self.code = code


def read(card: Card, reading: str) -> Any:
    """A reading without which the card cannot be judged."""
    if reading not in card.readings:
        raise Unread(card.errors.get(reading, card.errors.get("Handle")))
    return card.readings[reading]


def card_check(
    id: str, *readings: str, advisory: bool = False
) -> Callable[[Callable[[Card], CardOutcome]], Check]:
    """Make a check for the `fleet` purpose of a function that judges one card."""

    def declare(judge: Callable[[Card], CardOutcome]) -> Check:
        @functools.wraps(judge)
        def judge_all(nvml: Nvml) -> Outcome:
            return each_card(nvml, judge, advisory=advisory)

        return check(id, driver.nvml, purposes=["fleet"], gpu=True, nvml_readings=readings)(judge_all)

    return declare


def each_card(nvml: Nvml, judge: Callable[[Card], CardOutcome], *, advisory: bool = False) -> Outcome:
    """With `advisory`, a signal that would only warn does no more than that when NVML fails to read it."""
    outcomes: list[Judged] = []
    for card in nvml.cards:
        try:
            outcomes.append((card, judge(card)))
        except Unread as unread:
            outcomes.append((card, _LOST if card.is_lost else _not_read(unread.code, advisory)))
    if outcomes:
        return summed_up(outcomes)
    return Outcome("unknown", "Not checked, since NVML does not answer.") if nvml.trouble else NO_GPU


def _not_read(code: int | None, advisory: bool) -> CardOutcome:
    if code in nvml_errors.NOT_OFFERED:
        return NOT_REPORTED
    if code == nvml_errors.NO_PERMISSION:
        return CardOutcome("skip", "not checked, since this user may not ask")
    # For these, gpu.present or gpu.recovery names the action.
    if code in (None, nvml_errors.RESET_REQUIRED):
        return CardOutcome("unknown", "not checked, since the card does not answer")
    action = f"If this persists: {RESET}"
    return CardOutcome(
        "warn" if advisory else "unknown", f"could not be read ({nvml_errors.describe(code)})", action
    )


def summed_up(outcomes: Sequence[Judged]) -> Outcome:
    """The worst status, with the cards that have equal outcomes named together."""
    ranked = sorted(outcomes, key=lambda pair: _WORST_FIRST.index(pair[1].status))
    shown = [(card, found) for card, found in ranked if found.status not in ("pass", "skip")] or ranked
    texts = _numbers_by_words((card, found.text) for card, found in shown)
    actions = _numbers_by_words((card, found.action) for card, found in shown)
    cards = [
        {
            "index": card.number if card else None,
            "uuid": card.uuid if card else None,
            "status": found.status,
            "found": found.text,
        }
        for card, found in outcomes
    ]
    return Outcome(
        ranked[0][1].status,
        "; ".join(f"GPU {numbers}: {text}" if numbers else text for text, numbers in texts.items()) + ".",
        "\n".join(action.replace("{gpus}", numbers) for action, numbers in actions.items()) or None,
        {"cards": cards},
        gpus=_failing_cards(outcomes),
    )


def _numbers_by_words(pairs: Iterable[tuple[Card | None, str | None]]) -> dict[str, str]:
    """Each distinct text, with the cards that have it in the form `0,2`."""
    numbers: dict[str, list[str]] = {}
    for card, words in pairs:
        if words:
            numbers.setdefault(words, []).extend([str(card.number)] if card else [])
    return {words: ",".join(dict.fromkeys(cards)) for words, cards in numbers.items()}


def _failing_cards(outcomes: Sequence[Judged]) -> list[str]:
    """Their UUIDs; or none, if any failure is the whole host's."""
    uuids = []
    for card, found in outcomes:
        if found.status in FAILING:
            if found.whole_host or not (card and card.uuid):
                return []
            uuids.append(card.uuid)
    return uuids


def slot(address: str) -> tuple[int, ...]:
    """Domain, bus and device. The kernel, NVML and Xid lines each write an address in their own way."""
    return tuple(int(part, 16) for part in re.findall(r"[0-9A-Fa-f]+", address.partition(".")[0]))


def slot_of(card: Card) -> tuple[int, ...] | None:
    pci = card.readings.get("GetPciInfo")
    return (pci["domain"], pci["bus"], pci["device"]) if pci else None
