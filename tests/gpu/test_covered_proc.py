"""The driver and the tools work in the sandbox that keeps the agent's /proc."""

import pytest

from support import GPUDOCTOR
from support.agents import AS_USER, COVERED, running_fleet

pytestmark = pytest.mark.gpu


def test_a_fault_is_found_by_a_dump_the_sanitizer_and_the_debugger(tmp_path, programs):
    with running_fleet(tmp_path) as fleet:
        fleet.start_agent(sandboxed=True, launcher=[*COVERED, *AS_USER, *GPUDOCTOR])
        assert fleet.client.host("gpu1").offer.sandbox == "bubblewrap-shared-pids"
        for kind, *options in (["run", "--core-dumps"], ["sanitize"], ["debug"]):
            result = fleet.json(kind, "--remote", *options, "--", "./faults", "wild", cwd=programs)[1]
            assert [finding["line"] for finding in result["findings"][:1]] == [29], result
