"""On an idle GPU with PyTorch: the load test's rates beside PyTorch's, and whether it raises false alarms."""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import GPUDOCTOR

PYTORCH = """
import json, statistics, time, torch

def per_second(work, seconds):
    times, end = [], time.perf_counter() + seconds
    while (began := time.perf_counter()) < end or len(times) < 3:
        for _ in range(10):
            work()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - began) / 10)
    return 1 / statistics.median(times)

def tflops(dtype, seconds):
    a, b = torch.randn(2, 8192, 8192, device="cuda", dtype=dtype)
    return 2 * 8192**3 * per_second(lambda: a @ b, seconds) / 1e12

def gb_per_s(target, source):
    return source.nbytes * per_second(lambda: target.copy_(source, non_blocking=True), 0.5) / 1e9

one, other = torch.randn(2, 1 << 30, device="cuda")
host = torch.empty(1 << 26).pin_memory()
matrix = {"bfloat16, a burst": tflops(torch.bfloat16, 0), "bfloat16, 6 s": tflops(torch.bfloat16, 6),
          "float16, 6 s": tflops(torch.float16, 6)}
print(json.dumps({"matrix": matrix, "matrix_tflops": max(matrix.values()),
                  "memory_gb_per_s": 2 * gb_per_s(other, one),
                  "to_gpu_gb_per_s": gb_per_s(one[: 1 << 26], host),
                  "from_gpu_gb_per_s": gb_per_s(host, one[: 1 << 26])}))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    theirs = json.loads(subprocess.check_output(["python3", "-c", PYTORCH], timeout=300))
    print("PyTorch:", theirs)
    for _ in range(runs):
        began = time.perf_counter()
        command = [*GPUDOCTOR, "--for", "fleet", "--burn", "10", "--json"]
        report = json.loads(subprocess.run(command, capture_output=True, timeout=300).stdout)
        statuses = {each["id"]: each["status"] for each in report["checks"] if each["id"].startswith("burn.")}
        print(
            f"{time.perf_counter() - began:.1f} s; not passed:",
            {k: v for k, v in statuses.items() if v != "pass"},
        )
        for name, rate in report["gpus"][0]["rates"].items():
            print(f"  {name}: {rate:.1f}, {rate / theirs[name]:.0%} of PyTorch's best")


main()
