"""The agent that `serve --with-agent` runs beside the coordinator."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from gpudoctor.coordinator.store import Store, hosts, tokens
from gpudoctor.errors import GpuDoctorError
from gpudoctor.records import from_json

START_S = 120
# The agent drains at the first signal, and cancels its jobs at the second.
_STOPPING = ((signal.SIGTERM, 1), (signal.SIGTERM, 45), (signal.SIGKILL, 5))
# PR_SET_PDEATHSIG: a killed coordinator must not leave an agent that keeps the state directory from the next.
_TIED_TO_PARENT = (
    "import ctypes, os, sys; ctypes.CDLL(None).prctl(1, 9, 0, 0, 0); os.execv(sys.executable, sys.argv[1:])"
)


@contextlib.contextmanager
def local_agent(store: Store, url: str, config: str | None, *, is_loopback: bool) -> Iterator[None]:
    """Runs an agent for the length of the block, which begins once it has reported on its host.

    The agent dies with the thread that enters the block, so that thread must outlive it.
    """
    if sys.platform != "linux":
        raise GpuDoctorError("The agent runs only on Linux.", "Leave out --with-agent.")
    state_dir = store.settings.data_dir.absolute() / "agent"
    reported_before = {host.name: host.reported_at for host in hosts.list_hosts(store).hosts}
    token_id, token = tokens.create_token(store, "serve", "agent", "local-agent", START_S)
    options = ["--state-dir", str(state_dir), "--allow-unsandboxed" if is_loopback else "--allow-plain-http"]
    agent = _start([*options, *(["--config", config] if config else [])], url, token, state_dir.parent)
    is_stopping = threading.Event()
    try:
        try:
            sandbox = _first_sandbox(store, agent, state_dir, reported_before)
        finally:
            tokens.revoke_token(store, "serve", token_id)
        if sandbox == "none":
            _warn_of_no_sandbox()
        threading.Thread(target=_tell_of_death, args=(agent, is_stopping), daemon=True).start()
        yield
    finally:
        is_stopping.set()
        for number, patience_s in _STOPPING:
            agent.send_signal(number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                agent.wait(patience_s)


def _start(options: list[str], url: str, token: str, data_dir: Path) -> subprocess.Popen[bytes]:
    hidden = ",".join(filter(None, [os.environ.get("GPUDOCTOR_HIDDEN_PATHS"), str(data_dir)]))
    env = {**os.environ, "GPUDOCTOR_URL": url, "GPUDOCTOR_TOKEN": token, "GPUDOCTOR_HIDDEN_PATHS": hidden}
    env.pop("GPUDOCTOR_DATABASE_URL", None)
    argv = [sys.executable, "-ISc", _TIED_TO_PARENT, sys.executable, "-m", "gpudoctor", "agent", *options]
    # In a session of its own, so that Ctrl-C reaches it through us, while its coordinator still answers.
    return subprocess.Popen(
        argv, env=env, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True
    )


def _first_sandbox(
    store: Store, agent: subprocess.Popen[bytes], state_dir: Path, reported_before: dict[str, float | None]
) -> str:
    """Wait for the agent's first report, so that the user's first job finds a host."""
    deadline = time.monotonic() + START_S
    while agent.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError, GpuDoctorError):
            name = str(from_json(dict, (state_dir / "identity.json").read_bytes()).get("name"))
            host = hosts.get_host(store, name)
            if host.offer and host.reported_at != reported_before.get(name):
                return host.offer.sandbox
        time.sleep(0.05)
    raise GpuDoctorError(
        "The agent could not start.",
        "Its own words are above. Without --with-agent, the coordinator runs alone.",
        reason="agent-failed",
    )


def _warn_of_no_sandbox() -> None:
    if shutil.which("bwrap"):
        cause, fix = "does not work here", "The agent's log above says why. Fix that"
    else:
        cause, fix = "is not installed", "Install the package 'bubblewrap'"
    print(
        f"gpudoctor: Jobs run WITHOUT A SANDBOX, since bubblewrap {cause}.\n"
        "  Whoever holds a token can do all that this user can.\n"
        f"  {fix}, and start this command again.",
        file=sys.stderr,
    )


def _tell_of_death(agent: subprocess.Popen[bytes], is_stopping: threading.Event) -> None:
    status = agent.wait()
    if not is_stopping.is_set():
        how = f"by signal {-status}" if status < 0 else f"with exit code {status}"
        print(
            f"gpudoctor: The agent has ended {how}, so this machine runs no more jobs.\n"
            "  The coordinator still answers. Stop it and start it again for a new agent.",
            file=sys.stderr,
        )
