"""The host's cache: files by their SHA-256, each gpudoctor that was sent, and the jobs' workspaces.

This runs before gpudoctor is on the host, so it imports nothing of it but the wire.
"""

import contextlib
import hashlib
import os
import time
from collections.abc import Iterator, Mapping
from typing import Any

from gpudoctor.remote.ssh.wire import DATA, LinkLost, Wire

Listing = Mapping[str, list[Any]]
"""By name: a file's SHA-256, its size and whether it is executable; or a link's target alone."""

KEEP_BYTES = 8 << 30
_HOUR_S, _DAY_S = 3600, 86_400
_KEEP_S = {"objects": 14 * _DAY_S, "runtimes": 30 * _DAY_S, "work": _DAY_S}


class ChangedInTransit(Exception):
    """A file is not what its listing said."""


class HostStore:
    """Sessions may share it, also from several hosts: each writes under a name of its own, then renames."""

    def __init__(self, wire: Wire) -> None:
        self._wire = wire
        cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        self.path = os.path.realpath(f"{cache}/gpudoctor/ssh")
        self.workspace = f"{self.path}/work/{os.urandom(6).hex()}"

    def open(self) -> None:
        os.makedirs(self.path, mode=0o700, exist_ok=True)
        for name in _KEEP_S:
            os.makedirs(f"{self.path}/{name}", exist_ok=True)
        os.mkdir(self.workspace)

    def keep_workspace(self) -> None:
        """Its time tells others that this session lives."""
        with contextlib.suppress(OSError):
            os.utime(self.workspace)

    def runtime_path(self, name: str) -> str:
        return f"{self.path}/runtimes/{name}"

    def runtime(self, name: str) -> str:
        """The directory to import gpudoctor from, which is filled if need be."""
        path = self.runtime_path(name)
        if not os.path.isdir(path):
            self._wire.send_document(ask="runtime")
            self.build(self._wire.receive_document()["files"], f"{self.workspace}/runtime")
            try:
                os.rename(f"{self.workspace}/runtime", path)
            except OSError:
                if not os.path.isdir(path):
                    raise
        os.utime(path)
        return path

    def build(self, listing: Listing, directory: str) -> None:
        """Copies, so that a job may change its files."""
        import shutil

        files = {name: entry for name, entry in listing.items() if len(entry) > 1}
        lacking = {sha256: name for name, (sha256, size, _) in files.items() if not self._has(sha256, size)}
        if lacking:
            self._wire.send_document(ask="files", names=list(lacking.values()))
        for sha256, name in lacking.items():
            self._receive(sha256, name)
        for parent in {"", *map(os.path.dirname, listing)}:
            os.makedirs(f"{directory}/{parent}", exist_ok=True)
        for name, (sha256, _, is_executable) in files.items():
            shutil.copyfile(self._object(sha256), f"{directory}/{name}")
            os.chmod(f"{directory}/{name}", 0o755 if is_executable else 0o644)
        for name in listing.keys() - files.keys():
            os.symlink(listing[name][0], f"{directory}/{name}")

    def close(self) -> None:
        remove(self.workspace)
        stamp = f"{self.path}/trimmed"
        with contextlib.suppress(OSError):
            if not os.path.exists(stamp) or time.time() - os.path.getmtime(stamp) > _HOUR_S:
                open(stamp, "w").close()
                for path in self._outdated():
                    remove(path)

    def _object(self, sha256: str) -> str:
        return f"{self.path}/objects/{sha256}"

    def _has(self, sha256: str, size: int) -> bool:
        try:
            os.utime(self._object(sha256))
            return os.path.getsize(self._object(sha256)) == size
        except FileNotFoundError:
            return False

    def _receive(self, sha256: str, name: str) -> None:
        digest = hashlib.sha256()
        with open(partial := f"{self.workspace}/incoming", "wb") as file:
            for kind, chunk in iter(self._wire.receive, (DATA, b"")):
                if kind != DATA:
                    raise LinkLost("it has cancelled")
                digest.update(chunk)
                file.write(chunk)
        if digest.hexdigest() != sha256:
            raise ChangedInTransit(name)
        os.replace(partial, self._object(sha256))

    def _outdated(self) -> Iterator[str]:
        """Past KEEP_BYTES the least recently used go too, unless a session may be about to copy them."""
        for kind, keep_s in _KEEP_S.items():
            entries = [(each.stat(), each.path) for each in os.scandir(f"{self.path}/{kind}")]
            total = 0
            for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
                total += status.st_size
                if time.time() - status.st_mtime > (_HOUR_S if total > KEEP_BYTES else keep_s):
                    yield path


def remove(path: str) -> None:
    """Also what a job has made read-only."""
    import shutil

    with contextlib.suppress(OSError):
        os.unlink(path)
    shutil.rmtree(path, ignore_errors=True)
    for parent, directories, _ in os.walk(path):
        for directory in (os.path.join(parent, name) for name in directories):
            with contextlib.suppress(OSError):
                if not os.path.islink(directory):
                    os.chmod(directory, 0o700)
    shutil.rmtree(path, ignore_errors=True)
