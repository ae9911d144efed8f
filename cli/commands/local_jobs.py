"""The actions of `gpudoctor jobs` that are for this machine's jobs alone."""

import argparse
import math
import os
from pathlib import Path

from gpudoctor.cli.commands.job import run_here
from gpudoctor.cli.options.remote import read_secrets
from gpudoctor.cli.output import add_json_option, print_json, set_examples
from gpudoctor.errors import UsageError
from gpudoctor.remote.history import LocalJobs
from gpudoctor.text import format_size, plural

_DAY_S = 86_400


def rerun_here(jobs: LocalJobs, args: argparse.Namespace) -> int:
    """In the same directory and on the same host, with the files as they are now."""
    if args.detach:
        raise UsageError("--detach is only for a coordinator's jobs.", "Leave it out.")
    spec, start = jobs.to_rerun(args.id)
    if not start.ssh:
        return run_here(spec, Path(start.cwd), None, args)
    from gpudoctor.cli.commands.ssh_job import run_over_ssh
    from gpudoctor.remote.ssh.backend import SshBackend

    backend = SshBackend(**start.ssh, secrets=read_secrets(spec.secret_names))
    backend.config = backend.config and os.path.join(start.cwd, backend.config)
    return run_over_ssh(backend, spec, Path(start.cwd), None, args)


def configure_prune(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--older-than", type=float, metavar="DAYS", help="only jobs this old")
    parser.add_argument(
        "--keep", type=int, metavar="N", help="spare the newest N; 0 deletes all that have ended"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would be deleted, and stop")
    add_json_option(parser)
    set_examples(parser, "gpudoctor jobs prune --older-than 30", "gpudoctor jobs prune --keep 20 --dry-run")


def prune(jobs: LocalJobs, args: argparse.Namespace) -> int:
    if args.older_than is None and args.keep is None:
        raise UsageError("Nothing says which jobs to delete.", "Add --older-than DAYS or --keep N.")
    if not all(0 <= (number or 0) < math.inf for number in (args.older_than, args.keep)):
        raise UsageError("--older-than or --keep is out of range.", "Give a number that is 0 or more.")
    if args.url:
        raise UsageError(
            "Only this machine's jobs are pruned.", "A coordinator has its own retention settings."
        )
    sizes = jobs.prune(
        keep=args.keep or 0, older_than_s=(args.older_than or 0) * _DAY_S, dry_run=args.dry_run
    )
    if args.json:
        print_json(
            {
                "schema_version": 1,
                "pruned": list(sizes),
                "bytes": sum(sizes.values()),
                "dry_run": args.dry_run,
            }
        )
    else:
        verb = "Would delete" if args.dry_run else "Deleted"
        print(f"{verb} {plural(len(sizes), 'job')}, {format_size(sum(sizes.values()))}.")
    return 0
