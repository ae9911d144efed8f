"""On a GPU: what a local job adds to the bare tool run with the same flags. Runs are interleaved."""

import compileall
import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import gpudoctor

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import EXAMPLES, GPUDOCTOR
from support.planted import build_programs

ROUNDS = 5
CASES = ("run ./faults clean", "sanitize ./faults clean", "sanitize ./faults oob", "debug ./faults_g wild")
CASES += ("profile ./faults clean",)


def timed(argv, directory):
    began = time.perf_counter()
    done = subprocess.run(argv, cwd=directory, capture_output=True, timeout=120)
    return time.perf_counter() - began, done.stdout


def bare_command(result):
    """The job's own command, less the pipe that only the job has open."""
    for leftover in Path(result["folder"]).glob("*.ncu-rep"):
        leftover.unlink()
    return [re.sub(r"/dev/fd/\d+", "/dev/null", word) for word in result["steps"][0]["command"]]


def main():
    for package in Path(gpudoctor.__file__).parent.iterdir():
        compileall.compile_dir(package, quiet=2) if package.is_dir() else compileall.compile_file(
            package, quiet=2
        )
    print("| Job | Bare tool | With --json | As text |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(EXAMPLES, directory, dirs_exist_ok=True)
        build_programs(directory)
        for case in CASES:
            kind, *command = case.split()
            rounds = []
            for _ in range(ROUNDS):
                as_json, output = timed([*GPUDOCTOR, kind, "--json", "--", *command], directory)
                bare, _ = timed(bare_command(json.loads(output)), directory)
                as_text, _ = timed([*GPUDOCTOR, kind, "--", *command], directory)
                rounds.append((bare, as_json, as_text))
            bare, as_json, as_text = map(statistics.median, zip(*rounds, strict=True))
            print(f"| `{case}` | {bare:.2f} s | {as_json - bare:+.2f} s | {as_text - bare:+.2f} s |")
        triage = [timed([*GPUDOCTOR, "triage", "--", "./faults", "oob"], directory)[0] for _ in range(ROUNDS)]
    print(f"\ntriage of `faults oob`: {statistics.median(triage):.2f} s")


main()
