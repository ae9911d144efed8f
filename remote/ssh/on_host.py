"""Carries out the client's order on the SSH host: one job, or the doctor."""

import contextlib
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gpudoctor.errors import GpuDoctorError
from gpudoctor.remote.ssh.store import HostStore
from gpudoctor.remote.ssh.wire import CHUNK_BYTES, DATA, OUTPUT, LinkLost, Wire

Document = dict[str, Any]


def serve(wire: Wire, store: HostStore) -> Document:
    """Returns the last message, which is sent once the workspace is gone."""
    wire.send_document(ask="order")
    order, inputs = wire.receive_document(), Path(store.workspace, "inputs")
    store.build(order["files"], str(inputs))
    try:
        if "check" in order:
            return _check(wire, order["check"], inputs)
        return _run_job(wire, order, inputs)
    except GpuDoctorError as error:
        return {"failure": {"message": error.message, "remedy": error.remedy, "reason": error.reason}}


def _on_cancel(wire: Wire, stop: Callable[[], None]) -> None:
    """A client that is gone or silent cancels too, so that nothing runs on with no one to see it."""

    def listen() -> None:
        with contextlib.suppress(LinkLost):
            while wire.receive():
                stop()
        wire.close()
        stop()

    threading.Thread(target=listen, daemon=True).start()


def _check(wire: Wire, asked: Document, inputs: Path) -> Document:
    from gpudoctor.checks.engine import examine
    from gpudoctor.checks.host import Host
    from gpudoctor.checks.redact import redacted

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    _on_cancel(wire, lambda: os.kill(os.getpid(), signal.SIGINT))
    config = next(inputs.iterdir(), None)
    python = asked["python"] and os.path.expanduser(asked["python"])
    host = Host(timeout_s=asked["timeout_s"], config=config, python=python)
    data = examine(host, asked["purposes"], asked["only"], asked["skip"], asked["deep"], asked["burn_s"])
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    return {"report": redacted(data, host) if asked["redact"] else data}


def _run_job(wire: Wire, order: Document, inputs: Path) -> Document:
    from gpudoctor.jobs.directory import JobDirectory
    from gpudoctor.jobs.runner import cancel_on_signals, run_in_this_process
    from gpudoctor.jobs.spec import JobSpec
    from gpudoctor.records import from_data

    cancel, spec = cancel_on_signals(), from_data(JobSpec, order["spec"])
    _on_cancel(wire, cancel.set)

    def show(chunk: bytes) -> None:
        with contextlib.suppress(LinkLost):
            wire.send(OUTPUT, chunk)

    def tell(words: str) -> None:
        with contextlib.suppress(LinkLost):
            wire.send_document(progress=words)

    directory, workdir = JobDirectory(inputs.with_name("job")), inputs / order["working_directory"]
    directory.path.mkdir()
    workdir.mkdir(parents=True, exist_ok=True)
    os.chdir(workdir)
    # Not in the spec, which is written to the disk.
    os.environ.update(order["secrets"], PWD=str(workdir))
    with contextlib.ExitStack() as locks:
        if spec.gpus and "CUDA_VISIBLE_DEVICES" not in spec.env:
            from gpudoctor.remote.ssh.gpu_choice import Wishes, choose_gpus

            if uuids := choose_gpus(spec, Wishes(**order["wishes"]), locks, cancel, tell):
                os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(uuids)
        result = run_in_this_process(spec, directory, output=show, cancel=cancel, progress=tell)
    built = [path for path in directory.build.glob("*") if path.is_file() and not path.is_symlink()]
    for path in (*(directory.path / name for name in directory.files()), *built):
        _send_file(wire, path, path.relative_to(directory.path).as_posix())
    return {"result": result, "inputs": str(inputs), "directory": str(directory.path)}


def _send_file(wire: Wire, path: Path, name: str) -> None:
    with path.open("rb") as file:
        wire.send_document(file=name, executable=os.access(path, os.X_OK))
        while chunk := file.read(CHUNK_BYTES):
            wire.send(DATA, chunk)
    wire.send(DATA)
