import os

import pytest

from support import gpudoctor_json, require


@pytest.fixture
def job(tmp_path):
    """Runs a job that needs no GPU in a scratch directory, with the named real programs on PATH."""

    def run(kind, *words, tools=(), env=None):
        directories = [str(require(tool).parent) for tool in tools]
        env = {"PATH": os.pathsep.join([*directories, os.environ["PATH"]]), **(env or {})}
        return gpudoctor_json(kind, "--gpus", "0", *words, cwd=tmp_path, env=env)

    return run
