"""Where NVIDIA's CUPTI library is. A program that brings its own copy uses that one instead."""

import os

from gpudoctor.checks.host import Host
from gpudoctor.checks.locate import (
    TRIPLET,
    Found,
    first_program,
    install_roots,
    loader_candidates,
    newest_first,
    path_candidates,
    target_names,
)

_SONAMES = ("libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8")


def find_cupti(host: Host) -> list[Found]:
    """Every copy, the likeliest to fit first."""
    roots = list(install_roots(host))
    if nvcc := first_program(path_candidates(host, "nvcc")):
        roots.insert(0, Found(os.path.dirname(os.path.dirname(os.path.realpath(nvcc.path))), "beside nvcc"))
    places = ["lib64", "lib", "extras/CUPTI/lib64", f"lib/{TRIPLET}", "cuda_cupti/lib"]
    places += [f"targets/{target}/lib" for target in target_names(host)]
    directories = (root.below(place) for root in roots for place in places)
    copies = [
        Found(path, each.rule) for each in directories for path in newest_first(each.path, "libcupti.so")
    ]
    by_file: dict[str, Found] = {}
    for copy in (*copies, *loader_candidates(host, *_SONAMES)):
        if os.path.isfile(copy.path):
            by_file.setdefault(os.path.realpath(copy.path), copy)
    return list(by_file.values())
