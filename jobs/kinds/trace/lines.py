"""From the places that were sampled to the user's files and lines."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from gpudoctor.diagnosis.frames import Frame, host_frame
from gpudoctor.diagnosis.kernel_names import kernel_name, same_name
from gpudoctor.jobs.kinds.trace.host_time import Place
from gpudoctor.jobs.kinds.trace.recording import NativeStack, PythonSite
from gpudoctor.jobs.timeline import HostTime

Resolver = Callable[[list[str]], Iterable[Frame]]

_STACKS_PER_PHASE = 12
"""Each takes a run of addr2line."""


class Lines:
    def __init__(
        self, resolve: Resolver, shorten: Callable[[str], str | None], kernels: Sequence[str]
    ) -> None:
        self._resolve, self._shorten = resolve, shorten
        self._kernels = {kernel_name(name) for name in kernels}
        self._frames: dict[NativeStack, Frame] = {}

    def host_times(self, shares: Counter[tuple[str, Place]]) -> list[HostTime]:
        """Most time first."""
        rows: dict[tuple[object, ...], HostTime] = {}
        room = len(self._frames) + _STACKS_PER_PHASE
        # Every cause gets its main line before any gets its second.
        ranked, ranks = [], Counter[str]()
        for (cause, place), time_ns in shares.most_common():
            ranks[cause] += 1
            ranked.append((ranks[cause], cause, place, time_ns))
        for _, cause, place, time_ns in sorted(ranked, key=lambda each: each[0]):
            row = HostTime(cause, 0)
            if isinstance(place, PythonSite):
                row = self._of_site(cause, place)
            elif place and (place in self._frames or len(self._frames) < room):
                frame = self._frames[place] = self._frames.get(place) or self._own_frame(place)
                row = HostTime(cause, 0, frame.file and self._shorten(frame.file), frame.line, frame.function)
                row.is_next_call = cause == "host-work"
            rows.setdefault((cause, row.host_file, row.host_line, row.function), row).time_ns += time_ns
        return sorted(rows.values(), key=lambda row: -row.time_ns)

    def _of_site(self, cause: str, site: PythonSite) -> HostTime:
        if not site.file:
            library = "/".join(site.innermost_file.split("/")[-2:])
            return HostTime(cause, 0, function=f"{site.innermost_function} ({library})" if library else None)
        row = HostTime(cause, 0, self._shorten(site.file), _number(site.line))
        row.function = None if site.function == "<module>" else site.function
        if site.caller_file and (site.caller_file, site.caller_line) != (site.file, site.line):
            row.called_from = f"{self._shorten(site.caller_file)}:{site.caller_line}"
        return row

    def _own_frame(self, stack: NativeStack) -> Frame:
        """Without debug information, its function alone."""
        # nvcc gives each kernel a host function of the same name.
        frames = [
            frame
            for frame in self._resolve(list(stack))
            if not any(same_name(frame.function or "", kernel) for kernel in self._kernels)
        ]
        named = (Frame(frame.signature) for frame in frames if _may_be_users(frame))
        return found if (found := host_frame(frames)).file else next(named, found)


def _may_be_users(frame: Frame) -> bool:
    """The CUDA runtime is usually linked into the program."""
    name = frame.function or "_"
    return not name.startswith(("_", "cuda", "libcudart")) and not os.path.basename(frame.module).startswith(
        "libcu"
    )


def _number(text: str) -> int | None:
    return int(text) or None if text.isdecimal() and len(text) < 10 else None
