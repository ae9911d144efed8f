"""Prepares an attempt for Slurm: its order and its inputs in the handover directory, and sbatch's options."""

import dataclasses
import math
import os
import shlex
import shutil
from pathlib import Path

import msgspec

from gpudoctor.agent.local.environment import job_variables
from gpudoctor.agent.local.policy import allowance_s
from gpudoctor.agent.settings import AgentSettings, Environment
from gpudoctor.agent.slurm.handover import Handover, Order, Ticket
from gpudoctor.agent.slurm.settings import SlurmSettings
from gpudoctor.interpreter import python_command
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.remote.protocol import Attempt, Terms

OVERHEAD_S = 300.0
"""What a Slurm job takes besides the runner: the checks, waiting to start, and copying the artifacts."""


def hand_over(
    settings: AgentSettings,
    slurm: SlurmSettings,
    handover: Handover,
    attempt: Attempt,
    terms: Terms,
    bundle: Path | None,
    partition_minutes: int | None,
) -> None:
    handover.path.mkdir(mode=0o700)
    handover.transcript.touch()
    if bundle:
        try:
            os.link(bundle, handover.bundle)
        except OSError:
            shutil.copyfile(bundle, handover.bundle)
    variables = job_variables(settings, Environment())
    variables.pop("CUDA_VISIBLE_DEVICES", None)
    order = Order(
        dataclasses.replace(attempt, token=""),
        terms,
        msgspec.to_builtins(_for_the_node(settings, slurm, attempt), enc_hook=str),
        variables,
        slurm.declared_gpu(),
        str(slurm.scratch_dir) if slurm.scratch_dir else None,
    )
    handover.write(handover.order, order)
    minutes = _minutes(attempt.spec, settings, slurm.time_limit, partition_minutes)
    handover.write(handover.ticket, Ticket(_options(slurm, handover, attempt.spec.gpus, minutes)))


def _for_the_node(settings: AgentSettings, slurm: SlurmSettings, attempt: Attempt) -> AgentSettings:
    """The host's policy, without the way to the coordinator, and with the bridge's directories hidden."""
    private = filter(None, (settings.state_dir, slurm.shared_dir, settings.token_file))
    chosen = {
        name: one for name, one in settings.environments.items() if name == attempt.placement.environment
    }
    return dataclasses.replace(
        settings,
        url=None,
        token=None,
        token_file=None,
        environments=chosen,
        hidden_paths=[path.absolute() for path in (*settings.hidden_paths, *private)],
    )


def _minutes(spec: JobSpec, settings: AgentSettings, *limits: int | None) -> int:
    """Slurm would leave a job pending for ever that asks for more than its partition allows."""
    needed_s = allowance_s(spec, settings) + OVERHEAD_S
    return min([math.ceil(needed_s / 60), *filter(None, limits)])


def _options(slurm: SlurmSettings, handover: Handover, gpus: int, minutes: int) -> list[str]:
    """They say nothing of the job but its size. Of two that clash, sbatch takes the later."""
    optional = {
        "partition": slurm.partition,
        "account": slurm.account,
        "gres": gpus and f"{slurm.gres}:{gpus}",
    }
    node = python_command("gpudoctor.agent.slurm.node", str(handover.path))
    return [
        *slurm.sbatch_options,
        *(f"--{name}={value}" for name, value in optional.items() if value),
        f"--job-name={handover.name}",
        f"--time={minutes}",
        "--nodes=1",
        "--ntasks=1",
        "--no-requeue",
        # sbatch is given only a few variables. With NONE, Slurm would run the user's login scripts instead.
        "--export=ALL",
        "--chdir=/",
        f"--output={handover.log}",
        "--open-mode=append",
        f"--wrap=exec {shlex.join(node)}",
    ]
