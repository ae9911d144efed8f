"""Programs like the ones that users have, and what a job must say of each. The answers are model-labelled."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from typing import NamedTuple

from support import CORPUS, EXAMPLES, GPUDOCTOR, ROOT

PROGRAMS = CORPUS / "programs"


class Case(NamedTuple):
    directory: str
    command: str
    verdict: str = "findings"
    first: dict = {}  # noqa: RUF012
    """Fields of the root cause."""
    says: str = ""
    """Words in the headline, the root cause's hint, the notes or what was not checked."""
    job: str = "triage"

    @property
    def arguments(self):
        return [*self.job.split(), "--", *shlex.split(self.command)]


def _found(directory, command, category, says="", job="triage", **fields):
    return Case(directory, command, "findings", {"category": category, **fields}, says, job)


def _clean(directory, command, says="", job="triage"):
    return Case(directory, command, "clean", {}, says, job)


_POOL = "memory pool of {} were not checked"
_TRAIN = "python3 train.py"
_CTEST = "ctest --test-dir build"
_TOKEN = {"host_file": "model.py", "host_line": 22}

CASES = {
    "reduce-overhead": _clean("ml", f"{_TRAIN} --compile reduce-overhead", "CUDA graphs of torch.compile"),
    "compile": _clean("ml", f"{_TRAIN} --compile default"),
    "torchrun": _clean("ml", "./launch.sh 29611"),
    "graph": _clean("ml", f"{_TRAIN} --graph", _POOL.format("PyTorch")),
    "train": _clean("ml", _TRAIN),
    "sdpa": _clean("ml", "python3 sdpa.py"),
    "torchrun-token": _found("ml", "./launch.sh 29612 --bug token", "assert", rank=0, **_TOKEN),
    "token": _found("ml", f"{_TRAIN} --bug token", "assert", "at model.py:22", **_TOKEN),
    "nan": _found("ml", f"{_TRAIN} --bug nan", "nan", "log made NaN", host_file="train.py", host_line=36),
    "oom": _found("ml", f"{_TRAIN} --bug oom", "out-of-memory", host_file="train.py", host_line=37),
    "cupy-pool": _found("fw", "python3 cupy_pool.py", "out-of-bounds", kernel="fill", line=2, host_line=5),
    "cupy-bug": _found(
        "fw", "python3 cupy_guard.py bug", "out-of-bounds", kernel="twice", line=5, host_line=11
    ),
    "cupy-ok": _clean("fw", "python3 cupy_guard.py ok"),
    "jax-pool": _found("fw", "python3 jax_pool.py 8", "out-of-bounds", host_file="jax_pool.py", host_line=11),
    "jax-ok": _clean("fw", "python3 jax_grad.py ok"),
    "numba-bug": _found("fw", "python3 numba_guard.py bug", "out-of-bounds", file="numba_guard.py", line=9),
    "numba-ok": _clean("fw", "python3 numba_guard.py ok"),
    "pytest": _found(
        "kern", "python3 -m pytest", "out-of-bounds", line=7, test="tests/test_ops.py::test_scale[1000]"
    ),
    "ctest": _found("cm", _CTEST, "out-of-bounds", file="src/saxpy.cu", line=4, test="saxpy_odd"),
    "ctest-race": _found("cm", f"{_CTEST} -R reduce", "race", line=8, test="reduce"),
    "shell-hang": _found("more", "sh -c './faults hang; true'", "hang", job="triage --timeout 10", line=63),
    "shell-segv": _found("more", "sh -c './faults segv || exit 1'", "host-crash", line=113),
    "unwritten": _found("more", "python3 unwritten.py bug", "uninitialized", host_line=9),
    "race-after-attention": _found("more", "python3 after_attention.py bug", "race", kernel="reverse"),
    "ok-after-attention": _clean("more", "python3 after_attention.py ok"),
    "rank-fault": _found("more", "python3 ranks.py fault", "assert", rank=1, host_line=12),
    "rank-hang": _found("more", "python3 ranks.py hang", "hang", "Rank 0", "triage --timeout 25", rank=1),
    "backward-nan": _found("more", "python3 backward_nan.py", "nan", "backward pass", host_line=6),
    "rmm-pool": _found("more", "python3 pooled.py rmm", "out-of-bounds", job="sanitize", host_line=15),
    "own-pool": _clean("more", "python3 pooled.py own", _POOL.format("CuPy"), "sanitize"),
    "unhooked": _clean("more", "env PYTHONPATH= python3 pooled.py plain", _POOL.format("CuPy"), "sanitize"),
    "cupy-graph": _clean("more", "python3 pooled.py graph", _POOL.format("CuPy"), "sanitize"),
    "sanitize-graph": _clean("ml", f"{_TRAIN} --graph", _POOL.format("PyTorch"), "sanitize"),
    "sanitize-sdpa": _clean("ml", "python3 sdpa.py", "Set aside", "sanitize --tool all"),
    "sanitize-jax": _clean("fw", "python3 jax_grad.py ok", job="sanitize"),
    "tool-crash": _clean("more", "python3 forks.py", job="sanitize"),
    "pipeline": _found("more", "./pipeline", "race", file="pipeline.cu", line=7),
    "run-token": _found("ml", f"{_TRAIN} --bug token", "assert", job="run", host_line=None),
    "unsynchronized": _clean("more", "./oddities unsynchronized"),
    "mask": _found("more", "./oddities mask", "barrier", "mask", line=11),
    "many": _clean("more", "./oddities many", "Later launches, by racecheck"),
    "late": _found("more", "./oddities late", "race", kernel="late_race"),
    "run-handled": _clean("more", "./oddities handled", job="run"),
    "run-unchecked": _clean("more", "./faults badlaunch", "cuLaunchKernel failed", "run"),
    "run-dump": _found(
        "more",
        "./oddities unhandled",
        "illegal-address",
        job="run --core-dumps",
        kernel="store",
        line=5,
    ),
}


def set_up(directory):
    shutil.copytree(PROGRAMS, directory, dirs_exist_ok=True)
    nvcc = "nvcc -arch=native -g -lineinfo"
    commands = [
        f"{nvcc} {shlex.quote(str(EXAMPLES / 'faults.cu'))} -o more/faults",
        f"{nvcc} more/oddities.cu -o more/oddities",
        f"{nvcc} more/pipeline.cu -o more/pipeline",
        "cmake -S cm -B cm/build -DCMAKE_CUDA_FLAGS=-lineinfo && cmake --build cm/build --parallel",
    ]
    builds = [
        subprocess.Popen(each, shell=True, cwd=directory, stdout=subprocess.DEVNULL) for each in commands
    ]
    assert [build.wait(300) for build in builds] == [0] * len(builds)


def run_case(case, directory, name):
    """With RECORD_TO set to a directory, the job is recorded there under `name`."""
    command, (kind, *words) = GPUDOCTOR, case.arguments
    if recordings := os.environ.get("RECORD_TO"):
        os.makedirs(os.path.dirname(f"{recordings}/{name}"), exist_ok=True)
        command = [sys.executable, ROOT / "tests/record.py", f"{recordings}/{name}.json.xz"]
    done = subprocess.run(
        [*command, kind, "--json", *words], cwd=directory / case.directory, capture_output=True, timeout=500
    )
    assert done.stdout, done.stderr.decode(errors="replace")[-3000:]
    return json.loads(done.stdout)


def assert_right(case, result):
    first = next((finding for finding in result["findings"] if not finding["benign"]), {})
    seen = {name: first.get(name) for name in case.first}
    assert (result["verdict"], seen) == (case.verdict, case.first), result["message"]
    words = [result["message"], first.get("hint") or "", *result["notes"], *result["not_checked"]]
    assert case.says in " ".join(words)
