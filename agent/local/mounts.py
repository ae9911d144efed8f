"""What a sandboxed job sees of the host's files: the system, the toolchains and gpudoctor, read-only."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gpudoctor.agent.settings import AgentSettings, Environment
from gpudoctor.checks.locate import find_program
from gpudoctor.interpreter import PACKAGE, import_directories

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/sys", "/etc/resolv.conf"),
    *("/nix/store", "/run/opengl-driver", "/run/nvidia/driver"),
)
_SHARED = ("/tmp", "/var/tmp", "/var/lib", "/home", "/run", "/srv", "/mnt", "/dev", "/proc")
_TOOLS = ("nvcc", "cuda-gdb", "compute-sanitizer", "ncu", "cuobjdump")
_INSTALLATION_MARKERS = ("lib", "lib64", "libexec", "pyvenv.cfg", "conda-meta")
# All of CARGO_HOME but its credentials.
_CARGO_PARTS = ("bin", "registry", "git", "cuda-oxide")
_HOME_SECRETS = (".ssh", ".aws", ".gnupg", ".netrc", ".config", ".docker", ".kube", ".git-credentials")
_MAX_LINK_DEPTH = 40


class Mount(NamedTuple):
    path: Path
    is_shown: bool
    link_target: str | None = None

    def arguments(self) -> list[str]:
        """bubblewrap's. It fails on a path to hide that has gone since it was found, as lock files do."""
        path = str(self.path)
        if self.link_target:
            return ["--symlink", self.link_target, path]
        if self.is_shown:
            return ["--ro-bind-try", path, path]
        if os.path.isdir(path):
            return ["--tmpfs", path]
        return ["--ro-bind", os.devnull, path] if os.path.exists(path) else []


def find_mounts(
    settings: AgentSettings, environment: Environment, variables: Mapping[str, str]
) -> list[Mount]:
    """Whatever is not named here does not exist for the job."""
    found = [*map(Path, _SYSTEM), *_own_installation(), *_toolchains(variables)]
    declared = [
        *settings.readable_paths,
        *environment.mounts,
        *filter(None, (environment.venv, environment.toolkit)),
    ]
    links: dict[Path, str] = {}
    wanted = [*(path for path in found if not _is_broad(path)), *declared]
    visible = dict.fromkeys((_resolve(path, links) for path in wanted if os.path.exists(path)), True)
    hidden = dict.fromkeys(
        (path.resolve() for path in _private_paths(settings) if os.path.exists(path)), False
    )
    mounted: dict[Path, bool] = {}

    def shows(path: Path) -> bool:
        return next((mounted[parent] for parent in path.parents if parent in mounted), False)

    # Parents come first, so the deepest rule decides.
    for path, show in sorted((visible | hidden).items()):
        if show != shows(path):
            mounted[path] = show
    made_links = [Mount(path, True, target) for path, target in links.items() if not shows(path)]
    return [*(Mount(path, show) for path, show in mounted.items()), *made_links]


def _own_installation() -> Iterator[Path]:
    yield from map(Path, (sys.executable, sys.prefix, sys.base_prefix))
    yield PACKAGE
    # In a checkout, the subpackages are links to directories beside the package.
    yield from (path for path in PACKAGE.iterdir() if path.is_symlink())
    yield from map(Path, import_directories())


def _toolchains(variables: Mapping[str, str]) -> Iterator[Path]:
    for name, value in variables.items():
        paths = [Path(entry) for entry in value.split(os.pathsep) if os.path.isabs(entry)]
        if name == "CARGO_HOME":
            yield from (path / part for path in paths for part in _CARGO_PARTS)
        elif name == "PATH":
            yield from (path for directory in paths for path in _installation(directory))
        elif name != "PYTHONUSERBASE":
            yield from (path for path in paths if os.path.isdir(path) or os.path.isfile(path))
    for tool in filter(None, (find_program(name, variables) for name in _TOOLS)):
        yield from _installation(Path(tool).parent)
        yield from _installation(Path(tool).resolve().parent)


def _installation(programs: Path) -> Iterator[Path]:
    """A directory of programs, the prefix that holds their libraries, and a venv's real interpreter."""
    yield programs
    prefix = programs.parent
    if any(os.path.exists(prefix / marker) for marker in _INSTALLATION_MARKERS):
        yield prefix
    if os.path.exists(prefix / "pyvenv.cfg"):
        yield programs / "python"
        yield (programs / "python").resolve().parent.parent


def _is_broad(path: Path) -> bool:
    """Directories that hold much besides a toolchain. Only `readable_paths` can show them."""
    real, home = Path(os.path.realpath(path)), Path.home().resolve()
    if real == PACKAGE.resolve().parent and (real / "pyproject.toml").exists():
        return True
    is_above_home = home.is_relative_to(real) and str(real) not in _SYSTEM
    return (
        is_above_home
        or real == home / ".local"
        or any(Path(shared).is_relative_to(real) for shared in _SHARED)
    )


def _resolve(path: Path, links: dict[Path, str], depth: int = 0) -> Path:
    """The real path, noting each link on the way. Only real paths are mounted, so nothing has two names."""
    real = Path("/")
    for part in path.parts[1:]:
        real = real.parent if part == ".." else real / part
        if real.is_symlink() and depth < _MAX_LINK_DEPTH:
            links[real] = os.readlink(real)
            real = _resolve(real.parent / links[real], links, depth + 1)
    return real


def _private_paths(settings: AgentSettings) -> Iterable[Path]:
    own = (settings.state_dir, settings.config, settings.token_file, Path("/etc/gpudoctor"))
    yield from filter(None, (*own, *settings.hidden_paths))
    yield from (Path.home() / name for name in _HOME_SECRETS)
    # What the agent's user may read but others may not: for root, password hashes and host keys.
    for directory, directories, files in os.walk("/etc"):
        for name in (*directories, *files):
            path = Path(directory, name)
            with contextlib.suppress(OSError):
                if not path.lstat().st_mode & 0o004 and os.access(path, os.R_OK):
                    yield path
