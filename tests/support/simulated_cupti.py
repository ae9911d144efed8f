"""The real CUPTI headers, and a stand-in library for programs that pretend to use a GPU."""

import subprocess
from pathlib import Path

from support import missing, require

_LAYOUTS = Path("/opt/gpudoctor-layouts")
_INCLUDES = {
    "11.8": [f"cupti/nvidia/cuda_{part}/include" for part in ("cupti", "runtime", "nvcc")],
    "12.4": ["torch/lib/python3.10/site-packages/triton/backends/nvidia/include"],
    "13": ["cupti/nvidia/cu13/include"],
}
RELEASES = list(_INCLUDES)


def include_flags(release):
    directories = [_LAYOUTS / each for each in _INCLUDES[release]]
    if not all(map(Path.is_dir, directories)):
        missing(f"CUPTI {release} is not in {_LAYOUTS}")
    return [f"-I{each}" for each in directories]


def build(directory):
    library = directory / "libcupti.so.12"
    source = Path(__file__).with_suffix(".c")
    command = [require("cc"), "-shared", "-fPIC", *include_flags("12.4"), source, "-o", library]
    subprocess.run(command, check=True, timeout=60)
    return library
