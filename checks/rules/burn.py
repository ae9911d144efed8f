"""The load test. A card passes a check only if it went through that part of the test."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from gpudoctor.checks import cards
from gpudoctor.checks.cards import SERVICE, CardOutcome
from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.checks.heat import judge_clock_events, judge_temperature
from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes import fleet
from gpudoctor.checks.probes.burn import CORRECTED, UNCORRECTED, Burn, Load, burn
from gpudoctor.checks.rates import describe_rates, shortfalls, usual_rates
from gpudoctor.checks.registry import Check, check
from gpudoctor.checks.rules.deep import BUSY_CODES
from gpudoctor.checks.rules.gpu_xids import faults_among
from gpudoctor.text import plural

NOT_TESTED = CardOutcome("skip", "not tested")
_OUT_OF_SERVICE = f"Run no work on GPU {{gpus}}. {SERVICE}"
_WHEN_IDLE = "Run the load test again when the card is idle."
_PTX_CODES = (209, 218, 221, 222, 223)
"""The driver cannot compile the kernels, which is not the card's fault."""

_burn_check = functools.partial(check, purposes=["fleet"], gpu=True, deep=True)


def _each_load(found: Burn, judge: Callable[[Load], CardOutcome]) -> Outcome:
    judged = [(load.before, NOT_TESTED if _why_untested(load) else judge(load)) for load in found.loads]
    return cards.summed_up(judged) if judged else cards.NO_GPU


def _load_check(id: str) -> Callable[[Callable[[Load], CardOutcome]], Check]:
    def declare(judge: Callable[[Load], CardOutcome]) -> Check:
        return _burn_check(id, burn)(functools.wraps(judge)(lambda found: _each_load(found, judge)))

    return declare


def _why_untested(load: Load) -> str | None:
    """For a card on which no part of the test ended, through no fault of its own."""
    code = load.said.get("code")
    if "matrix" in load.said:
        return None
    if code in _PTX_CODES:
        return f"the driver cannot compile its kernels (error {code})"
    return "another program holds it or its memory" if code in BUSY_CODES else load.not_tested


@_burn_check("burn.load", burn)
def whole_test(found: Burn) -> Outcome:
    """Every visible card was idle, and went through the whole load test."""
    if not found.loads:
        return Outcome("unknown", "No card was tested, since NVML lists none that is visible.").noting(
            tested=0
        )
    outcome = cards.summed_up([(load.before, _ending(load)) for load in found.loads])
    outcome = outcome._replace(rates={str(load.before.uuid): load.rates for load in found.loads})
    # A test that tested nothing must not exit 0.
    tested = sum(not _why_untested(load) for load in found.loads)
    return (outcome if tested else outcome._replace(status="unknown")).noting(tested=tested)


def _ending(load: Load) -> CardOutcome:
    said = load.said
    if why := _why_untested(load):
        return CardOutcome("warn", f"not tested, since {why}", _WHEN_IDLE)
    if said.get("code") in (*BUSY_CODES, *_PTX_CODES):
        return CardOutcome("warn", f"tested in part: {said['call']} gave error {said['code']}", _WHEN_IDLE)
    if "code" in said:
        return CardOutcome("fail", f"failed under load, in {said['call']} with error {said['code']}", SERVICE)
    if load.trouble:
        return CardOutcome("fail", f"the load {load.trouble.text}", SERVICE)
    if load.was_shared:
        return CardOutcome("warn", "another program joined in, so its rates are left out", _WHEN_IDLE)
    return CardOutcome("pass", "went through the whole test")


@_load_check("burn.matrix")
def matrix(load: Load) -> CardOutcome:
    """Matrix products are right, and the same bit for bit in every repeat and on every multiprocessor."""
    if not (said := load.said.get("matrix")):
        return NOT_TESTED
    if said["wrong"]:
        where = ", ".join(map(str, said["sms"][:8])) + (" and others" if said["sms"][8:] else "")
        text = f"miscomputes: {said['wrong']:,} of {said['compared']:,} results differ, on SM {where}"
        return CardOutcome("fail", text, _OUT_OF_SERVICE)
    if not said["right"]:
        return CardOutcome("fail", "miscomputes: its matrix product is wrong every time", _OUT_OF_SERVICE)
    return CardOutcome("pass", f"{said['compared']:,} results of {said['instruction']} agree bit for bit")


@_load_check("burn.memory")
def memory(load: Load) -> CardOutcome:
    """Patterns that are written to most of the GPU's memory read back unchanged."""
    if not (said := load.said.get("memory")):
        return NOT_TESTED
    if not said["right"]:
        return CardOutcome("fail", "miscounts the errors planted in its memory", _OUT_OF_SERVICE)
    extent = f"{said['passes']:,} passes over {said['bytes'] / (1 << 30):.3g} GiB"
    return _intact(said, f"in {extent}")


@_load_check("burn.copies")
def copies(load: Load) -> CardOutcome:
    """Copies within the GPU, and to the host and back, arrive unchanged."""
    for part, where in (("copy", "in a copy within the GPU"), ("pcie", "in a copy to the host and back")):
        if part not in load.said:
            return NOT_TESTED
        if load.said[part]["wrong"]:
            return _intact(load.said[part], where)
    return CardOutcome("pass", "no wrong word in copies within the GPU and over PCIe")


def _intact(said: Mapping[str, Any], where: str) -> CardOutcome:
    if said["wrong"]:
        return CardOutcome("fail", f"{plural(said['wrong'], 'wrong word')} {where}", _OUT_OF_SERVICE)
    return CardOutcome("pass", f"no wrong word {where}")


@_burn_check("burn.speed", burn)
def speed(found: Burn) -> Outcome:
    """No card is much slower than others of its model in this host."""

    def model(load: Load) -> str:
        return str(load.before.readings.get("GetName"))

    def judge(load: Load) -> CardOutcome:
        if not load.rates:
            return NOT_TESTED
        if slow := [text for _, text in shortfalls(load.rates, usual[model(load)])]:
            return CardOutcome("warn", " and ".join(slow), "Check its power limit, cooling and PCIe link.")
        if sum(model(other) == model(load) and bool(other.rates) for other in found.loads) > 1:
            return CardOutcome("pass", describe_rates(load.rates))
        return CardOutcome("skip", f"{describe_rates(load.rates)}; no card here to compare it with")

    usual = usual_rates((model(load), load.rates) for load in found.loads)
    return _each_load(found, judge)


@_load_check("burn.temperature")
def temperature(load: Load) -> CardOutcome:
    """Under load, the GPU and its memory stay cooler than the card's own limits."""
    return judge_temperature(load.hottest) if load.hottest else cards.NOT_REPORTED


@_load_check("burn.slowdown")
def slowdown(load: Load) -> CardOutcome:
    """Under load, neither heat nor the power brake holds the clocks down."""
    return cards.NOT_REPORTED if load.clock_events is None else judge_clock_events(load.clock_events)


@_load_check("burn.ecc")
def ecc(load: Load) -> CardOutcome:
    """The load causes no ECC error."""
    before, after = load.before.readings, load.after.readings if load.after else {}
    new = {name: after[name] - before[name] for name in {CORRECTED, UNCORRECTED} & {*before} & {*after}}
    if new.get(UNCORRECTED, 0) > 0:
        return CardOutcome("fail", f"{plural(new[UNCORRECTED], 'uncorrected ECC error')} under load", SERVICE)
    if new.get(CORRECTED, 0) > 0:
        text = f"{plural(new[CORRECTED], 'corrected ECC error')} under load"
        return CardOutcome("warn", text, f"If they return in another test: {SERVICE}")
    return CardOutcome("pass", "no ECC error under load") if UNCORRECTED in new else cards.NOT_REPORTED


@_burn_check("burn.xid", burn, fleet.expectations)
def xid(found: Burn, expected: FleetExpectations) -> Outcome:
    """The load causes no Xid of a hardware fault."""
    log = found.log

    def judge(load: Load) -> CardOutcome:
        if not (log and log.source):
            return CardOutcome("skip", "not checked, since the kernel log cannot be read")
        own = (event for event in log.events if cards.slot(event.address) == cards.slot_of(load.before))
        faults = faults_among([event for event in own if event.code not in expected.ignore_xids], named=True)
        unharmed = CardOutcome("pass", "no hardware Xid under load")
        if log.gap:
            unharmed = CardOutcome("skip", f"not checked, since {log.gap}")
        return min(faults, key=lambda fault: fault.status != "fail", default=unharmed)

    return _each_load(found, judge)
