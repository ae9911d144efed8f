"""What the idle plugin adds to pytest: a run of one test with it and without, in turns.

Run it with the Python of an environment that has gpudoctor's wheel and pytest. pytest reads the list of files
of each plugin's distribution, which in an editable install is short.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROUNDS = 101


def milliseconds(directory: str, *options: str) -> float:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    began = time.perf_counter()
    command = [sys.executable, "-m", "pytest", "-q", *options]
    subprocess.run(command, cwd=directory, env=env, check=True, capture_output=True, timeout=120)
    return 1000 * (time.perf_counter() - began)


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "test_one.py").write_text("def test_one():\n    pass\n")
        pairs = [(milliseconds(directory, "-pno:gpudoctor"), milliseconds(directory)) for _ in range(ROUNDS)]
    added = statistics.median(loaded - blocked for blocked, loaded in pairs)
    print(
        f"pytest: {statistics.median(blocked for blocked, _ in pairs):.0f} ms; the plugin adds {added:.1f} ms"
    )


if __name__ == "__main__":
    main()
