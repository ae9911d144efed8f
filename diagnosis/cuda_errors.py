"""CUDA's error codes. The catalog says what each means.

cuda_errors.json lists each error's number, its runtime and driver names, and its text, as of CUDA 13.2.
"""

import functools
import json
from pathlib import Path
from typing import NamedTuple

from gpudoctor.diagnosis import catalog
from gpudoctor.diagnosis.catalog import KnownProblem

# After one of these the context is unusable, and every later call returns the same error.
STICKY = frozenset({214, 220, 226, 700, 702, 710, 714, 715, 716, 717, 718, 719, 721, 810, 911})


class CudaError(NamedTuple):
    code: int
    names: list[str]
    """The runtime's name, then the driver's, where each has one."""
    text: str

    @property
    def sticky(self) -> bool:
        return self.code in STICKY

    def problem(self, call: str = "") -> KnownProblem:
        """Its entry in the catalog, given the call that failed."""
        known = catalog.recognize("cuda", f"{call} {self.text}", code=self.code)
        return known or catalog.get("cuda.other").quoting(self.text)


@functools.cache
def all_errors() -> list[CudaError]:
    return [CudaError(*row) for row in json.loads(Path(__file__).with_suffix(".json").read_bytes())]


@functools.cache
def _index() -> dict[str, CudaError]:
    return {
        key.lower(): error for error in all_errors() for key in (str(error.code), error.text, *error.names)
    }


def find_error(key: str | int) -> CudaError | None:
    """The error with this number, runtime name, driver name or text."""
    return _index().get(str(key).strip().rstrip(".").lower())
