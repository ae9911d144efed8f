"""Slow programs, and the first advice that a trace must give for each. The answers are model-labelled."""

import re
import shlex
import shutil
import subprocess
from typing import NamedTuple

from support import EXAMPLES
from support.recording import replay_case


class Slow(NamedTuple):
    command: str
    advice: str
    source: str = ""
    """A pattern for the line that the advice must point at."""
    says: str = ""
    job: str = "trace"
    directory: str = "."

    @property
    def arguments(self):
        return [*self.job.split(), "--", *shlex.split(self.command)]


_PYTORCH = "python3 torch_slow.py"
CASES = {
    "launches": Slow("./slow launches", "tiny-launches", r"<<<|launch<1>"),
    "graph": Slow("./slow graph", "tiny-launches", says="already run in CUDA graphs"),
    "sync": Slow("./slow sync", "synchronization", "DeviceToHost"),
    "pageable": Slow("./slow pageable", "pageable-copies", "values, pageable"),
    "pinned": Slow("./slow pinned", "copies"),
    "allocation": Slow("./slow allocation", "allocation", "scratch"),
    "host": Slow("./slow host", "host-work", "cudaMemsetAsync"),
    "kernel": Slow("./slow kernel", "dominant-kernel", says="iterate<8000>"),
    "children": Slow("sh -c './slow kernel 100 & ./slow kernel 100; wait'", "dominant-kernel"),
    "torch-loader": Slow(f"{_PYTORCH} loader", "input-starvation", "time.sleep", "torch_slow.py:20"),
    "torch-workers": Slow(f"{_PYTORCH} workers", "input-starvation", "time.sleep", "torch_slow.py:20"),
    "torch-launches": Slow(f"{_PYTORCH} launches", "tiny-launches", r"values \* 0.5"),
    "torch-sync": Slow(f"{_PYTORCH} sync", "synchronization", ".item()"),
    "torch-pageable": Slow(f"{_PYTORCH} pageable", "pageable-copies", "batch.cuda()"),
    "torch-allocation": Slow(f"{_PYTORCH} allocation", "allocation", "zeros|empty_cache"),
    "torch-kernel": Slow(f"{_PYTORCH} kernel", "dominant-kernel", says="gpudoctor profile --kernel"),
}


def copy_sources(directory):
    shutil.copytree(EXAMPLES, directory, dirs_exist_ok=True)


def replayed(name, directory):
    copy_sources(directory / "work")
    return replay_case(CASES[name], f"trace/{name}", directory / "work", [], lambda recording: None)


def set_up(directory):
    copy_sources(directory)
    subprocess.run(
        ["nvcc", "-arch=native", "-g", "slow.cu", "-o", "slow"], cwd=directory, check=True, timeout=300
    )


def assert_right(case, result):
    assert result["verdict"] == "clean", result["message"]
    timeline = result["timeline"]
    first = timeline["advice"][0]
    assert (first["id"], first["message"] in result["message"]) == (case.advice, True), timeline["advice"]
    assert re.search(case.source, first["source"] or ""), first
    assert case.says in f"{result['message']} {result['next_step']}"
    assert sum(phase["wall_ns"] for phase in timeline["phases"]) == timeline["wall_ns"]
    assert 0 < timeline["gpu_busy_ns"] <= sum(kernel["total_ns"] for kernel in timeline["kernels"])
