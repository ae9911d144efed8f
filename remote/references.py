"""The local files that a source file or a project refers to, and so needs beside it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

C_SUFFIXES = {".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".hxx", ".inc", ".inl"}
SHELL_SUFFIXES = (".sh", ".bash")

_SCRIPT_WORD = re.compile(r"(?<![\w./$}-])(?:\./)?(\w[\w/-]{0,200}\.(?:py|sh|bash))\b")
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n\0]+)[">]', re.MULTILINE)
_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+)?import[ \t]+(\([^)]*\)|[\w., \t*]+)", re.MULTILINE
)
_CMAKE_PATH = re.compile(r"(?:\.\./)+\w[\w./+-]*")
_CARGO_PATH = re.compile(r"""\bpath\s*=\s*["'](\.\.[^"'\n\0]*)["']""")


def referenced_files(source: Path, search: Sequence[Path]) -> Iterator[Path]:
    """The headers, modules or scripts that `source` refers to, found beside it or in `search`."""
    if source.suffix in C_SUFFIXES:
        for bracket, name in _INCLUDE.findall(_text(source)):
            directories = [source.parent, *search] if bracket == '"' else search
            found = next(
                (directory / name for directory in directories if (directory / name).is_file()), None
            )
            if found and not name.startswith("/"):
                yield found
    elif source.suffix == ".py":
        for dots, package, names in _IMPORT.findall(_text(source)):
            directories = source.parents[len(dots) - 1 : len(dots)] if dots else search
            for name in re.findall(r"[\w.*]+", names):
                for directory in directories:
                    yield from module_files(directory, f"{package}.{name}")
    elif source.suffix in SHELL_SUFFIXES:
        for name in _SCRIPT_WORD.findall(_text(source)):
            yield from filter(Path.is_file, (directory / name for directory in search))


def module_files(directory: Path, dotted_name: str) -> Iterator[Path]:
    """Every file under `directory` that importing `dotted_name` runs."""
    for part in filter(None, dotted_name.split(".")):
        yield from filter(Path.is_file, (directory / f"{part}.py", directory / part / "__init__.py"))
        if part.isidentifier():
            yield from (each for each in directory.glob(f"{part}*.so") if each.name.startswith(f"{part}."))
        directory /= part


def cargo_directories(project: Path) -> Iterator[Path]:
    """The workspace that `project` belongs to, and the crates that it names by a path outside itself."""
    manifest = project / "Cargo.toml"
    if not manifest.is_file():
        return
    for path in _CARGO_PATH.findall(_text(manifest)):
        if (project / path / "Cargo.toml").is_file():
            yield project / path
    for directory in (project, *project.parents):
        if (directory / "Cargo.toml").is_file() and re.search(
            r"(?m)^\[workspace\b", _text(directory / "Cargo.toml")
        ):
            yield directory
            return


def cmake_neighbours(project: Path) -> Iterator[Path]:
    """The files and directories outside `project` that its CMakeLists.txt names by a relative path."""
    if (project / "CMakeLists.txt").is_file():
        named = _CMAKE_PATH.findall(re.sub("#.*", "", _text(project / "CMakeLists.txt")))
        yield from filter(os.path.exists, ((project / name).resolve() for name in named))


def shell_script_text(path: Path) -> str:
    return _text(path) if path.suffix in SHELL_SUFFIXES else ""


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


# Released names.
cargo_folders = cargo_directories
