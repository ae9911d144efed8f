"""Sizes as people write them."""

import re

from gpudoctor.errors import UsageError
from gpudoctor.text import SIZE_UNITS
from gpudoctor.text import format_size as format_size  # A released name.


def parse_size(size: int | str, where: str) -> int:
    """Bytes, from a number of them or from text such as 512M or 1.5GiB. Units are powers of 1024."""
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) ?(?:([KMGT])i?)?B?", str(size).strip(), re.I | re.A)
    if not match:
        raise UsageError(f"{where} is '{size}', which is not a size.", "Write it like 512M or 40G.")
    power = SIZE_UNITS.index(match[2].upper()) + 1 if match[2] else 0
    return int(float(match[1]) * (1 << 10 * power))
