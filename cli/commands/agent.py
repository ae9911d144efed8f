"""`gpudoctor agent`: run jobs on this host for a coordinator."""

import argparse
import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from gpudoctor.cli.options.connection import add_connection_options, parse_labels, skip_httpx_command_line
from gpudoctor.cli.output import set_examples
from gpudoctor.errors import GpuDoctorError, UsageError

if TYPE_CHECKING:
    from gpudoctor.agent.startup import MakeExecutor


def configure(parser: argparse.ArgumentParser, command: str) -> None:
    add = parser.add_argument
    add("--state-dir", metavar="DIR", help="where the credential, spools and workspaces are kept")
    add("--name", help="the host's name in the fleet (default: its host name)")
    add("--executor", choices=("local", "slurm"), help="run jobs on this host (default), or through Slurm")
    add("--label", action="append", metavar="NAME=VALUE", help="a label that jobs can ask for")
    add("--max-jobs", type=int, metavar="N", help="jobs at once (default: one for each GPU, and two more)")
    add("--check-interval", type=float, metavar="SECONDS", help="between the doctor's runs (default: 600)")
    add("--log-level", choices=("debug", "info", "warning", "error"))
    policy = parser.add_argument_group("host policy, which the coordinator cannot change")
    add = policy.add_argument
    add("--kinds", type=lambda text: text.split(","), metavar="KIND,...", help="run only these kinds of job")
    add("--max-timeout", type=float, metavar="SECONDS", help="the longest that a job may take")
    add("--max-memory", metavar="SIZE", help="the most host memory that a job may use, such as 64G")
    add("--max-output", metavar="SIZE", help="the most output kept of a job (default: 64M)")
    add("--min-free-disk", metavar="SIZE", help="take no jobs with less than this free (default: 512M)")
    for flag, meaning in {
        "--share-gpus": "use a GPU that someone else computes on, except to profile",
        "--allow-network": "let jobs use the host's network",
        "--allow-unsandboxed": "start even where jobs cannot be sandboxed",
    }.items():
        add(flag, action="store_true", default=None, help=meaning)
    add = parser.add_argument_group("with --executor slurm, on a login node").add_argument
    add("--partition", help="where jobs are submitted (default: Slurm's own default)")
    add("--account", help="the account that jobs are charged to")
    add(
        "--gres", metavar="NAME[:TYPE]", help="what to ask for, for each GPU, such as gpu:a100 (default: gpu)"
    )
    add("--time-limit", type=int, metavar="MINUTES", help="the most time to ask Slurm for")
    add(
        "--shared-dir",
        metavar="DIR",
        help="a directory that compute nodes see (default: in the state directory)",
    )
    add_connection_options(parser)
    set_examples(
        parser,
        "GPUDOCTOR_URL=https://gpu1:8470 GPUDOCTOR_TOKEN=... gpudoctor agent",
        "CUDA_VISIBLE_DEVICES=2,3 gpudoctor agent --label rack=b --max-timeout 3600",
        "gpudoctor agent --executor slurm --partition gpu --account lab --gres gpu:a100",
    )


def run(args: argparse.Namespace) -> int:
    if sys.platform != "linux":
        raise GpuDoctorError("The agent runs only on Linux.", "Start it on the GPU host.")
    skip_httpx_command_line()
    from gpudoctor.agent.settings import load_agent_settings
    from gpudoctor.agent.startup import run_agent
    from gpudoctor.logs import configure_logging

    labels = args.label or list(filter(None, os.environ.get("GPUDOCTOR_LABELS", "").split(",")))
    flags = vars(args) | {"labels": parse_labels(labels) if labels else None}
    settings = load_agent_settings(flags)
    configure_logging(settings.log_level)
    token = settings.read_token(flags)
    make_executor, keeps_name = _choose_executor(settings.executor, flags)
    run_agent(settings, token, make_executor, keeps_name=keeps_name)
    return 0


def _choose_executor(name: str, flags: dict[str, Any]) -> tuple["MakeExecutor", bool]:
    """Also whether the host must keep its name, as a bridge must: its shared directory goes by that."""
    if name == "slurm":
        from gpudoctor.agent.slurm.bridge import SlurmBridge
        from gpudoctor.agent.slurm.settings import load_slurm_settings

        return partial(SlurmBridge, load_slurm_settings(flags)), True
    for flag in ("partition", "account", "gres", "time_limit", "shared_dir"):
        if flags[flag] is not None:
            # Otherwise this would start a standing agent, which takes GPUs behind Slurm's back.
            raise UsageError(f"--{flag.replace('_', '-')} is for Slurm.", "Add --executor slurm.")
    from gpudoctor.agent.local.executor import LocalExecutor

    return LocalExecutor, False
