"""libNVVM, nvJitLink and libdevice, found by cuda-oxide's rules."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from gpudoctor.checks.host import Host
from gpudoctor.checks.locate import Found, loader_candidates, oxide_roots, variable_roots
from gpudoctor.checks.probes.isolation import ask
from gpudoctor.checks.probes.programs import Trouble
from gpudoctor.checks.safe_read import read_bytes

NVVM_SYMBOLS = (
    "CreateProgram DestroyProgram AddModuleToProgram VerifyProgram CompileProgram GetCompiledResultSize "
    "GetCompiledResult GetProgramLogSize GetProgramLog GetErrorString Version IRVersion"
)
NVJITLINK_SYMBOLS = (
    "Create Destroy AddData Complete GetLinkedCubinSize GetLinkedCubin GetErrorLogSize GetErrorLog "
    "GetInfoLogSize GetInfoLog"
)


class Library(NamedTuple):
    name: str
    variable: str
    override: str | None
    searched: Sequence[str]
    found: Found | None = None
    refusals: Sequence[str] = ()
    """Why files that come earlier in the order did not load."""
    trouble: Trouble | None = None
    missing: Sequence[str] = ()
    """The functions that cuda-oxide calls and the library lacks."""
    suffixed: bool = False
    """Whether some are there only under names such as `__nvJitLinkCreate_12_0`."""
    version: str | None = None
    ir_version: str | None = None


def libnvvm(host: Host) -> Library:
    library, candidates = _search(host, "libNVVM", "LIBNVVM_PATH", "nvvm/lib64/libnvvm.so", ".4", ".3", "")
    return _load(host, library, candidates, "nvvm", NVVM_SYMBOLS)


def nvjitlink(host: Host) -> Library:
    library, candidates = _search(
        host, "nvJitLink", "LIBNVJITLINK_PATH", "lib64/libnvJitLink.so", ".13", ".12", ""
    )
    return _load(host, library, candidates, "nvJitLink", NVJITLINK_SYMBOLS)


def libdevice(host: Host) -> Library:
    library, candidates = _search(host, "libdevice", "CUDA_OXIDE_LIBDEVICE", "nvvm/libdevice/libdevice.10.bc")
    if not candidates:
        return library
    defect = _bitcode_defect(read_bytes(candidates[0].path, 1 << 24))
    return library._replace(found=candidates[0], trouble=Trouble(defect) if defect else None)


def _search(
    host: Host, name: str, variable: str, relative: str, *suffixes: str
) -> tuple[Library, list[Found]]:
    """The files that exist: in `variable`, at `relative` below each root, then by soname with each suffix."""
    places = [*variable_roots(host, [variable]), *(root.below(relative) for root in oxide_roots(host))]
    sonames = [os.path.basename(relative) + suffix for suffix in suffixes]
    searched = [*dict.fromkeys(place.path for place in places), *(["the system loader"] if sonames else [])]
    existing = [place for place in places if os.path.isfile(place.path)]
    library = Library(name, variable, host.variable_path(variable), searched)
    return library, [*existing, *(loader_candidates(host, *sonames) if sonames else [])]


def _load(host: Host, library: Library, candidates: list[Found], prefix: str, symbols: str) -> Library:
    by_path = {found.path: found for found in reversed(candidates)}
    if not by_path:
        return library
    paths = dict.fromkeys(found.path for found in candidates)
    records, _, trouble = ask(host, "library", prefix, symbols, *paths)
    library = library._replace(refusals=[said["error"] for said in records if "refused" in said])
    last = records[-1] if records else {"opening": candidates[0].path}
    if "opened" in last:
        return library._replace(found=by_path[last.pop("opened")], **last)
    if "refused" in last or not trouble:
        return library
    return library._replace(
        found=by_path[last["opening"]], trouble=trouble._replace(text=f"{trouble.text} on loading")
    )


def _bitcode_defect(content: bytes) -> str | None:
    """Follows the top-level blocks of LLVM's container, each of which states its length."""
    if content.startswith(b"\xde\xc0\x17\x0b"):
        content = content[int.from_bytes(content[8:12], "little") :]
    if not content.startswith(b"BC\xc0\xde"):
        return "is not LLVM bitcode" if content else "is empty or unreadable"
    enter_block, module_block, offset = 1, 8, 4
    while offset + 8 <= len(content) and content[offset] & 3 == enter_block:
        block = int.from_bytes(content[offset : offset + 2], "little") >> 2 & 0xFF
        offset += 8 + 4 * int.from_bytes(content[offset + 4 : offset + 8], "little")
        if block == module_block and offset <= len(content):
            return None
    return "is cut short or damaged: it holds no whole module"
