"""Advice that fits the machine. It is printed, and never run."""

import shlex

from gpudoctor.checks import compat
from gpudoctor.checks.probes.system import DEFAULT_CUDA as DEFAULT_CUDA
from gpudoctor.checks.probes.system import System
from gpudoctor.checks.versions import major_minor, numbers

_COMMANDS = {
    "apt": "sudo apt install",
    "dnf": "sudo dnf install",
    "pacman": "sudo pacman -S",
    "conda": "conda install -c conda-forge",
}
_NVIDIA_REPOSITORY = "  # from NVIDIA's repository: https://developer.nvidia.com/cuda-downloads"
TOOLKIT = "the CUDA toolkit"

# Packages for apt, dnf, pacman and conda. NVIDIA's own have {cuda} in their names.
_PACKAGES = {
    TOOLKIT: ("cuda-toolkit-{cuda}", "cuda-toolkit-{cuda}", "cuda", "cuda-toolkit"),
    "cuda.h": ("cuda-cudart-dev-{cuda}", "cuda-cudart-devel-{cuda}", "cuda", "cuda-cudart-dev"),
    "curand.h": ("libcurand-dev-{cuda}", "libcurand-devel-{cuda}", "cuda", "libcurand-dev"),
    "nvcc": ("cuda-nvcc-{cuda}", "cuda-nvcc-{cuda}", "cuda", "cuda-nvcc"),
    "libNVVM": ("cuda-nvcc-{cuda}", "cuda-nvcc-{cuda}", "cuda", "cuda-nvvm"),
    "libdevice": ("cuda-nvcc-{cuda}", "cuda-nvcc-{cuda}", "cuda", "cuda-nvvm"),
    "nvJitLink": ("libnvjitlink-dev-{cuda}", "libnvjitlink-devel-{cuda}", "cuda", "libnvjitlink-dev"),
    "cuda-gdb": ("cuda-gdb-{cuda}", "cuda-gdb-{cuda}", "cuda", "cuda-gdb"),
    "compute-sanitizer": ("cuda-sanitizer-{cuda}", "cuda-sanitizer-{cuda}", "cuda", "cuda-sanitizer-api"),
    "ncu": ("cuda-nsight-compute-{cuda}", "cuda-nsight-compute-{cuda}", "nsight-compute", "nsight-compute"),
    "CUPTI": ("cuda-cupti-{cuda}", "cuda-cupti-{cuda}", "cuda", "cuda-cupti"),
    "cuobjdump": ("cuda-cuobjdump-{cuda}", "cuda-cuobjdump-{cuda}", "cuda", "cuda-cuobjdump"),
    "nvdisasm": ("cuda-nvdisasm-{cuda}", "cuda-nvdisasm-{cuda}", "cuda", "cuda-nvdisasm"),
    "gcc": ("gcc libc6-dev", "gcc glibc-devel", "gcc", "gcc"),
    "g++": ("g++", "gcc-c++", "gcc", "gxx"),
    "clang": ("clang libclang-dev", "clang clang-devel", "clang", "clang libclang"),
    "the C library's headers": ("libc6-dev", "glibc-devel", "glibc", "sysroot_linux-64"),
}


def install(system: System, *parts: str, cuda: str | None = None) -> str:
    """The command that installs `parts`. NVIDIA's are for the release `cuda`, else the toolkit in use."""
    release = major_minor(cuda or (None if TOOLKIT in parts else system.cuda_in_use) or system.cuda_advised)
    is_nvidias = any("{cuda}" in _PACKAGES[part][0] for part in parts)
    if system.manager not in _COMMANDS:
        of_release = f", for CUDA {release}" if is_nvidias else ""
        return f"Install {' and '.join(parts)} with this system's package manager{of_release}."
    column = list(_COMMANDS).index(system.manager)
    packages = " ".join(dict.fromkeys(_PACKAGES[part][column] for part in parts))
    if system.manager == "conda" and is_nvidias:
        packages += f" cuda-version={release}"
    note = _NVIDIA_REPOSITORY if "{cuda}" in packages else ""
    return install_named(system, packages.format(cuda=release.replace(".", "-"))) + note


def installed_toolkit(system: System, minimum: str) -> tuple[str, str] | None:
    """The release and root of the newest installed toolkit, from `minimum` on, whose programs run here."""
    newest_major = numbers(system.cuda_advised)[0] if system.cuda_supported else 99
    fitting = [kit for kit in system.toolkits if numbers(minimum) <= numbers(kit[0]) < (newest_major + 1,)]
    return fitting[-1] if fitting else None


def newer_toolkit(system: System, minimum: str, variable: str = "PATH") -> str:
    """How to get CUDA `minimum` or later: by naming an installed toolkit in `variable`, else a new one."""
    if installed := installed_toolkit(system, minimum):
        release, root = installed
        choose = prepend_path("PATH", f"{root}/bin") if variable == "PATH" else export(variable, root)
        return f"{choose}  # CUDA {release} is installed"
    release = max(minimum, system.cuda_advised, key=numbers)
    if system.cuda_supported and numbers(release)[0] > numbers(system.cuda_supported)[0]:
        upgrade = newer_driver(system, compat.driver_floor(release) or f"that of CUDA {release}")
        return f"{upgrade}, then:\n{newer_toolkit(system._replace(cuda_supported=None), minimum, variable)}"
    return install(system, TOOLKIT, cuda=release)


def python_headers(system: System, version: str) -> str:
    names = {"apt": f"python{version}-dev", "dnf": f"python{version}-devel", "pacman": "python"}
    if system.manager in names:
        return install_named(system, names[system.manager])
    return f"Install Python {version} again, with its headers."


def install_named(system: System, packages: str) -> str:
    command = _COMMANDS[system.manager]
    return f"{command.removeprefix('sudo ') if system.is_root else command} {packages}"


def reinstall(system: System, part: str) -> str:
    return f"Reinstall it: {install(system, part)}" if system.manager in _COMMANDS else f"Reinstall {part}."


def export(name: str, value: str) -> str:
    return f"export {name}={shlex.quote(value)}"


def prepend_path(name: str, directory: str) -> str:
    return f'{export(name, directory)}:"${name}"'


def driver(system: System) -> str:
    """How to get a working driver here."""
    if system.wsl:
        return "Install or update the NVIDIA driver in Windows. Never install a Linux driver inside WSL."
    if system.container:
        return "Start the container with --gpus all and NVIDIA_DRIVER_CAPABILITIES=compute,utility."
    if system.jetson:
        return "sudo apt install nvidia-jetpack"
    if system.native_manager in ("apt", "dnf", "pacman"):
        command = install_named(system._replace(manager=system.native_manager), "nvidia-open")
        return f"{command}  # then reboot; cards before Turing need the proprietary driver"
    return "Install the NVIDIA driver, then reboot: https://www.nvidia.com/drivers"


def newer_driver(system: System, version: str) -> str:
    where = " in Windows" if system.wsl else " on the container's host" if system.container else ""
    return f"Upgrade the NVIDIA driver{where} to {version} or newer"
