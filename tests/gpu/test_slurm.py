"""Jobs that compile a native part, on a real GPU under a real one-node Slurm and its sandbox."""

import shutil

import pytest

from support import EXAMPLES
from support.agents import running_fleet
from support.bridges import start_bridge
from support.slurm import one_node_slurm

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def submit(tmp_path_factory):
    sources = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("work") / "examples")
    with one_node_slurm(gpus=1) as slurm, running_fleet(tmp_path_factory.mktemp("fleet")) as fleet:
        start_bridge(fleet, slurm, "--partition", "gpu", sandboxed=True)
        yield lambda kind, *words: fleet.json(kind, "--remote", *words, cwd=sources, timeout=170)[1]


@pytest.mark.parametrize(
    ("command", "problems"),
    [
        ("races.cu sum", ["race.lost-update"]),
        ("races.cu sum fixed", []),
        ("streams.cu event", ["race.streams"]),
    ],
)
def test_the_race_check(submit, command, problems):
    result = submit("sanitize", "--tool", "globalrace", "--", *command.split())
    assert result["verdict"] == ("findings" if problems else "clean"), result["message"]
    assert [finding["problem"] for finding in result["findings"][:1]] == problems


def test_a_trace(submit):
    result = submit("trace", "--", "slow.cu", "pageable")
    assert result["verdict"] == "clean", result["message"]
    assert result["timeline"]["advice"][0]["id"] == "pageable-copies"
