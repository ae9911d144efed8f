"""Strikes running jobs with seeded faults, and checks that nothing is lost. Takes a few minutes.

The two disk faults need the right to mount a tmpfs, and are left out without it.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from support.faults import storm

# Slow faults are rarer, so that the run stays short.
WEIGHTS = {"cut-link": 0.25, "kill-coordinator": 0.6, "kill-agent": 0.6}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=220)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_STATE_HOME"] = f"{directory}/state"
        with storm(Path(directory), args.seed) as running:
            weights = [WEIGHTS.get(kind, 1) for kind in running.kinds]
            for kind in running.random.choices(running.kinds, weights, k=2 * args.faults):
                if running.faults.total() < args.faults:
                    running.strike(kind)
            endings = running.audit()
    print(f"{running.faults.total()} faults, {endings.total()} jobs, seed {args.seed}")
    for name, count in (*sorted(running.faults.items()), *sorted(endings.items())):
        print(f"  {name:<26}{count:>5}")
    print("Every job ended once, none ran twice, and every spooled byte arrived once and in order.")


if __name__ == "__main__":
    main()
