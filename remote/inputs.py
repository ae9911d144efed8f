"""Works out which local files a job needs, and the spec that finds them again on the GPU host."""

import glob
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpudoctor.errors import GpuDoctorError, UsageError
from gpudoctor.jobs.projects import cargo_project, cmake_project, purposes_to_build
from gpudoctor.jobs.search_paths import prepending
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.bundle import MAX_FILES, MAX_UNPACKED_BYTES, Manifest, Symlink
from gpudoctor.remote.python_projects import (
    built_modules,
    import_roots,
    possible_modules,
    project_root,
    pytest_arguments,
)
from gpudoctor.remote.references import (
    C_SUFFIXES,
    SHELL_SUFFIXES,
    cargo_directories,
    module_files,
    referenced_files,
)
from gpudoctor.remote.shared_libraries import is_installed, own_libraries
from gpudoctor.remote.upload_filter import holds_home, is_private, walk

SCRIPT_SUFFIXES = {".py", ".sh", ".bash", ".jl", ".pl", ".rb", ".lua", ".js", ".R"}
# Headers under these belong to the host's own toolchain.
_SYSTEM_DIRECTORIES = ("/usr/", "/opt/")
_PROJECT_FILES = ("Cargo.toml", "CMakeLists.txt")


@dataclass
class Inputs:
    spec: JobSpec
    files: dict[str, Path | Symlink]
    """By name in the bundle."""
    manifest: Manifest
    left_out: dict[Path, str]
    purposes: list[str]
    """What building the program needs, besides the spec's own purposes."""
    root: Path = Path()
    """The directory here that the names in the bundle start from."""

    def size(self) -> int:
        return _size(self.files.values())


def gather_inputs(
    spec: JobSpec, include: Sequence[str] = (), cwd: Path | None = None, *, hosts_programs: bool = False
) -> Inputs:
    """Files keep their places relative to `cwd`, so relative paths work there as they do here.

    With `hosts_programs`, an absolute path that is missing here, or installed software, names the host's.
    """
    chosen = _Selection((cwd or Path.cwd()).resolve(), spec.env)
    moved = spec.with_option_files(chosen.named_file)
    moved.build.args = chosen.build_arguments(spec.build.args)
    if spec.command:
        _refuse_local_cmake_build(spec.command, chosen.cwd)
        program, *arguments = spec.command
        if not (hosts_programs and chosen.is_hosts_program(program)):
            program = chosen.program(program)
        if (tests := pytest_arguments(spec.command)) is not None:
            arguments[len(arguments) - len(tests) :] = chosen.tests(tests)
        chosen.modules(possible_modules(spec.command))
        moved.command = [program, *map(chosen.argument, arguments)]
    moved.tool_args = [chosen.argument(word) for word in spec.tool_args]
    for pattern in include:
        chosen.include(pattern)
    # An old copy of an expected output would pass for the job's own.
    for expected in moved.expect.files:
        chosen.files.pop(chosen.locate(expected.output), None)
    chosen.check_size()
    moved.env |= chosen.search_paths()
    root = Path(os.path.commonpath([chosen.cwd, *chosen.files]))
    return Inputs(
        moved,
        {path.relative_to(root).as_posix(): source for path, source in chosen.files.items()},
        Manifest(chosen.cwd.relative_to(root).as_posix()),
        {path: why for path, why in chosen.left_out.items() if path not in chosen.files},
        purposes_to_build(spec, chosen.cwd),
        root,
    )


def _size(sources: Iterable[Path | Symlink]) -> int:
    return sum(source.stat().st_size for source in sources if isinstance(source, Path))


def _refuse_local_cmake_build(command: Sequence[str], cwd: Path) -> None:
    """Its files name this machine's paths. Without them ctest finds no test, and exits with 0."""
    if command[0] != "ctest":
        return
    words = [part for word in command[1:] for part in re.split(r"(?<=^--test-dir)=", word)]
    at = words.index("--test-dir") if "--test-dir" in words[:-1] else len(words)
    directory, rest = "".join(words[at + 1 : at + 2]), [*words[:at], *words[at + 2 :]]
    start = (cwd / directory).resolve()
    project = next((each for each in (start, *start.parents) if cmake_project(str(each), cwd)), None)
    if project and not os.path.isabs(directory):
        source = os.path.relpath(project, cwd)
        raise UsageError(
            "A CMake build directory works only on the machine that made it.",
            f"Name the project, which the host builds and tests: -- {shlex.join([source, *rest])}",
        )


class _Selection:
    """Methods that take a word of the command line return the word to use on the GPU host."""

    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.files: dict[Path, Path | Symlink] = {}
        self.left_out: dict[Path, str] = {}
        self._project = project_root(cwd) or cwd
        self._import_roots = import_roots(cwd, env, os.environ)
        named = (each.get("LD_LIBRARY_PATH", "").split(os.pathsep) for each in (env, os.environ))
        self._library_path = [cwd / directory for each in named for directory in each if directory]
        self._library_directories: list[Path] = []
        self._followed: set[Path] = set()
        self._directories: list[Path] = []
        self._header_directories: list[Path] = []

    def locate(self, name: str | Path) -> Path:
        """The real directory, and the name as written: a program may be a link that goes by its own name."""
        path = self.cwd / name
        return path.resolve() if os.path.isdir(path) else Path(os.path.realpath(path.parent), path.name)

    def is_hosts_program(self, word: str) -> bool:
        if "/" not in word or word.endswith(".cu") or os.path.isdir(path := self.locate(word)):
            return False
        if os.path.isabs(word):
            return not os.path.exists(path) or is_installed(path, self._project)
        if is_installed(path, self._project):
            raise UsageError(
                f"{word} is part of an environment on this machine, which cannot be uploaded.",
                "Name the host's program by its absolute path there.",
            )
        return False

    def program(self, word: str) -> str:
        path = self.locate(word)
        is_project = word in _PROJECT_FILES or cargo_project(word, self.cwd) or cmake_project(word, self.cwd)
        if not ("/" in word or word in (".", "..") or word.endswith(".cu") or is_project):
            return word
        if path.is_dir() or (path.name in _PROJECT_FILES and path.is_file()):
            self._add_project(path if path.is_dir() else path.parent)
        elif path.is_file():
            scripts = {".py": [path.parent], **{each: [self.cwd, path.parent] for each in SHELL_SUFFIXES}}
            self.add_source(path, scripts.get(path.suffix, self._header_directories))
            self.files[path] = path
        else:
            raise GpuDoctorError(
                f"The program {word} does not exist here.",
                "A path is uploaded from this machine; a bare name is looked up on the GPU host.",
                reason="program-missing",
            )
        relative = self._relative(path)
        return relative if relative.startswith("..") or relative == "." else f"./{relative}"

    def tests(self, arguments: Sequence[str]) -> list[str]:
        """Adds the projects of the tests that pytest's arguments name, or else the one that it starts in."""
        moved, named = list(arguments), []
        for index, word in enumerate(arguments):
            name, *test = re.split("(::)", word, maxsplit=1)
            path = self.locate(name)
            holds_tests = os.path.isdir(path) and any(path.glob("test*"))
            is_near = path.is_relative_to(self._project) or not os.path.isabs(name)
            if name and is_near and (holds_tests or (path.suffix == ".py" and os.path.isfile(path))):
                named.append(path)
            if name and is_near and os.path.isabs(name) and os.path.exists(path):
                moved[index] = "".join([self._relative(path), *test])
        for path in named:
            self._add_python_project(path if path.is_dir() else path.parent)
            self.add_source(path, [path.parent, self.cwd])
        if not named and (project_root(self.cwd) or any(self.cwd.glob("*test*"))):
            self._add_python_project(self.cwd)
        return moved

    def modules(self, names: Iterable[str]) -> None:
        for name in names:
            for directory in (self.cwd, *self._import_roots):
                if found := list(module_files(directory, f"{name}.__main__")):
                    top = directory / name.partition(".")[0]
                    if project_root(self.cwd) or top.is_dir():
                        self._add_whole(project_root(self.cwd) or top)
                    for module in found:
                        self.add_source(module, [directory])

    def search_paths(self) -> dict[str, str]:
        """The environment variables with which the job finds its packages and libraries on the host."""
        modules = [path for path in self.files if path.suffix == ".py"]
        roots = (root for root in self._import_roots if any(each.is_relative_to(root) for each in modules))
        return {
            **prepending("PYTHONPATH", map(self._relative, roots)),
            **prepending("LD_LIBRARY_PATH", map(self._relative, self._library_directories)),
        }

    def named_file(self, word: str) -> str:
        path = self.locate(word)
        if not path.is_file():
            raise GpuDoctorError(
                f"The file {word} does not exist here.", "Check its path.", reason="file-missing"
            )
        self.files[path] = path
        return self._relative(path)

    def argument(self, word: str) -> str:
        """A script goes wherever it is. Another file goes only by a relative path within this directory."""
        flag, equals, name = word.rpartition("=") if word.startswith("-") else ("", "", word)
        if not os.path.isfile(self.cwd / name):
            return word
        path = self.locate(name)
        is_nearby = not os.path.isabs(name) and path.is_relative_to(self.cwd)
        if not (is_nearby or path.suffix in SCRIPT_SUFFIXES):
            return word
        self.add_source(path, [path.parent])
        return (
            word if os.path.normpath(name) == self._relative(path) else flag + equals + self._relative(path)
        )

    def build_arguments(self, words: Sequence[str]) -> list[str]:
        moved = list(words)
        for index, word in enumerate(words):
            flag = next((flag for flag in ("-I", "--include-path=") if word.startswith(flag)), "")
            name = word.removeprefix(flag)
            names_directory = flag or words[index - 1 : index] in (["-I"], ["--include-path"])
            if (
                names_directory
                and name
                and os.path.isdir(self.cwd / name)
                and not name.startswith(_SYSTEM_DIRECTORIES)
            ):
                self._header_directories.append(self.locate(name))
                moved[index] = flag + self._relative(self.locate(name))
        for index, word in enumerate(words):
            if Path(word).suffix in {*C_SUFFIXES, ".o", ".a"} and not word.startswith(
                ("-", *_SYSTEM_DIRECTORIES)
            ):
                moved[index] = self.named_file(word)
                for header in referenced_files(self.locate(word), self._header_directories):
                    self.add_source(header, self._header_directories)
        return moved

    def include(self, pattern: str) -> None:
        """Only a file named in full goes although it looks private."""
        if os.path.isfile(self.cwd / pattern):
            self.named_file(pattern)
            return
        exists = os.path.isdir(self.cwd / pattern)
        matches = [pattern] if exists else glob.glob(pattern, root_dir=self.cwd, recursive=True)
        if not matches:
            raise GpuDoctorError(
                f"--include {pattern} matches nothing.", "Check the path.", reason="file-missing"
            )
        for path in map(self.locate, matches):
            if not exists and is_private(path):
                self.left_out[path] = "private"
            elif path.is_dir():
                self._add_directory(path, gitignore=path in (self.cwd, *self.cwd.parents))
            elif path.is_file():
                self.files[path] = path

    def add_source(self, source: Path, search: Sequence[Path]) -> None:
        """Add a file and, in turn, the local headers, modules or shared libraries that it refers to."""
        pending = [source]
        while pending:
            path = Path(os.path.normpath(pending.pop()))
            if path in self._followed or not path.is_file():
                continue
            self._followed.add(path)
            if is_private(path):
                self.left_out[path] = "private"
                continue
            self.files[path] = path
            also = self._import_roots if path.suffix == ".py" else []
            pending.extend(referenced_files(path, [*search, *also]))
            for library in own_libraries(path, self._library_path, self._project):
                self.files[library] = library
                self._library_directories.append(library.parent)

    def check_size(self) -> None:
        if len(self.files) > MAX_FILES or _size(self.files.values()) > MAX_UNPACKED_BYTES:
            raise GpuDoctorError(
                f"The job's inputs pass {MAX_FILES:,} files or {MAX_UNPACKED_BYTES >> 30} GiB.",
                "List what it does not need in .gitignore, and keep data sets in a named environment.",
                reason="too-large",
            )

    def _add_project(self, directory: Path) -> None:
        pending = [directory]
        while pending:
            crate = pending.pop()
            if crate not in self._directories:
                self._directories.append(crate)
                self._add_directory(crate, gitignore=True, rebuilt=["CMakeCache.txt"])
                pending.extend(path.resolve() for path in cargo_directories(crate))

    def _add_python_project(self, tests: Path) -> None:
        """Where no project is marked, the tests import from the directory that pytest starts in."""
        is_near = tests.is_relative_to(self.cwd) and not holds_home(self.cwd)
        above = tests.parent if tests.name in ("test", "tests") else tests
        candidates = (project_root(tests) or (self.cwd if is_near else above), tests)
        if directory := next((each for each in candidates if not holds_home(each)), None):
            self._add_whole(directory)

    def _add_whole(self, directory: Path) -> None:
        if directory not in self._directories:
            self._directories.append(directory)
            self._add_directory(directory, gitignore=True)
            for module in built_modules(list(self.files)):
                self.add_source(module, [])

    def _add_directory(self, directory: Path, *, gitignore: bool, rebuilt: Sequence[str] = ()) -> None:
        for path in walk(directory, self.left_out, gitignore=gitignore, rebuilt=rebuilt):
            is_link = path.is_symlink()
            source = Symlink(os.path.relpath(os.path.realpath(path), path.parent)) if is_link else path
            self.files.setdefault(path, source)
            if len(self.files) > MAX_FILES:
                self.check_size()

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.cwd)).as_posix()
