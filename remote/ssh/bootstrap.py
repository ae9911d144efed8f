"""What an SSH host runs first. It gets the client's gpudoctor if it lacks that, and hands over to it."""

import contextlib
import os
import signal
import sys

from gpudoctor.remote.ssh.store import ChangedInTransit, HostStore, remove
from gpudoctor.remote.ssh.wire import LinkLost, Wire

_PR_SET_CHILD_SUBREAPER = 36
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def main(mark: bytes, runtime: str) -> None:
    signal.alarm(0)
    # The job's processes must not inherit the connection, and nothing of ours may print into it.
    wire = Wire(mark, os.dup(0), os.dup(1))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    store = HostStore(wire)
    if worker := os.fork():
        _guard(worker, store, runtime)
        return
    wire.keep_pinging(store.keep_workspace)
    with contextlib.suppress(LinkLost, KeyboardInterrupt):
        try:
            last_word = _serve(wire, store, runtime)
        finally:
            os.chdir("/")
            store.close()
        wire.send_document(**last_word)


def _guard(worker: int, store: HostStore, runtime: str) -> None:
    """If the worker is killed, as for want of memory, nothing else would end its job."""
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: os.kill(worker, number))
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
    if code:
        with contextlib.suppress(ImportError):
            sys.path.insert(0, store.runtime_path(runtime))
            from gpudoctor.jobs.process_tree import descendants, end_processes

            end_processes(lambda: descendants(os.getpid()))
        store.close()
    if code < 0:
        print(f"gpudoctor was killed there, by signal {-code}.", file=sys.stderr)


def _serve(wire: Wire, store: HostStore, runtime: str) -> dict[str, object]:
    try:
        store.open()
        sys.path.insert(0, path := store.runtime(runtime))
        from gpudoctor.remote.ssh.on_host import serve

        return serve(wire, store)
    except ChangedInTransit as error:
        return _failure(f"{error} changed while it was being sent.", "Run the job again.")
    except (ImportError, SyntaxError) as error:
        remove(path)
        return _failure(f"Its copy of gpudoctor does not load ({error}), and was removed.", "Try again.")
    except OSError as error:
        return _failure(
            f"Cannot write {error.filename or store.path}: {error.strerror}.",
            "Make room there, or set XDG_CACHE_HOME on the host to a directory that you may write.",
        )


def _failure(message: str, remedy: str) -> dict[str, object]:
    return {"failure": {"message": f"On the SSH host: {message}", "remedy": remedy, "reason": "host-error"}}
