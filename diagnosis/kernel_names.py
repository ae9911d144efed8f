"""Function names, as C++, Rust and the tools spell them, reduced to what a person would call them."""

import functools
import re
import sys

_LONGEST_SYMBOL = 2000
_UNNAMED = r"<unnamed>|\(anonymous namespace\)|\{anonymous\}"
_OPERATOR = r"\boperator ?(?:\(\)|\[\]|[-+*/%^&|~!=<>]{1,3})"
_TOKENS = rf"{_UNNAMED}|{_OPERATOR}|^<[a-z]+>$|->|[<>()\[\] ]|[^<>()\[\] ]\w*"
_QUALIFIERS = {"const", "volatile", "&", "&&", "mutable", "noexcept"}


def demangle(symbol: str) -> str:
    """`symbol` in source form, or as it is if it is not mangled."""
    if not re.fullmatch(r"(?:_[ZR]|\?)[!-~]+", symbol) or len(symbol) > _LONGEST_SYMBOL:
        return symbol
    if sys.version_info >= (3, 11):
        from pycxxfilt import demangle as decode
    else:
        from multi_demangle import demangle_symbol as decode
    try:
        return re.sub(r"::h[0-9a-f]{16}$", "", decode(symbol) or symbol)
    except ValueError:
        return symbol


def split_clone(name: str) -> tuple[str | None, str]:
    """The kernel and the function, for a function of which the compiler made one copy for each kernel."""
    found = re.fullmatch(r"\$([^$]+)\$(.+)", name) or re.fullmatch(r"\[clone (.+?)\] (.+)", name)
    if not found:
        return None, name
    return (None if found[1].startswith("__internal") else found[1]), found[2]


@functools.lru_cache(maxsize=512)
def kernel_name(signature: str) -> str:
    """The qualified name alone: `void sim::blur<4>(float *)` gives `sim::blur`."""
    full = demangle(split_clone(signature.strip())[1])
    if full.startswith("<") and " as " in full:
        # A Rust trait method, <Type as Trait>::method.
        full = f"{kernel_name(full[1:].partition(' as ')[0][:200])}::{full.rpartition('>::')[2]}"
    outside, depth = [], 0
    for token in re.findall(_TOKENS, full):
        if token in ("<", "(", "["):
            depth += 1
        elif token in (">", ")", "]"):
            depth = max(depth - 1, 0)
        elif not depth:
            outside.append(token.replace(" ", "\0") if len(token) > 1 else token)
    plain = re.sub(r" (?:const|mutable)(?=::)|->.*", "", "".join(outside))
    words = [word for word in plain.split() if word not in _QUALIFIERS]
    name = words[-1].lstrip("*&").replace("\0", " ").replace("::::", "::").removesuffix("::") if words else ""
    return (name or full)[:300]


def same_name(first: str, second: str) -> bool:
    """Device and host frames spell an unnamed namespace differently."""
    return re.sub(_UNNAMED, "", first) == re.sub(_UNNAMED, "", second)
