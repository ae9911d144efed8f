"""The options that send a job to a GPU host. Every local job imports this, so it imports little."""

import argparse
import os

from gpudoctor.cli.options.connection import add_connection_options
from gpudoctor.cli.options.ssh import add_ssh_options
from gpudoctor.errors import UsageError

_COORDINATOR_ONLY = ("remote", "detach", "host", "label", "environment", "url")
_ELSEWHERE_ONLY = ("dry_run", "include", "secret", "gpu_name", "min_compute_capability", "min_memory")


def add_remote_options(parser: argparse.ArgumentParser) -> None:
    add_ssh_options(parser).add_argument(
        "--share-gpus", action="store_true", default=None, help="use a GPU that another process computes on"
    )
    add = parser.add_argument_group("on a GPU host").add_argument
    add("--remote", action="store_true", help="run the job on a GPU host, through the coordinator")
    add("--detach", action="store_true", help="submit the job, print its id and return; implies --remote")
    add("--dry-run", action="store_true", help="list the files that would be uploaded, and stop")
    add("--include", action="append", metavar="PATH", help="also upload this file, directory or glob")
    add(
        "--secret",
        action="append",
        metavar="NAME",
        help="pass this environment variable, masked in the output",
    )
    add("--host", metavar="NAME", help="only on this host")
    add("--label", action="append", metavar="NAME=VALUE", help="only on a host with this label")
    add("--gpu-name", metavar="TEXT", help="only on a GPU whose name holds this, such as h100")
    add("--min-compute-capability", metavar="X.Y", help="only on a GPU this recent")
    add("--min-memory", metavar="SIZE", help="only on a GPU with this much memory, such as 40G")
    add("--environment", metavar="NAME", help="run in this environment of the host's")
    add_connection_options(parser)


def wants_remote(args: argparse.Namespace) -> bool:
    """Refuses a remote option without --remote, since the job would run here against the user's wish."""
    given = [name for name in (*_COORDINATOR_ONLY, *_ELSEWHERE_ONLY) if getattr(args, name)]
    over_ssh = getattr(args, "ssh", None) is not None
    if not over_ssh and (args.remote or args.detach):
        return True
    for name in given:
        flag = f"--{name.replace('_', '-')}"
        if not over_ssh:
            fix = "Add --remote." if name in _COORDINATOR_ONLY else "Add --remote, or --ssh HOST."
            raise UsageError(f"{flag} is for jobs on a GPU host.", fix)
        if name in _COORDINATOR_ONLY:
            raise UsageError(f"{flag} is for a coordinator, and --ssh uses none.", "Leave one of them out.")
    return False


def read_secrets(names: list[str]) -> dict[str, str]:
    for name in names:
        if name not in os.environ:
            raise UsageError(
                f"The environment variable {name.partition('=')[0]} is not set.",
                "Export it and give --secret only its name, so that its value stays off the command line.",
            )
    return {name: os.environ[name] for name in names}
