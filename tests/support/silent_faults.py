"""The faults that only gpudoctor's own checks see, and their twins. The answers are model-labelled."""

import shutil
import subprocess

from support import EXAMPLES
from support.real_programs import PROGRAMS, Case

ALONE = "sanitize --tool globalrace"
BUILDS = {
    "races": "races.cu -lineinfo",
    "races_g": "races.cu -G",
    "races_bare": "races.cu",
    "streams": "streams.cu -lineinfo",
    "clusters": "clusters.cu -lineinfo",  # Needs Hopper or later.
}


def _twins(name, command, problem, says="", job=ALONE, **fields):
    return {
        name: Case(".", command, "findings", {"problem": f"race.{problem}", **fields}, says, job),
        f"{name}-fixed": Case(".", f"{command} fixed", "clean", job=job),
    }


_PYTORCH = "python3 torch_streams.py"
CASES = {
    **_twins("sum", "./races sum", "lost-update", job="triage", kernel="sum", line=16, host_line=112),
    **_twins("smooth", "./races smooth", "in-place", "second buffer", line=23),
    **_twins("barrier", "./races barrier", "block-barrier", line=27),
    **_twins("warp", "./races warp", "warp-barrier", line=33),
    **_twins("tile", "./races tile", "block-barrier", line=40),
    **_twins("grid", "./races grid", "grid-barrier", line=47),
    **_twins("scope", "./races scope", "atomic-scope", line=55),
    **_twins("bytes", "./races bytes", "many-writers", "1 byte", line=59),
    **_twins("graph", "./races graph", "lost-update", kernel="sum", line=16),
    **_twins("unwritten", "./races unwritten", "shared-unwritten", job="triage", line=79),
    **_twins("overrun", "./races overrun", "shared-overrun", "array left, into right", line=96),
    **_twins("debug-sum", "./races_g sum", "lost-update", line=16),
    "debug-grid-fixed": Case(".", "./races_g grid fixed", "inconclusive", {}, "as in a -G build", ALONE),
    "debug-overrun": Case(".", "./races_g overrun", "clean", {}, "shared arrays of overrun", ALONE),
    **_twins("debug-barrier", "./races_g barrier", "block-barrier", line=27),
    **_twins("bare-sum", "./races_bare sum", "lost-update", kernel="sum", line=None),
    **_twins("cluster", "./clusters", "grid-barrier", line=8),
    "flag": Case(".", "./races flag", "clean", {}, "Set aside", ALONE),
    "discarded": Case(".", "./races discarded", "clean", {}, "Set aside", ALONE),
    "fence": Case(".", "./races fence", "clean", {}, "could not judge fence"),
    "fence-alone": Case(".", "./races fence", "inconclusive", {}, "fences and atomics", ALONE),
    "debug-fence": Case(".", "./races_g fence", "inconclusive", {}, "could not judge fence", ALONE),
    **_twins("event", "./streams event", "streams", "produce at streams.cu:35", "triage", host_line=38),
    **_twins("default", "./streams default", "streams", host_line=42),
    **_twins("read", "./streams read", "host-too-early", "copy at streams.cu:45", host_line=47),
    **_twins("reuse", "./streams reuse", "host-too-early", host_line=52),
    **_twins("interleaved", "./streams interleaved", "streams", host_line=55),
    **_twins("torch-wait", f"{_PYTORCH} wait", "streams", "torch_streams.py:14", host_line=17),
    **_twins("torch-record", f"{_PYTORCH} record", "streams", "torch_streams.py:20", host_line=24),
    **_twins("torch-copy", f"{_PYTORCH} copy", "host-too-early", "torch_streams.py:28", host_line=31),
    **_twins("torch-matmul", f"{_PYTORCH} matmul", "streams", "torch_streams.py:34", host_line=37),
    **_twins("overlap", "python3 overlap.py", "streams", "serialized", host_line=18),
    **_twins("triton", "python3 racing.py triton", "lost-update", line=21, host_line=24),
    **_twins("numba", "python3 racing.py numba", "lost-update", line=46, host_line=49),
    **_twins("cupy-child", "python3 racing.py child", "lost-update", line=32, host_line=35),
}


def copy_sources(directory):
    shutil.copytree(EXAMPLES, directory, dirs_exist_ok=True)
    for name in ("racing.py", "overlap.py", "clusters.cu"):
        shutil.copy(PROGRAMS / "more" / name, directory)


def set_up(directory):
    copy_sources(directory)
    builds = [
        subprocess.Popen(["nvcc", "-arch=native", "-g", *flags.split(), "-o", name], cwd=directory)
        for name, flags in BUILDS.items()
    ]
    assert [build.wait(300) for build in builds] == [0] * len(builds)
