"""The options that reach a host over SSH. The doctor imports this, so it imports little."""

import argparse
from typing import TYPE_CHECKING, Any

from gpudoctor.errors import UsageError

if TYPE_CHECKING:
    from gpudoctor.remote.ssh.backend import SshBackend


def add_ssh_options(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("over SSH")
    group.add_argument("--ssh", metavar="HOST", help="run on this host, which needs only Python 3.10+")
    group.add_argument("--ssh-config", metavar="FILE", help="give this file to ssh -F")
    group.add_argument("--ssh-python", metavar="PATH", help="the host's Python, if none is on its PATH")
    return group


def wants_ssh(args: argparse.Namespace) -> bool:
    """An empty --ssh, as from an unset variable, must not mean this machine."""
    for name in ("ssh_config", "ssh_python", "share_gpus"):
        if args.ssh is None and getattr(args, name, None):
            raise UsageError(f"--{name.replace('_', '-')} is for a host over SSH.", "Add --ssh HOST.")
    return args.ssh is not None


def ssh_backend(args: argparse.Namespace, **more: Any) -> "SshBackend":
    from gpudoctor.remote.ssh.backend import SshBackend

    return SshBackend.from_settings(args.ssh, args.ssh_config, vars(args), **more)
