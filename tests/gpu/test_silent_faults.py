"""gpudoctor's own race checks on a real GPU. RECORD_TO records them, for `tests/corpus/recordings/silent`."""

import pytest

from support.agents import running_fleet
from support.real_programs import assert_right, run_case
from support.silent_faults import CASES, set_up

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("silent")
    set_up(directory)
    return directory


@pytest.mark.parametrize("name", CASES)
def test_locally(directory, name):
    assert_right(CASES[name], run_case(CASES[name], directory, f"silent/{name}"))


def test_in_an_agents_sandbox(directory, tmp_path):
    with running_fleet(tmp_path) as fleet:
        fleet.start_agent(sandboxed=True, config="share_gpus = true")
        for name in ("smooth", "read"):
            kind, *words = CASES[name].arguments
            assert_right(CASES[name], fleet.json(kind, "--remote", *words, cwd=directory, timeout=170)[1])
