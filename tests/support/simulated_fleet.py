"""Whole reports for a made-up fleet: the real checks, run on this machine's tools and on simulated cards."""

import dataclasses
import os

from gpudoctor.checks import run_checks
from gpudoctor.checks.report import PURPOSES
from support import TOOLS_PREFIX
from support.health import HEALTH_GROUPS, Node

_CARDS = 8
_AILMENTS = {
    "healthy": {},
    "ecc": {"ecc": [0, 2, 0, 2]},
    "remap": {"rows": [0, 1, 1, 0]},
    "narrow": {"width": 8, "load": 90},
    "persistence": {"persistence": 0},
}


def simulated_reports(directory):
    """By ailment, the report of a host whose fourth card has it. `xid` is in the kernel's log."""
    (root := directory / "root").mkdir()
    node = Node(root)
    env = os.environ | {"PATH": f"{TOOLS_PREFIX / 'bin'}:/usr/local/cuda/bin:{os.environ['PATH']}"}
    tools = run_checks(
        ["fleet"], only=["tools", "cuda", "llvm"], skip=["cuda.toolkit", "cuda.nvjitlink"], env=env, cwd=root
    )

    def report():
        health = node.report(only=HEALTH_GROUPS)
        return dataclasses.replace(
            health,
            checks=health.checks + tools.checks,
            versions=health.versions | tools.versions,
            ready=dict.fromkeys(PURPOSES, True) | {"oxide": False, "fleet": health.ok},
        )

    reports = {}
    for name, change in _AILMENTS.items():
        node.cards(*(change if index == 3 else {} for index in range(_CARDS)))
        reports[name] = report()
    node.cards(*[{}] * _CARDS)
    node.log("NVRM: Xid (PCI:0000:35:00): 79, GPU has fallen off the bus.")
    return reports | {"xid": report()}
