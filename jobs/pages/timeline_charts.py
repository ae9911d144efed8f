"""The shapes of a trace's charts, in columns of width 1 and height 100."""

from collections import defaultdict

from gpudoctor.jobs.timeline import CAUSES, Strip

_MOST_COLUMNS = 2000


def layers(strip: Strip) -> dict[str, str]:
    """An SVG path for the kernels, one for the copies, and one for each cause of idle time."""
    paths: defaultdict[str, list[str]] = defaultdict(list)
    columns = zip(strip.kernel_percent[:_MOST_COLUMNS], strip.copy_percent, strip.causes, strict=False)
    for x, (kernels, copies, cause) in enumerate(columns):
        bottom = 100
        for name, height in (
            ("kernels", kernels),
            ("copies", copies),
            (cause if cause in CAUSES else "", 100),
        ):
            if name and (height := min(height, bottom)) > 0:
                paths[name].append(f"M{x} {bottom}h1v-{height}h-1z")
                bottom -= height
    return {name: "".join(path) for name, path in paths.items()}


def position(strip: Strip, time_ns: int) -> float:
    """As a percentage of the strip's width."""
    return 100 * min(max(time_ns - strip.start_ns, 0), strip.wall_ns) / max(strip.wall_ns, 1)
