"""The host against what the operator declares in `[fleet]`."""

from collections.abc import Mapping

from gpudoctor.checks.expectations import FleetExpectations
from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes import driver, fleet
from gpudoctor.checks.probes.driver import Inventory
from gpudoctor.checks.registry import check
from gpudoctor.text import plural


@check("fleet.gpus", driver.inventory, fleet.expectations, purposes=["fleet"], gpu=True)
def gpus(inventory: Inventory, expected: FleetExpectations) -> Outcome:
    """The number and the model of the cards are as declared."""
    count, model = expected.gpu_count, expected.gpu_model
    if count is None and model is None:
        return Outcome("skip", "No gpu_count or gpu_model is declared.")
    names = {gpu.mig_parent or gpu.uuid: gpu.name for gpu in inventory.gpus}
    found = f"Found {plural(len(names), 'card')}"
    if count is not None and len(names) != count:
        fix = "Reboot the host. If a card stays away, have it serviced." if len(names) < count else None
        return Outcome("fail", f"{found}, and gpu_count is {count}.", fix or "Correct gpu_count in [fleet].")
    others = {uuid: name for uuid, name in names.items() if model and not _is_model(name, model)}
    if others or (model and not names):
        summary = f"Found {', '.join(sorted(set(others.values()))) or 'no card'}, and gpu_model is '{model}'."
        return Outcome("fail", summary, "Have the card replaced, or correct gpu_model.", gpus=list(others))
    summary = f"{found}{f' of the model {model}' if model else ''}, as declared."
    return Outcome("pass", summary).noting(gpu_count=count)


def _is_model(name: str, model: str) -> bool:
    """By whole words, since an A10 is no A100."""
    wanted, words = (text.casefold().replace("-", " ").split() for text in (model, name))
    return set(wanted) <= set(words)


@check("fleet.versions", fleet.declared_versions, fleet.expectations, purposes=["fleet"])
def versions(found: Mapping[str, str | None], expected: FleetExpectations) -> Outcome:
    """The driver and the tools are in their declared version ranges."""
    if not found:
        return Outcome("skip", "No version range is declared.")
    told = {name: f"{name} is {version or 'missing'}" for name, version in found.items()}
    wrong = [name for name, version in found.items() if not _in_range(version, expected.versions[name])]
    if wrong:
        summary = "; ".join(f"{told[name]}, and {expected.versions[name]} is expected" for name in wrong)
        fix = "Install a version in the range, and reboot if it is the driver; or correct [fleet.versions]."
        return Outcome("fail", f"{summary}.", fix, found)
    return Outcome("pass", f"As declared: {', '.join(told.values())}.", evidence=found)


def _in_range(version: str | None, wanted: str) -> bool:
    from packaging.specifiers import SpecifierSet
    from packaging.version import InvalidVersion, Version

    try:
        return Version(version or "") in SpecifierSet(wanted)
    except InvalidVersion:
        return False
