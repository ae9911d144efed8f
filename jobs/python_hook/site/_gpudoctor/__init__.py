"""Carries out the tasks in GPUDOCTOR_HOOK_TASKS, most of them once the program imports a framework."""

import os

from . import context
from .events import record
from .imports import after_import


def start() -> None:
    tasks = os.environ["GPUDOCTOR_HOOK_TASKS"].split(",")
    after_import("torch.distributed.distributed_c10d", context.follow_rank)
    after_import("torch", lambda torch: record("imported-torch"))
    after_import("jax", lambda jax: record("imported-jax"))
    after_import("cupy", lambda cupy: record("imported-cupy"))
    after_import("numba.cuda", lambda cuda: record("imported-numba"))
    if "tests" in tasks:
        after_import("_pytest.runner", context.follow_tests)
    if "line-info" in tasks:
        from . import line_info

        line_info.start()
    if "pools-off" in tasks or "pools-on" in tasks:
        from . import pools

        pools.start(turn_off="pools-off" in tasks)
    if "nan" in tasks:
        from . import nan_origin

        os.environ["TORCHDYNAMO_DISABLE"] = "1"  # Compiled code calls no operators.
        after_import("torch", nan_origin.start)
    if "seed" in tasks:
        # So that two runs can be compared. A program that sets a seed of its own does so later.
        after_import("numpy.random", lambda random: random.seed(0))
        after_import("torch", lambda torch: torch.manual_seed(0))
        os.environ.setdefault("CUPY_SEED", "0")
    if "sample" in tasks:
        from . import sampler

        sampler.start()
    if "stacks" in tasks or "own-stack" in tasks:
        context.offer_stacks(all_threads="stacks" in tasks)
