"""Where bundles, artifacts and sealed transcripts are kept. Keys are made here, never by a client."""

import contextlib
import errno
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from gpudoctor.coordinator.refusals import DiskFull, NotFound, Unavailable
from gpudoctor.coordinator.settings import DAY_S, CoordinatorSettings
from gpudoctor.errors import MissingExtraError, UsageError
from gpudoctor.files import sync_directory

PIECE_BYTES = 1 << 20
KINDS = ("artifacts", "bundles", "transcripts")
RESERVE_BYTES = 256 << 20
RESERVE_SHARE = 0.05
_INCOMING_PREFIX = "gpudoctor-incoming-"


class MissingBlob(NotFound):
    reason = "blob-missing"

    def __init__(self, key: str) -> None:
        super().__init__(
            f"The blob store does not hold {key}, or not all of it.",
            "Check that every replica has the same --blob-url.",
        )


class DamagedBlob(MissingBlob):
    reason = "blob-damaged"

    def __init__(self, key: str) -> None:
        NotFound.__init__(
            self,
            f"The stored blob {key} has been altered: it does not have its SHA-256.",
            "Copy that file from a backup of the coordinator, or run the job again.",
        )


class Blobs(Protocol):
    place: str
    """Equal for two stores that hold the same blobs."""
    staging: Path
    """The local directory in which a blob is gathered before `put`."""
    piece_bytes: int
    """How much a download reads at a time, and so holds while its client is slow."""

    def holds_any(self) -> bool: ...

    def check(self) -> None:
        """Raise unless the store can be used."""

    def put(self, key: str, path: Path) -> None:
        """Store the file durably, and all or nothing. It may be moved."""

    def read(self, key: str, offset: int, size: int) -> bytes:
        """Exactly `size` bytes. Raises MissingBlob if the blob is absent, or too short."""

    def delete(self, key: str) -> None:
        """A key that is not there is no error."""


def blob_key(kind: str, name: str | None = None) -> str:
    name = name or os.urandom(16).hex()
    return f"{kind}/{name[:2]}/{name}"


def stream(blobs: Blobs, key: str, size: int, step: int = 4 * PIECE_BYTES) -> Iterator[bytes]:
    for offset in range(0, size, step):
        yield blobs.read(key, offset, min(step, size - offset))


def verified(pieces: Iterable[bytes], key: str, size: int, sha256: str | None) -> Iterator[bytes]:
    """Holds back the last piece of an altered blob, so that it cannot be taken for whole."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
        size -= len(piece)
        if not size and sha256 not in (None, digest.hexdigest()):
            raise DamagedBlob(key)
        yield piece


@contextlib.contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise DiskFull from error
        raise Unavailable(
            f"The coordinator cannot use its blob directory: {error.strerror}.",
            "Check the directory and its disk.",
        ) from error


class Incoming:
    """A blob being gathered in a temporary file, which is gone at the end of the `with` block."""

    def __init__(self, blobs: Blobs) -> None:
        self.size = 0
        self._blobs = blobs
        self._hash = hashlib.sha256()
        with disk_errors():
            self._descriptor, self._path = tempfile.mkstemp(prefix=_INCOMING_PREFIX, dir=blobs.staging)

    def __enter__(self) -> "Incoming":
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._descriptor)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)

    @property
    def sha256(self) -> str:
        return self._hash.hexdigest()

    def write(self, piece: bytes) -> None:
        self._hash.update(piece)
        self.size += len(piece)
        rest = memoryview(piece)
        with disk_errors():
            while rest:
                rest = rest[os.write(self._descriptor, rest) :]

    def keep_as(self, key: str) -> None:
        self._blobs.put(key, Path(self._path))


def require_room(directory: Path, size: int = 0) -> None:
    """Refuse new work while the disk is nearly full, so that running jobs can still be recorded."""
    with disk_errors():
        usage = shutil.disk_usage(directory)
    if usage.total and usage.free - size < min(RESERVE_BYTES, usage.total * RESERVE_SHARE):
        raise DiskFull


def clear_staging(blobs: Blobs) -> None:
    """Remove what a crash in the middle of an upload left."""
    for path in blobs.staging.glob(f"{_INCOMING_PREFIX}*"):
        with contextlib.suppress(OSError):
            if path.stat().st_mtime < time.time() - DAY_S:
                path.unlink()


class DirectoryBlobs:
    piece_bytes = 128 << 10

    def __init__(self, root: Path) -> None:
        self.root = root
        self.place = os.path.realpath(root)
        self.staging = root / "incoming"

    def check(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.staging.mkdir(exist_ok=True)

    def holds_any(self) -> bool:
        return any(next(self.root.glob(f"{kind}/*/*"), None) for kind in KINDS)

    def put(self, key: str, path: Path) -> None:
        target = self.root / key
        with disk_errors():
            if not target.parent.is_dir():
                target.parent.mkdir(parents=True, exist_ok=True)
                sync_directory(target.parent.parent)
                sync_directory(self.root)
            with path.open("rb", buffering=0) as file:
                os.fsync(file.fileno())
            os.replace(path, target)
            sync_directory(target.parent)

    def read(self, key: str, offset: int, size: int) -> bytes:
        with disk_errors(), contextlib.suppress(FileNotFoundError), (self.root / key).open("rb") as file:
            file.seek(offset)
            if len(content := file.read(size)) == size:
                return content
        raise MissingBlob(key)

    def delete(self, key: str) -> None:
        with disk_errors():
            (self.root / key).unlink(missing_ok=True)


def open_blobs(settings: CoordinatorSettings) -> Blobs:
    """Touches nothing until `check` is called."""
    if not settings.blob_url:
        return DirectoryBlobs(settings.data_dir / "blobs")
    if "://" not in settings.blob_url:
        return DirectoryBlobs(Path(settings.blob_url).expanduser())
    with contextlib.suppress(ValueError):
        url = urlsplit(settings.blob_url)
        if url.scheme == "file" and url.netloc in ("", "localhost") and url.path:
            return DirectoryBlobs(Path(unquote(url.path)))
        if url.scheme == "s3" and url.netloc and "@" not in url.netloc:
            try:
                from gpudoctor.coordinator.store.s3 import S3Blobs
            except ImportError:
                raise MissingExtraError("s3", "An S3 blob store") from None
            return S3Blobs(url)
    raise UsageError(
        "The blob URL is not one that gpudoctor can use.",
        "Give a directory, or s3://BUCKET/PREFIX with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.",
    )


# Released names.
FolderBlobs = DirectoryBlobs
