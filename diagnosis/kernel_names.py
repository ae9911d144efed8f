"""Function names, as C++, Rust and the tools spell them, reduced to what a person would call them."""

import functools
import itertools
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterable

_LONGEST_SYMBOL = 2000
_LONGEST_NAME = 500
_SHORT_WIDTH = 64
_WORD = r"\b[A-Za-z_]\w*"
_FILLER = (
    r"void|bool|char|short|int|long|unsigned|signed|float|double|const|true|false|array|tuple|\w*lambda\w*"
    r"|BFloat16|Half|\w*(?:Metadata|OffsetCalculator|WithCast|WithoutCast|wrapper_t)|gpu_kernel\w*|ReduceOp"
)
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


@functools.lru_cache(maxsize=512)
def instance_name(signature: str) -> str:
    """The name with its template arguments: `void sim::blur<4>(float *)` gives `sim::blur<4>`."""
    full = demangle(split_clone(signature.strip())[1])
    tokens, depth, start, end = re.findall(rf"{_TOKENS}|.", full), 0, 0, None
    for index, token in enumerate(tokens):
        if token in ("<", "(", "["):
            if not depth and token == "(":
                end = index
            depth += 1
        elif token in (">", ")", "]"):
            depth = max(depth - 1, 0)
        elif not depth and token == " " and end is None:
            start = index + 1  # After the return type.
    name = "".join(tokens[start:end])
    if "<" not in re.sub(_UNNAMED, "", name):
        return kernel_name(signature)
    if len(name) > _LONGEST_NAME:
        return f"{name[:_LONGEST_NAME]}…{zlib.crc32(name.encode(errors='replace')):08x}"
    return name


def distinct_names(signatures: Iterable[str]) -> dict[str, str]:
    """Each one's `instance_name`. Overloads also get their parameters, and Rust's old symbols a number."""
    alike: defaultdict[str, dict[tuple[str, ...], list[str]]] = defaultdict(dict)
    for signature in signatures:
        parts = (
            re.search(r"\([^()]*\)$", demangle(signature.strip())),
            re.search(r"h[0-9a-f]{16}E?$", signature),
        )
        identity = tuple(part[0][:_LONGEST_NAME] if part else "" for part in parts)
        alike[instance_name(signature)].setdefault(identity, []).append(signature)
    return {
        signature: name if len(group) == 1 else f"{name} #{number}" if rust_hash else name + parameters
        for name, group in alike.items()
        for number, ((parameters, rust_hash), same) in enumerate(group.items(), 1)
        for signature in same
    }


def short_name(name: str) -> str:
    """For a headline or a table. Of a long template, it keeps the words that say what the kernel computes."""
    if len(name) <= _SHORT_WIDTH:
        return name
    name = _without_scopes(name)
    base, _, arguments = name.partition("<")
    words = dict.fromkeys(word for word in re.findall(_WORD, arguments) if not re.fullmatch(_FILLER, word))
    if len(name) > _SHORT_WIDTH and words:
        name = f"{base}<…{', '.join(words)}…>"
    if len(name) <= _SHORT_WIDTH:
        return name
    if arguments and len(base) < _SHORT_WIDTH - 10:
        return f"{name[: _SHORT_WIDTH - 2]}…>"
    # A library's kernels may differ at either end.
    return f"{name[: _SHORT_WIDTH // 2]}…{name[1 - _SHORT_WIDTH // 2 :]}"


def short_names(names: Iterable[str]) -> dict[str, str]:
    """Each name's `short_name`. Where two would be the same, the words in which they differ follow."""
    alike = defaultdict(list)
    for name in dict.fromkeys(names):
        alike[short_name(name)].append(name)
    labels = {group[0]: label for label, group in alike.items() if len(group) == 1}
    for label, group in ((label, group) for label, group in alike.items() if len(group) > 1):
        words = [re.findall(r"\w+", name) for name in group]
        columns = [each for each in itertools.zip_longest(*words, fillvalue="") if len(set(each)) > 1][:2]
        marks = [" ".join(column[index][:20] for column in columns).strip() for index in range(len(group))]
        if len(set(marks)) < len(group):
            marks = [f"#{number}" for number in range(1, len(group) + 1)]
        labels |= {name: f"{label} [{mark}]" for name, mark in zip(group, marks, strict=True)}
    return labels


def _without_scopes(name: str) -> str:
    """Namespaces, parameter lists and lambdas' numbers go."""
    name = re.sub(rf"(?:{_UNNAMED})::|::operator ?\(\)", "", name)
    for _ in range(4):
        name = re.sub(r"\([^()]*\)(?: const)?", "", name)
    name = re.sub(r"::(?:\{lambda[^{}]*\}|\[lambda[^][]*\]|'lambda\d*')(?: const)?|….*", "", name)
    return re.sub(r"\b\w+::(?=\w)", "", name).replace(" >", ">")
