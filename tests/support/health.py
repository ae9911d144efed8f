"""A GPU host in a directory, for the health checks: its driver, kernel log and settings."""

import os
import time

from gpudoctor.checks import run_checks
from gpudoctor.files import write_atomically
from support import ROOT, gpudoctor
from support.driver import Driver

RECORDED = ROOT / "tests/fleet/recorded"
HEALTH_GROUPS = ["driver", "gpu", "host", "fleet"]


class Node:
    """`root` stands for `/`. It starts with one healthy card, and `cards` is that of its `Driver`."""

    def __init__(self, root):
        self.root, self.config = root, root / "config.toml"
        self.cards = Driver(root / "driver").cards
        self.env = {"LD_LIBRARY_PATH": str(root / "driver"), "PATH": str(root / "bin")}
        (root / "tmp").mkdir()
        self.write("proc/meminfo", "MemTotal: 134217728 kB\nMemAvailable: 100000000 kB\n")
        self.settings("")
        self.log()
        self.cards({})

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(self.root / path, text.encode())
        return self.root / path

    def settings(self, text):
        self.write(self.config.name, text)

    def log(self, *messages, age_s=0, priority=4):
        stamp = int((time.monotonic() - age_s) * 1e6)
        records = [f"{priority},{number},{stamp},-;{text}\n" for number, text in enumerate(messages, 1)]
        self.write("dev/kmsg", "6,0,0,-;Linux version 6.8.0\n SUBSYSTEM=none\n" + "".join(records))

    def share_host_pids(self):
        (self.root / "proc/self/ns").mkdir(parents=True)
        os.symlink("pid:[4026531836]", self.root / "proc/self/ns/pid")

    def report(self, purposes=("fleet",), **options):
        options = {"only": HEALTH_GROUPS, "root": self.root, "timeout_s": 60, **options}
        return run_checks(purposes, env=self.env, cwd=self.root, config=self.config, **options)

    def result(self, id):
        return self.report(only=[id]).checks[0]

    def command(self, *args, timeout_s=60):
        """The command has no stand-in root, so it leaves out what reads this machine's own state."""
        chosen = ["--only", "driver.gpu,gpu,fleet", "--skip", "gpu.xid", "--timeout", timeout_s]
        return gpudoctor("--for", "fleet", "--config", self.config, *chosen, *args, env=self.env)


def by_id(report):
    return {result.id: result for result in report.checks}
