"""The options that send a job to a GPU host. Every local job imports this, so it imports little."""

import argparse

from gpudoctor.cli.options.connection import add_connection_options
from gpudoctor.errors import UsageError

_REMOTE_ONLY = (
    "dry_run",
    "include",
    "secret",
    "host",
    "label",
    "gpu_name",
    "min_compute_capability",
    "min_memory",
    "environment",
    "url",
)


def add_remote_options(parser: argparse.ArgumentParser) -> None:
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
    if args.remote or args.detach:
        return True
    for name in _REMOTE_ONLY:
        if getattr(args, name):
            raise UsageError(f"--{name.replace('_', '-')} is for jobs on a GPU host.", "Add --remote.")
    return False
