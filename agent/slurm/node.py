"""What a Slurm job runs: the agent's own executor, for one attempt, on the GPUs that Slurm granted."""

import contextlib
import dataclasses
import os
import signal
import sys
import threading
import time
from pathlib import Path

import msgspec

from gpudoctor.agent.attempt import HeldAttempt, NotNowError
from gpudoctor.agent.local.executor import LocalExecutor
from gpudoctor.agent.settings import AgentSettings
from gpudoctor.agent.shipping import Shipper
from gpudoctor.agent.slurm.handover import Handover, Order, Progress
from gpudoctor.agent.slurm.node_link import NodeLink
from gpudoctor.agent.slurm.preflight import granted_gpus
from gpudoctor.agent.spool import Record, Spool
from gpudoctor.agent.state import StateDirectory, remove_tree
from gpudoctor.errors import GpuDoctorError
from gpudoctor.logs import configure_logging
from gpudoctor.records import from_json
from gpudoctor.remote.signals import in_thread

SHIPPING_PATIENCE_S = 60.0
SCANCEL_PATIENCE_S = 5.0


def main(handover: Handover) -> None:
    cancelled, signals = threading.Event(), set[int]()

    def on_signal(number: int, _: object) -> None:
        signals.add(number)
        in_thread(cancelled.set)()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    configure_logging("info")
    try:
        # Creating a directory is atomic on every file system. Only the copy of the job that does so runs.
        handover.taken.mkdir()
    except FileExistsError:
        return
    progress = Progress(os.environ["SLURM_JOB_ID"], os.environ.get("SLURMD_NODENAME", os.uname().nodename))
    handover.write(handover.progress, progress)
    order = from_json(Order, handover.order.read_bytes(), str(handover.order))
    handover.order.unlink()
    os.environ.update(order.variables)
    settings = _settings(order, handover, progress.node)
    link = NodeLink(handover, progress, cancelled, patience_s=order.terms.lease_s)
    try:
        _carry_out(order, settings, link, cancelled)
    finally:
        remove_tree(settings.state_dir)
    progress.has_left, progress.was_signalled = True, bool(signals) or cancelled.is_set()
    # The bridge removes the directory as soon as it has read this, perhaps before it is synced.
    with contextlib.suppress(FileNotFoundError):
        handover.write(handover.progress, progress)
    # The bridge follows its interrupt with a plain scancel. Leaving first would count as COMPLETED.
    deadline = time.monotonic() + SCANCEL_PATIENCE_S
    while signals == {signal.SIGINT} and time.monotonic() < deadline:
        time.sleep(0.05)


def _settings(order: Order, handover: Handover, node: str) -> AgentSettings:
    settings = msgspec.convert(order.settings, AgentSettings, dec_hook=lambda kind, text: kind(text))
    state_dir = Path(order.scratch_dir, handover.name) if order.scratch_dir else handover.path / "scratch"
    config = settings.config if settings.config and settings.config.exists() else None
    return dataclasses.replace(settings, name=node, state_dir=state_dir, config=config)


def _carry_out(order: Order, settings: AgentSettings, link: NodeLink, cancelled: threading.Event) -> None:
    attempt, state = order.attempt, StateDirectory(settings.state_dir)
    spool = Spool.create(state.spools, Record(attempt.id, "", attempt.job_id, attempt.spec.kind))
    shipper = Shipper(spool, link, cancelled, SHIPPING_PATIENCE_S)
    held = HeldAttempt(spool, link, order.terms, cancelled, shipper.start)
    try:
        with contextlib.closing(LocalExecutor(settings, state, on_change=lambda: None)) as executor:
            attempt.gpus = granted_gpus(order, executor, settings.name)
            executor.run(attempt, held)
    except GpuDoctorError as error:
        held.fail(error)
    except NotNowError as error:
        if link.has_asked_to_start:
            return
        # Giving the job back would only bring it here again.
        held.fail(GpuDoctorError(f"{settings.name}: {error}", "Tell the operator.", reason="not-ready"))
    shipper.wait()
    spool.remove()


if __name__ == "__main__":
    try:
        main(Handover(Path(sys.argv[1])))
    except (GpuDoctorError, OSError) as error:
        sys.exit(str(error))
