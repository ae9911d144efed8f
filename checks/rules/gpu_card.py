"""Whether each card is there, and in a state to work."""

from gpudoctor.checks import cards, nvml_errors
from gpudoctor.checks.cards import REBOOT, RESET, SERVICE, CardOutcome, card_check, read
from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes import driver, fleet
from gpudoctor.checks.probes.driver import Card, Inventory, Nvml
from gpudoctor.checks.probes.fleet import INFOROM, PROCESSES, Bus
from gpudoctor.checks.registry import check
from gpudoctor.checks.tool_status import LONGER_TIMEOUT
from gpudoctor.text import plural

_LOST = f"{REBOOT} If the card is lost again, have it serviced."
_POWER = "Power the host off, and have the card's power cables inspected."
_RECOVERIES = {
    0: CardOutcome("pass", "the driver asks for no recovery"),
    1: CardOutcome("fail", "the driver asks for a GPU reset", RESET),
    2: CardOutcome("fail", "the driver asks for a reboot", REBOOT, whole_host=True),
    3: CardOutcome(
        "warn",
        "the driver asks that peer-to-peer traffic stop",
        "Restart the programs that use several GPUs.",
    ),
    4: CardOutcome("fail", "the driver asks for a drain and a GPU reset", RESET),
    5: CardOutcome(
        "fail",
        "the driver asks that the IMEX domain be recovered",
        "Restart nvidia-imex on the domain's hosts.",
    ),
    6: CardOutcome("fail", "the driver asks for a reset of its PCIe bus", REBOOT),
    7: CardOutcome("fail", "the driver asks for a reboot of the system", REBOOT, whole_host=True),
}


@check("gpu.present", driver.nvml, driver.inventory, fleet.bus, purposes=["fleet"], gpu=True)
def present(nvml: Nvml, inventory: Inventory, bus: Bus) -> Outcome:
    """Every card answers NVML in time, and none has left the bus."""
    if nvml.trouble:
        reboot = "If the driver stays so, reboot the host."
        fix = f"{LONGER_TIMEOUT}\n{reboot}" if nvml.trouble.hung else reboot
        return Outcome("unknown", f"NVML {nvml.trouble.text}, so the GPUs' health is not known.", fix)
    if not nvml.cards and any(gpu.uuid.startswith("GPU-") for gpu in inventory.gpus):
        cause = f" ({nvml_errors.describe(nvml.error)})" if nvml.error else ""
        summary = f"nvidia-smi lists GPUs but NVML does not{cause}, so their health is not known."
        return Outcome("unknown", summary, "Put libnvidia-ml.so.1 where the loader finds it: sudo ldconfig")
    if not nvml.cards:
        return cards.NO_GPU
    outcomes: list[cards.Judged] = [(card, _presence(card)) for card in nvml.cards]
    if len(bus.driven) > len(nvml.cards) and not bus.confined:
        listed = set(map(cards.slot_of, nvml.cards))
        unlisted = ", ".join(address for address in bus.driven if cards.slot(address) not in listed)
        action = f"Unless it is hidden on purpose: {REBOOT} Declare gpu_count to make this a failure."
        outcomes.append((None, CardOutcome("warn", f"NVML does not list the card at {unlisted}", action)))
    return cards.summed_up(outcomes)


def _presence(card: Card) -> CardOutcome:
    if nvml_errors.GPU_IS_LOST in card.errors.values():
        return CardOutcome("fail", "lost, as when a card falls off the bus", _LOST, whole_host=True)
    if card.uuid:
        return CardOutcome("pass", "answers")
    code = card.open_error
    if code == nvml_errors.NO_PERMISSION:
        return CardOutcome("skip", "not checked, since this user may not open it")
    if code in nvml_errors.NOT_OFFERED:
        return CardOutcome("skip", "not checked, since NVML does not manage it")
    action = _POWER if code == nvml_errors.INSUFFICIENT_POWER else _LOST
    return CardOutcome("fail", f"cannot be opened ({nvml_errors.describe(code)})", action)


@card_check("gpu.recovery", "RecoveryAction")
def recovery(card: Card) -> CardOutcome:
    """The driver asks for no reset or reboot."""
    if nvml_errors.RESET_REQUIRED in card.errors.values() and not card.readings.get("RecoveryAction"):
        return _RECOVERIES[1]
    action = read(card, "RecoveryAction")
    return _RECOVERIES.get(
        action, CardOutcome("fail", f"the driver asks for recovery action {action}", REBOOT)
    )


@check("gpu.inforom", driver.nvml, fleet.asked_for, purposes=["fleet"], gpu=True, nvml_readings=[INFOROM])
def inforom(nvml: Nvml, asked_for: bool) -> Outcome:
    """The InfoROM, where the card keeps its error history, has valid checksums."""
    if not asked_for:
        return Outcome("skip", "Not checked: it is slow, and is read only with --for fleet.")
    return cards.each_card(nvml, _inforom, advisory=True)


def _inforom(card: Card) -> CardOutcome:
    if nvml_errors.CORRUPTED_INFOROM in card.errors.values():
        return CardOutcome("warn", "the InfoROM is corrupt", SERVICE)
    read(card, INFOROM)
    return CardOutcome("pass", "the InfoROM is valid")


@card_check("gpu.persistence", "GetPersistenceMode", "GetEccMode", advisory=True)
def persistence(card: Card) -> CardOutcome:
    """Persistence mode keeps the driver, and its error counts, between programs."""
    if read(card, "GetPersistenceMode"):
        return CardOutcome("pass", "persistence mode is on")
    if not card.readings.get("GetEccMode", [0])[0]:
        return CardOutcome("skip", "persistence mode is off, as is usual on a workstation")
    text = "persistence mode is off, so programs start slowly and ECC counts are forgotten"
    return CardOutcome("warn", text, "sudo systemctl enable --now nvidia-persistenced")


@check(
    "gpu.processes",
    driver.nvml,
    fleet.dead_holders,
    fleet.expectations,
    purposes=["fleet"],
    gpu=True,
    nvml_readings=[PROCESSES],
)
def processes(nvml: Nvml, dead: set[int] | None, expected: FleetExpectations) -> Outcome:
    """No dead process holds GPU memory; with expect_idle, no process at all."""

    def judge(card: Card) -> CardOutcome:
        users = read(card, PROCESSES)
        if left := [user for user in users if user["pid"] in (dead or ())]:
            return CardOutcome(
                "fail" if expected.expect_idle else "warn", f"{_held(left)} after dying", RESET
            )
        if not users:
            return CardOutcome("pass", "no process holds memory")
        if expected.expect_idle:
            return CardOutcome(
                "fail", f"{_held(users)}, but it should be idle", f"End or restart the program. {RESET}"
            )
        if dead is None:
            return CardOutcome("skip", "in use; its processes cannot be looked up from this container")
        return CardOutcome("pass", f"in use by {plural(len(users), 'live process', 'live processes')}")

    return cards.each_card(nvml, judge, advisory=not expected.expect_idle)


def _held(users: list[dict[str, int | None]]) -> str:
    mebibytes = sum(user["usedGpuMemory"] or 0 for user in users) >> 20
    pids = ", ".join(str(user["pid"]) for user in users[:8])
    return f"{f'{mebibytes:,} MiB' if mebibytes else 'memory'} held by pid {pids}"
