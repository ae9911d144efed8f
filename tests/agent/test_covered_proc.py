"""The sandbox where part of /proc is covered by a mount, as NVIDIA's container runtime leaves it."""

import ctypes
import json
import os
import subprocess
import tempfile
import uuid
from pathlib import Path

import pytest

from support import GPUDOCTOR, ROOT, missing, require, wait_until
from support.agents import AS_USER, COVERED, processes_with, require_sandbox, running_fleet, shell

pytestmark = pytest.mark.slow
NEW_PROC = "bwrap --unshare-all --ro-bind / / --proc /proc true"
SCOPES_SIGNALS = ctypes.CDLL(None).syscall(444, 0, 0, 1) >= 6  # Landlock's version.


@pytest.fixture(autouse=True)
def reproduced():
    require_sandbox()
    if subprocess.run([*COVERED, "true"], capture_output=True).returncode:
        missing("this user cannot mount")
    assert b"mount proc" in subprocess.run([*COVERED, *NEW_PROC.split()], capture_output=True).stderr


@pytest.mark.parametrize(("prefix", "name"), [([], "bubblewrap"), (AS_USER, "bubblewrap-shared-pids")])
def test_jobs_run_sandboxed(tmp_path, prefix, name):
    with running_fleet(tmp_path) as fleet:
        agent = fleet.start_agent(sandboxed=True, launcher=[*COVERED, *prefix, *GPUDOCTOR])
        assert fleet.client.host("gpu1").offer.sandbox == name
        pid, identity = agent.process.pid, agent.state_dir / "identity.json"
        attempts = {
            "own": "grep -q sh /proc/$$/cmdline",
            "identity": f"cat {identity} || cat /proc/{pid}/root{identity}",
            "environment": f"grep -q gpd_ /proc/{pid}/environ",
            "signal": f"kill -0 {pid}",
        }
        script = "; ".join(f"({attempt}) >/dev/null 2>&1 && echo {key}" for key, attempt in attempts.items())
        can_signal = prefix and not SCOPES_SIGNALS
        assert fleet.run(shell(script))[1].split() == ["own", *(["signal"] if can_signal else [])]
        word = uuid.uuid4().hex
        job = fleet.started(shell(f"setsid sh -c 'sleep 60; true' {word} & echo up; sleep 60"))
        wait_until(lambda: processes_with(word))
        fleet.client.cancel(job)
        assert fleet.ended(job).state == "cancelled" and not processes_with(word)


def test_the_compose_agents_entrypoint_lets_its_user_mount_a_new_proc():
    argv = [require("docker-compose"), "--file", ROOT / "compose.yaml", "config", "--format", "json"]
    agent = json.loads(subprocess.check_output(argv, timeout=60))["services"]["agent"]
    entrypoint = [word.replace("$$", "$") for word in [*agent["entrypoint"], *agent["command"]]]
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        Path(directory, "gpudoctor").write_text(f'#!/bin/sh\n{NEW_PROC} && echo "$(id -u) $*"')
        Path(directory, "gpudoctor").chmod(0o755)
        private_run = ["sh", "-c", 'mount -t tmpfs -o mode=755 none /run && exec "$@"', "-"]
        env = os.environ | {"PATH": f"{directory}:/usr/bin:/bin"}
        done = subprocess.run([*COVERED, *private_run, *entrypoint], env=env, capture_output=True, text=True)
    assert done.stdout == "10001 agent\n", done.stderr
