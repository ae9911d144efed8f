"""On a GPU: what triage says of each planted fault, beside the bare sanitizer."""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import EXAMPLES, GPUDOCTOR
from support.planted import CORRECT, PLANTED, build_programs, diagnosis

BARE_TIMEOUT_S = 10


def bare_sanitizer(command, directory):
    argv = ["timeout", str(BARE_TIMEOUT_S), "compute-sanitizer", *command.split()]
    text = subprocess.run(argv, cwd=directory, capture_output=True, text=True).stdout
    total = re.search(r"ERROR SUMMARY: (\d+ errors?)$", text, re.MULTILINE)
    return total[1] if total else "no report"


def triage(command, options, directory):
    began = time.perf_counter()
    argv = [*GPUDOCTOR, "triage", "--json", *options, "--", *command.split()]
    done = subprocess.run(argv, cwd=directory, capture_output=True, timeout=300)
    return json.loads(done.stdout), time.perf_counter() - began


def main():
    right = 0
    print("| Fault | Bare sanitizer | Triage | Line | Seconds |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree(EXAMPLES, directory, dirs_exist_ok=True)
        build_programs(directory)
        for name, planted in PLANTED.items():
            result, seconds = triage(planted.command, planted.options, directory)
            category, line = diagnosis(result)
            right += (result["verdict"], category, line) == ("findings", planted.category, planted.line)
            bare = bare_sanitizer(planted.command, directory)
            print(f"| {name} | {bare} | {category or result['verdict']} | {line or ''} | {seconds:.1f} |")
        for command in CORRECT:
            result, seconds = triage(command, (), directory)
            right += result["verdict"] == "clean"
            print(f"| `{command}` (correct) | | {result['verdict']} | | {seconds:.1f} |")
    print(f"\n{right} of {len(PLANTED) + len(CORRECT)} right")


main()
