"""Where NVIDIA's Sanitizer API is: beside compute-sanitizer, with cuda.h in its toolkit or in nvcc's."""

import glob
import os
from typing import NamedTuple

_HEADERS = ("sanitizer.h", "cuda.h")
_DEBIANS = "lib/nvidia-cuda-toolkit/compute-sanitizer"


class SanitizerApi(NamedTuple):
    library_directory: str
    sanitizer_headers: str
    cuda_headers: str


def find_sanitizer_api(sanitizer: str | None, nvcc: str | None) -> SanitizerApi | None:
    """The arguments are the paths of those programs."""
    roots = [os.path.dirname(os.path.dirname(os.path.realpath(tool))) for tool in (sanitizer, nvcc) if tool]
    homes = [f"{root}/{place}" for root in roots[:1] for place in ("compute-sanitizer", "lib", _DEBIANS)]
    includes = [f"{home}/include" for home in homes]
    includes += [f"{root}/{place}" for root in roots for place in ("compute-sanitizer/include", "include")]
    includes += [each for root in roots for each in glob.glob(f"{glob.escape(root)}/targets/*/include")]
    wanted = [(homes, "libsanitizer-public.so"), *((includes, name) for name in _HEADERS)]
    found = [
        next((each for each in places if os.path.exists(f"{each}/{name}")), "") for places, name in wanted
    ]
    return SanitizerApi(*found) if all(found) else None
