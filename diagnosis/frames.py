"""Stack frames, and which of them is the user's."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gpudoctor.diagnosis.kernel_names import kernel_name, same_name, split_clone

BACKTRACE_LIMIT = 32

_FOREIGN_DIRECTORY = (
    r"/(?:usr/local|opt)/cuda[^/]*/include/|/targets/[^/]+/include/|NVIDIA GPU Computing Toolkit/"
    r"|/nvidia/[^/]+/include/|/include/(?:cccl|crt|cub|thrust|cooperative_groups|cuda/std|c\+\+)/"
    r"|^/usr/include/|^/rustc/|/rustlib/|(?:^|/)library/(?:core|alloc|std)/src/|/\.cargo/(?:registry|git)/"
    r"|/cuda-(?:device|core|host)/src/|/triton/language/|(?:^|/)(?:sysdeps|nptl|csu)/|^\./(?:stdlib|assert|malloc)/"
)
# Since 2025.1 the sanitizer prints file names without their directories.
_FOREIGN_FILE = (
    r"sm_\d+_\w+\.h(?:pp)?|(?:device|math|vector|surface|texture)_\w*functions\.h(?:pp)?|mma\.h(?:pp)?"
    r"|cuda_(?:runtime|runtime_api|device_runtime_api|fp\d+|bf16|pipeline\w*|awbarrier\w*)\.h(?:pp)?"
    r"|cooperative_groups\.h|(?:block|warp|thread|agent|dispatch)_(?:load|store|reduce|scan|exchange)\w*\.cuh"
    r"|.*\.stub\.c|tmpxft_.*|panicking\.rs|<.*>"
)
_INSTALLED_PYTHON = r"/(?:site|dist)-packages/|/lib/python3[.\d]*/|/torchinductor_"
_FRAMEWORK_FILES = {
    *("__init__.py", "_contextlib.py", "_ops.py", "_tensor.py", "_tensor_str.py", "autotuner.py"),
    *("compiler.py", "dispatcher.py", "driver.py", "functional.py", "jit.py", "linear.py", "module.py"),
    *("sparse.py", "conv.py", "container.py"),
}
_LIBRARY = r"(?:lib)?(?:cuda|cudart|nvcuda|cublas|cudnn|cufft|cusparse|cusolver|nccl|torch|c10|python)"
_LIBRARY_MODULE = rf"{_LIBRARY}\w*(?:\.[\d.]+)?\.(?:so|dll)|lib(?:c|stdc\+\+|pthread)[.-]|python[\d.]*$"
_RUNTIME_FUNCTION = r"__assert_?fail|__trap$|__brkpt$|__cuda_|__internal|_?_nv_|NVIDIA Internal|\?\?"


class Frame(NamedTuple):
    signature: str
    """The function as the tool printed it."""
    file: str | None = None
    line: int | None = None
    module: str = ""

    @property
    def function(self) -> str | None:
        return kernel_name(self.signature) if self.signature else None

    def __str__(self) -> str:
        place = f" at {self.file}:{self.line}" if self.file else f" in {self.module}" if self.module else ""
        return f"{self.function or '??'}{place}"


def base_name(path: str) -> str:
    return path.replace("\\", "/").rpartition("/")[2]


def is_foreign(path: str) -> bool:
    """Whether the file belongs to a toolkit or a standard library."""
    return bool(
        re.search(_FOREIGN_DIRECTORY, path.replace("\\", "/")) or re.fullmatch(_FOREIGN_FILE, base_name(path))
    )


def fault_frame(frames: Sequence[Frame]) -> Frame:
    """The innermost frame in the user's code, or the nearest thing to it."""
    located = [frame for frame in frames if frame.file]
    own = [frame for frame in located if not is_foreign(frame.file or "")]
    named = [frame for frame in frames if not re.match(_RUNTIME_FUNCTION, frame.function or "??")]
    return next(iter(own or located or named), Frame(""))


def launched_kernel(frames: Sequence[Frame], host: Sequence[Frame] = ()) -> str | None:
    """The outermost device frame, or else the kernel whose launch stub the host called."""
    for frame in reversed(frames):
        name = split_clone(frame.signature)[0] or frame.signature
        if (
            name
            and not re.match(_RUNTIME_FUNCTION, name)
            and not re.match(_RUNTIME_FUNCTION, kernel_name(name))
        ):
            return kernel_name(name)
    stubs = (re.match(r"__device_stub_(_Z\w+)", frame.signature) for frame in host)
    if stubbed := next((kernel_name(stub[1]) for stub in stubs if stub), None):
        return stubbed
    # A short backtrace hides the kernel's own host function, unless that is a template.
    return launch_stub(host) if frames and host and re.match(r"void [^(]+<", host[0].signature) else None


def launch_stub(host: Sequence[Frame]) -> str | None:
    """The kernel of a failed `<<<...>>>`: a short backtrace starts at the host function of the same name."""
    if len(host) < 2 or _in_library(host[0]) or "(" not in host[0].signature:
        return None
    return None if re.search(r"\bcuda[A-Z]|^cu[A-Z]", host[0].signature) else host[0].function


def host_frame(frames: Sequence[Frame], kernel: str | None = None) -> Frame:
    """The innermost host frame with a line in the user's code."""
    for frame in frames:
        # nvcc gives each kernel a host function of the same name, placed at the kernel's definition.
        if frame.file and not _in_library(frame) and not (kernel and same_name(frame.function or "", kernel)):
            return frame
    return Frame("")


def _in_library(frame: Frame) -> bool:
    path = (frame.file or "").replace("\\", "/")
    if path.endswith(".py"):
        return path in _FRAMEWORK_FILES or bool(re.search(_INSTALLED_PYTHON, path))
    stub = "__device_stub_" in frame.signature
    return stub or is_foreign(path) or bool(re.match(_LIBRARY_MODULE, base_name(frame.module)))


def backtrace(frames: Sequence[Frame]) -> list[str]:
    return [str(frame) for frame in frames[:BACKTRACE_LIMIT]]
