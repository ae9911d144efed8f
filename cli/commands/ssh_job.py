"""A job with `--ssh`."""

import argparse
import signal
import threading
from pathlib import Path

from gpudoctor.cli.commands.job import run_and_show
from gpudoctor.cli.options.connection import cancel_at_first_signal
from gpudoctor.cli.options.remote import read_secrets
from gpudoctor.cli.options.ssh import ssh_backend
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.sizes import parse_size
from gpudoctor.remote.ssh.backend import SshBackend


def run_ssh(spec: JobSpec, job_dir: Path | None, args: argparse.Namespace) -> int:
    backend = ssh_backend(
        args,
        gpu_name=args.gpu_name,
        min_compute_capability=args.min_compute_capability,
        min_memory_bytes=parse_size(args.min_memory, "--min-memory") if args.min_memory else None,
        secrets=read_secrets(args.secret or []),
    )
    if not args.dry_run:
        return run_over_ssh(backend, spec, Path.cwd(), job_dir, args)
    from gpudoctor.cli.render.inputs import list_inputs
    from gpudoctor.remote.inputs import gather_inputs

    return list_inputs(gather_inputs(spec, spec.include, hosts_programs=True), args)


def run_over_ssh(
    backend: SshBackend, spec: JobSpec, cwd: Path, job_dir: Path | None, args: argparse.Namespace
) -> int:
    cancel = threading.Event()
    cancel_at_first_signal(cancel)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        signal.signal(signal.SIGHUP, lambda *_: cancel.set())
    return run_and_show(backend, spec, cwd, job_dir, args, cancel)
