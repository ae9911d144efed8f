"""A trivial job with --ssh beside `ssh HOST true`, and first contact, against an sshd on loopback."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support import GPUDOCTOR
from support.sshd import running_sshd

ROUNDS, FIRST_CONTACTS = 21, 5


def seconds(command: list[str]) -> float:
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    return time.perf_counter() - began


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, running_sshd(Path(scratch)) as host:
        os.environ.update(XDG_STATE_HOME=f"{scratch}/state", XDG_CACHE_HOME=f"{scratch}/cache")
        job = [*GPUDOCTOR, "run", *host.flags, "--gpus", "0", "--", "true"]
        bare = ["ssh", "-F", str(host.config), "box", "true"]
        first = []
        for _ in range(FIRST_CONTACTS):
            for cache in (host.cache, f"{scratch}/cache"):
                shutil.rmtree(cache, ignore_errors=True)
            first.append(seconds(job))
        pairs = [(seconds(bare), seconds(job)) for _ in range(ROUNDS)]
    alone, with_job = map(statistics.median, zip(*pairs, strict=True))
    print(f"first contact: {statistics.median(first):.2f} s")
    print(f"ssh HOST true: {alone:.3f} s; a warm job: {with_job:.3f} s, or {with_job - alone:.3f} s more")


if __name__ == "__main__":
    main()
