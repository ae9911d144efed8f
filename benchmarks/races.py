"""On a GPU: globalrace beside racecheck, its first build, and a small triage. Arguments add commands."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import EXAMPLES, GPUDOCTOR

TIMEOUT_S = 10
SOURCES = {"workloads": Path(__file__).with_suffix(".cu"), "faults": EXAMPLES / "faults.cu"}
PROGRAMS = ["./faults clean", *(f"./workloads {name}" for name in ("matmul", "saxpy", "histogram", "tiny"))]


def seconds(job, command, directory):
    """Infinite for a job that runs out of time."""
    argv = [*GPUDOCTOR, *job.split(), "--json", "--timeout", str(TIMEOUT_S), "--", *command.split()]
    began = time.perf_counter()
    done = subprocess.run(
        argv, cwd=directory, env=os.environ | {"XDG_CACHE_HOME": directory}, capture_output=True, timeout=300
    )
    took, result = time.perf_counter() - began, json.loads(done.stdout)
    assert result["verdict"] == "clean" or result["reason"] == "timeout", result["message"]
    return took if result["verdict"] == "clean" else float("inf")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("commands", nargs="*")
    given, own, theirs = parser.parse_args(), "sanitize --tool globalrace", "sanitize --tool racecheck"
    with tempfile.TemporaryDirectory() as directory:
        nvcc = ["nvcc", "-arch=native", "-lineinfo"]
        builds = [
            subprocess.Popen([*nvcc, source, "-o", name], cwd=directory) for name, source in SOURCES.items()
        ]
        assert not any(build.wait(300) for build in builds)
        first, second = (seconds(own, PROGRAMS[0], directory) for _ in range(2))
        print(f"The first use takes {first - second:.1f} s more.")
        triages = [seconds("triage", PROGRAMS[0], directory) for _ in range(given.rounds + 1)][1:]
        print(f"Triage of {PROGRAMS[0]} takes {statistics.median(triages):.1f} s.\n")
        print("| Program | racecheck | globalrace |\n|---|---|---|")
        for command in [*PROGRAMS, *given.commands]:
            rounds = [
                [seconds(job, command, directory) for job in (theirs, own)] for _ in range(given.rounds)
            ]
            print(
                f"| `{command}` |",
                *(f"{statistics.median(each):.1f} s |" for each in zip(*rounds, strict=True)),
            )


main()
