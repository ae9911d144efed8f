"""Code that runs inside a job's Python processes, and the environment that puts it there.

`site/` goes on PYTHONPATH, where the user's interpreter finds its `sitecustomize`. That code must run on
Python 3.8, import nothing of gpudoctor's, and never make the program fail.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Literal

Task = Literal["stacks", "own-stack", "tests", "line-info", "pools-off", "pools-on", "nan", "seed", "sample"]

STACK_SIGNAL = 61
"""A real-time signal that programs rarely use. It makes a hooked process write its Python stack."""
STACK_SAMPLES = 3
"""How often a process is asked at the timeout. Stacks that differ show a program that is only slow."""
_SITE = os.path.join(os.path.dirname(os.path.abspath(__file__)), "site")


def hook_environment(env: Mapping[str, str], tasks: Iterable[Task]) -> dict[str, str]:
    return {
        "PYTHONPATH": os.pathsep.join(filter(None, [_SITE, env.get("PYTHONPATH")])),
        "GPUDOCTOR_HOOK_TASKS": ",".join(tasks),
        "GPUDOCTOR_STACK_SIGNAL": str(STACK_SIGNAL),
    }
