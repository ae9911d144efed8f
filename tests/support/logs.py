"""Building programs' logs in tests."""

from itertools import chain, zip_longest

TORCH = "/venv/lib/python3.12/site-packages/torch"


def traceback(raised, *places):
    """`places` are FILE:LINE, outermost first."""
    frames = (place.rpartition(":") for place in places)
    stack = "".join(f'  File "{file}", line {line}, in f\n    f()\n' for file, _, line in frames)
    return f"Traceback (most recent call last):\n{stack}{raised}\n"


def prefixed(prefix, text):
    """`{n}` in `prefix` counts the lines."""
    return "".join(f"{prefix.format(n=n % 60)}{line}\n" for n, line in enumerate(text.splitlines()))


def interleaved(*texts):
    lines = zip_longest(*(text.splitlines(keepends=True) for text in texts), fillvalue="")
    return "".join(chain.from_iterable(lines))


def torchrun_summary(rank, exit_code=1):
    launcher = traceback(
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
        "/venv/bin/torchrun:8",
        f"{TORCH}/distributed/launcher/api.py:269",
    )
    return (
        f"E0312 09:41:12.402000 5100 api.py:869] failed (exitcode: {exit_code}) local_rank: {rank % 8} "
        f"(pid: 5113) of binary: /venv/bin/python3\n{launcher}Root Cause (first observed failure):\n[0]:\n"
        f"  rank      : {rank} (local_rank: {rank % 8})\n  exitcode  : {exit_code} (pid: 5113)\n"
    )


def watchdog(rank, operation="ALLREDUCE", number=81):
    return (
        f"[rank{rank}]:[E312 09:41:07.2040 ProcessGroupNCCL.cpp:616] [Rank {rank}] Watchdog caught "
        f"collective operation timeout: WorkNCCL(SeqNum={number}, OpType={operation}, NumelIn=1, NumelOut=1, "
        "Timeout(ms)=600000) ran for 600052 milliseconds before timing out.\n"
    )


def ncu_text(path, launches):
    rule = "    ------ ------ ------\n"
    path.write_text(
        "".join(
            f"  {name} (1, 1, 1)x(32, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n"
            f"    Section: GPU Speed Of Light Throughput\n{rule}    Metric Name  Metric Unit  Metric Value\n"
            f"{rule}    Duration  ns  {time}\n{rule}\n"
            for name, time in launches
        )
    )
    return path
