"""The lock that agents and the load test take on a GPU, against all others on the host."""

import hashlib
import socket


def lock_gpu(uuid: str) -> socket.socket | None:
    """None if it is taken. An abstract socket's name needs no shared directory, and dies with its holder."""
    lock = socket.socket(socket.AF_UNIX)
    try:
        lock.bind(f"\0gpudoctor-gpu-{hashlib.sha256(uuid.encode()).hexdigest()}")
    except OSError:
        lock.close()
        return None
    return lock
