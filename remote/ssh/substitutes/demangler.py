"""Both demangling packages, by way of the host's own C++ library and, for Rust's names, its binutils."""

import ctypes
import re

from gpudoctor.process import run_child

_TIMEOUT_S = 10.0


def demangle(symbol: str) -> str | None:
    if symbol.startswith("_R"):
        run = run_child(["c++filt", symbol], timeout_s=_TIMEOUT_S)
        return _without_crate_hashes(run.output.strip()) if run.status == 0 else None
    try:
        library = ctypes.CDLL("libstdc++.so.6")
    except OSError:
        return None
    decode = library["__cxa_demangle"]
    decode.restype = ctypes.c_void_p
    if not (address := decode(symbol.encode(), None, None, None)):
        return None
    name = ctypes.string_at(address).decode(errors="replace")
    library.free(ctypes.c_void_p(address))
    return name


def _without_crate_hashes(name: str) -> str:
    return re.sub(r"(?<=\w)\[[0-9a-f]+\]", "", name)


demangle_symbol = demangle
