"""Which GPUs a program will see."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpudoctor.checks.report import Gpu

# The driver reads a number as C's strtol does, so `+0` and `0gpu` are both 0.
_NUMBER = r"\s*[+-]?[0-9]{1,9}"


def visible_gpus(gpus: Sequence["Gpu"], env: Mapping[str, str]) -> list["Gpu"]:
    """Apply CUDA_VISIBLE_DEVICES as the driver does.

    The first word decides between numbers and UUIDs, and the list ends at a word that names no GPU that way.
    A GPU that is named twice hides them all. Numbers are read as nvidia-smi's, which are CUDA's too among
    equal cards or with CUDA_DEVICE_ORDER=PCI_BUS_ID. A card that is split by MIG stands for its instances.
    """
    if "CUDA_VISIBLE_DEVICES" not in env:
        return list(gpus)
    words = env["CUDA_VISIBLE_DEVICES"].split(",")
    named_by = _with_number if re.match(_NUMBER, words[0]) else _with_uuid
    visible: list[Gpu] = []
    for word in words:
        if not (named := named_by(word, gpus)):
            break
        if any(gpu in visible for gpu in named):
            return []
        visible += named
    return visible


@functools.lru_cache(maxsize=64)
def capability(text: str | None) -> tuple[int, int] | None:
    """`8.6` as (8, 6), so that 10.0 is more than 9.0."""
    found = re.fullmatch(r"([0-9]{1,3})(?:\.([0-9]{1,2}))?", text or "")
    return (int(found[1]), int(found[2] or 0)) if found else None


def _with_number(word: str, gpus: Sequence["Gpu"]) -> list["Gpu"]:
    number = re.match(_NUMBER, word)
    return [gpu for gpu in gpus if number and gpu.index == int(number[0])]


def _with_uuid(word: str, gpus: Sequence["Gpu"]) -> list["Gpu"]:
    """Any start of a UUID will do if it fits only one. What follows a whole UUID is ignored."""
    if not re.match(r"(GPU|MIG)-\w", word):
        return []
    uuids = {uuid for gpu in gpus for uuid in (gpu.uuid, gpu.mig_parent) if uuid}
    matches = {uuid for uuid in uuids if uuid.lower().startswith(word.rstrip().lower()[: len(uuid)])}
    return [gpu for gpu in gpus if matches & {gpu.uuid, gpu.mig_parent}] if len(matches) == 1 else []
