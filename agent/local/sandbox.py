"""Starts gpudoctor's own modules where a job runs: in a workspace, and in bubblewrap if it works."""

import os
import re
import shutil
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from gpudoctor.agent.local.environment import job_variables
from gpudoctor.agent.local.mounts import Mount, find_mounts
from gpudoctor.agent.local.signal_scope import SHARED_PIDS_VARIABLE
from gpudoctor.agent.settings import AgentSettings, Environment
from gpudoctor.agent.state import remove_tree
from gpudoctor.interpreter import python_command
from gpudoctor.process import run_child

WORKSPACE_VARIABLE = "GPUDOCTOR_WORKSPACE"
"""Marks every process of a job, so that one can be found after its parents have died."""

_ISOLATION = ("--cap-drop", "ALL", "--new-session", "--die-with-parent", "--dev", "/dev")
_OWN_PIDS = ("--unshare-all", "--as-pid-1", "--proc", "/proc")
# /proc must match the process ids, or the CUDA driver and the tools fail. So without a new one, they stay.
_SHARED_PIDS = (
    *("--unshare-user", "--unshare-ipc", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try"),
    *("--bind", "/proc", "/proc", "--ro-bind-try", "/proc/sys", "/proc/sys"),
    *("--ro-bind-try", "/proc/sysrq-trigger", "/proc/sysrq-trigger", "--setenv", SHARED_PIDS_VARIABLE, "1"),
)
_FRESH_PROC = ("unshare", "--mount", "--mount-proc")
_DEVICES = ("nvidia*", "dxg", "nvgpu", "nvmap", "nvhost*")
_INSIDE = Path("/job")
_TRIAL_TIMEOUT_S = 30.0


class Workspace:
    """The only directories that a job can write to."""

    def __init__(self, parent: Path) -> None:
        self.path = parent / os.urandom(6).hex()
        self.inputs, self.job_directory = self.path / "work", self.path / "out"
        self.home, self.tmp = self.path / "home", self.path / "tmp"
        try:
            for directory in (self.path, self.inputs, self.job_directory, self.home, self.tmp):
                directory.mkdir()
        except OSError:
            self.remove()
            raise

    def remove(self) -> None:
        remove_tree(self.path)


@dataclass(frozen=True)
class Reach:
    """What differs between one job's sandbox and another's."""

    environment: str | None = None
    device_minors: frozenset[int] | None = frozenset()
    """The N of each /dev/nvidiaN that the job gets; None for all."""


class Sandbox:
    def __init__(self, settings: AgentSettings, workspaces: Path) -> None:
        self._settings = settings
        self._environments: dict[str | None, Environment] = {None: Environment()}
        self._environments.update(settings.environments.items())
        self.variables = {name: job_variables(settings, one) for name, one in self._environments.items()}
        self._mounts: dict[str | None, list[Mount]] = {}
        self._bwrap = shutil.which("bwrap")
        self._prefix: tuple[str, ...] = ()
        self.shares_pids = False
        """Whether jobs see the agent's processes."""
        self.refresh()
        self.why_not = self._set_up(workspaces) if self._bwrap else "bubblewrap (bwrap) is not installed"
        """Why jobs cannot be sandboxed here, or None."""
        if self.why_not:
            self._bwrap = None

    @property
    def name(self) -> str:
        return "none" if not self._bwrap else "bubblewrap-shared-pids" if self.shares_pids else "bubblewrap"

    def refresh(self) -> None:
        """Look again for toolchains to show and private files to hide."""
        if self._bwrap:
            self._mounts = {
                name: find_mounts(self._settings, environment, self.variables[name])
                for name, environment in self._environments.items()
            }

    def inside(self, directory: Path) -> Path:
        """A workspace's directory as the job names it."""
        return _INSIDE / directory.name if self._bwrap else directory

    def command(
        self, workspace: Workspace, reach: Reach, module: str, *arguments: str
    ) -> tuple[list[str], dict[str, str]]:
        """The argv and the environment that run `module`. Its current directory is the caller's to set."""
        variables = self.variables[reach.environment] | {
            "HOME": str(self.inside(workspace.home)),
            WORKSPACE_VARIABLE: str(workspace.path),
        }
        argv = python_command(module, *arguments)
        return [*self._wrapper(workspace, reach), *argv] if self._bwrap else argv, variables

    def _wrapper(self, workspace: Workspace, reach: Reach) -> list[str]:
        namespaces = _SHARED_PIDS if self.shares_pids else _OWN_PIDS
        arguments = [*self._prefix, str(self._bwrap), *namespaces, *_ISOLATION]
        if self._settings.allow_network or self._environments[reach.environment].allow_network:
            arguments.append("--share-net")
        for device in map(str, device_nodes(reach.device_minors)):
            arguments += ["--dev-bind-try", device, device]
        for directory in (workspace.inputs, workspace.job_directory, workspace.home):
            arguments += ["--bind", str(directory), str(self.inside(directory))]
        arguments += ["--bind", str(workspace.tmp), "/tmp"]
        for mount in self._mounts[reach.environment]:
            arguments += mount.arguments()
        return [*arguments, "--remount-ro", "/", "--chdir", str(self.inside(workspace.inputs)), "--"]

    def _set_up(self, workspaces: Path) -> str | None:
        """Linux refuses a new /proc if part of the old is covered, as by NVIDIA's container runtime."""
        why_not = self._try_out(workspaces)
        if not (why_not and "mount proc" in why_not):
            return why_not
        self._prefix = _FRESH_PROC  # Needs CAP_SYS_ADMIN.
        if not self._try_out(workspaces):
            return None
        self._prefix, self.shares_pids = (), True
        if self._try_out(workspaces):
            self.shares_pids = False
            return why_not
        return None

    def _try_out(self, workspaces: Path) -> str | None:
        workspace = Workspace(workspaces)
        argv, variables = self.command(workspace, Reach(device_minors=None), "gpudoctor", "--version")
        trial = run_child(argv, timeout_s=_TRIAL_TIMEOUT_S, env=variables)
        workspace.remove()
        if trial.status == 0:
            return None
        said = trial.trouble or trial.output.strip().rpartition("\n")[2] or f"exit code {trial.status}"
        return f"bubblewrap does not work here ({said})"


def device_nodes(minors: Collection[int] | None, directory: Path = Path("/dev")) -> list[Path]:
    """The driver's shared nodes and the job's own cards. A job without a GPU gets none at all."""
    if minors is not None and not minors:
        return []
    nodes = sorted(node for pattern in _DEVICES for node in directory.glob(pattern))
    cards = {node: re.fullmatch(r"nvidia(\d+)", node.name) for node in nodes}
    return [node for node, card in cards.items() if not card or minors is None or int(card[1]) in minors]
