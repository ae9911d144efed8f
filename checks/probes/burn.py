"""`--burn`: loads every idle card at once, under its lock, and watches them through NVML meanwhile."""

import contextlib
import threading
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from gpudoctor.checks.heat import IDLE, TEMPERATURE_READINGS
from gpudoctor.checks.host import Host
from gpudoctor.checks.locate import TRIALS
from gpudoctor.checks.probes import driver
from gpudoctor.checks.probes.driver import Card
from gpudoctor.checks.probes.fleet import PROCESSES
from gpudoctor.checks.probes.isolation import Answers, isolated_command, whole_answers
from gpudoctor.checks.probes.kernel_log import KernelLog, kernel_log
from gpudoctor.checks.probes.programs import Trouble
from gpudoctor.checks.rates import MEASURES

if TYPE_CHECKING:
    from concurrent.futures import Future

UTILIZATION, CORRECTED, UNCORRECTED = "GetUtilizationRates", "GetTotalEccErrors 0 0", "GetTotalEccErrors 1 0"
WATCHED = (PROCESSES, UTILIZATION, CORRECTED, UNCORRECTED, "ClockEvents")
IDLE_PERCENT = 10
SETTLE_S = 1.2
"""Utilization is an average over up to a second, so it outlasts a program that has just ended."""
SAMPLE_S = 0.5
SPARE_S = 90.0
"""Beyond the load's own time: for starting the driver, and for the cards' turns on PCIe."""
_IN_USE = "another program is using it"


class Load(NamedTuple):
    """One card's test. `before` has the readings from before it."""

    before: Card
    not_tested: str | None = None
    said: Mapping[str, Any] = {}
    trouble: Trouble | None = None
    hottest: Card | None = None
    after: Card | None = None
    clock_events: int | None = None
    was_shared: bool = False

    @property
    def rates(self) -> dict[str, float]:
        measured = () if self.was_shared else (name for name in MEASURES if name in self.said)
        return {name: round(self.said[name], 2) for name in measured}


class Burn(NamedTuple):
    loads: Sequence[Load] = ()
    log: KernelLog | None = None
    """Only the events since the load began."""


def burn(host: Host) -> Burn:
    from gpudoctor.checks.gpu_lock import lock_gpu

    visible = {gpu.mig_parent or gpu.uuid for gpu in host.fact(driver.inventory).visible}
    loads = {uuid: Load(card) for uuid, card in _sample(host).items() if uuid in visible}
    with contextlib.ExitStack() as locks:
        for uuid, load in loads.items():
            if lock := lock_gpu(uuid):
                locks.enter_context(lock)
            loads[uuid] = load._replace(not_tested=_why_not(load.before) if lock else "a job has its lock")
        if any(load.not_tested == _IN_USE for load in loads.values()):
            time.sleep(SETTLE_S)
            for uuid, card in _sample(host).items():
                if uuid in loads and loads[uuid].not_tested == _IN_USE:
                    loads[uuid] = Load(card, _why_not(card))
        began = time.monotonic()
        loads |= _run(host, {uuid: load for uuid, load in loads.items() if not load.not_tested})
    if log := kernel_log(host.afresh()):
        log = log._replace(events=[event for event in log.events if event.age_s <= time.monotonic() - began])
    return Burn(list(loads.values()), log)


def _why_not(card: Card) -> str | None:
    known = card.readings
    if known.get("MigInstances") is not None:
        return "it is split by MIG"
    if known.get(PROCESSES) or known.get(UTILIZATION, {}).get("gpu", 0) > IDLE_PERCENT:
        return _IN_USE
    return None if known.keys() & {PROCESSES, UTILIZATION} else "NVML does not say whether it is idle"


def _sample(host: Host) -> dict[str, Card]:
    now = host.afresh()
    now.nvml_readings = [*WATCHED, *TEMPERATURE_READINGS]
    return {card.uuid: card for card in driver.nvml(now).cards if card.uuid}


def _run(host: Host, loads: dict[str, Load]) -> dict[str, Load]:
    import tempfile
    from concurrent.futures import wait

    with tempfile.TemporaryDirectory(prefix="gpudoctor-") as directory:
        children = {uuid: _start(host, uuid, directory) for uuid in loads}
        while wait(children.values(), SAMPLE_S).not_done:
            for uuid, card in _sample(host).items():
                if uuid in loads:
                    loads[uuid] = _with_sample(loads[uuid], card)
    after = _sample(host)
    answers = {uuid: child.result() for uuid, child in children.items()}
    return {
        uuid: load._replace(said=answers[uuid].merged, trouble=answers[uuid].trouble, after=after.get(uuid))
        for uuid, load in loads.items()
    }


def _start(host: Host, uuid: str, directory: str) -> "Future[Answers]":
    """In a daemon thread, since an executor's would make Ctrl-C wait for the whole load."""
    from concurrent.futures import Future

    answers: Future[Answers] = Future()
    command = isolated_command("burn", f"{TRIALS}/patterns.ptx", uuid, str(host.burn_s), f"{directory}/turn")

    def run() -> None:
        env, limit_s = {"CUDA_VISIBLE_DEVICES": uuid}, host.burn_s + SPARE_S
        try:
            answers.set_result(
                whole_answers(host.run_trial(*command, folder=directory, env=env, step_s=limit_s))
            )
        except Exception as error:
            answers.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return answers


def _with_sample(load: Load, card: Card) -> Load:
    known = card.readings
    if known.get("Temperature", -1) > (load.hottest.readings["Temperature"] if load.hottest else -1):
        load = load._replace(hottest=card)
    if "ClockEvents" in known:
        # An idle card's reasons hold nothing back.
        reasons = 0 if known["ClockEvents"] & IDLE else known["ClockEvents"]
        load = load._replace(clock_events=(load.clock_events or 0) | reasons)
    return load._replace(was_shared=load.was_shared or len(known.get(PROCESSES, ())) > 1)
