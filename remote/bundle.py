"""A bundle is a job's input files as a tar.gz, named by its SHA-256. Equal content packs to equal bytes."""

import gzip
import hashlib
import io
import os
import shutil
import tarfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from gpudoctor.errors import GpuDoctorError
from gpudoctor.records import from_json, to_json

MANIFEST_NAME = ".gpudoctor-bundle.json"
MAX_FILES = 100_000
MAX_UNPACKED_BYTES = 4 << 30
MAX_NAME_BYTES = 1024
_READ_BYTES = 1 << 20
_SAMPLES, _SAMPLE_BYTES = 64, 1 << 15
_SAMPLING_MARGIN = 0.9


@dataclass
class Manifest:
    working_folder: str = "."
    """Where in the bundle the job starts, so that paths such as ../common.h mean what they meant."""
    schema_version: int = 1


@dataclass(frozen=True)
class Symlink:
    target: str


class BadBundleError(GpuDoctorError):
    reason = "bad-bundle"

    def __init__(self, why: str) -> None:
        super().__init__(f"The bundle was refused: {why}.", "See what goes into it with --dry-run.")


def is_safe_name(name: str) -> bool:
    """Whether `name` stays inside the directory that it is joined to, links aside."""
    path = PurePosixPath(name)
    return (
        bool(path.parts)
        and not path.is_absolute()
        and ".." not in path.parts
        and "\0" not in name
        and len(name.encode(errors="replace")) <= MAX_NAME_BYTES
    )


def sha256_of(file: IO[bytes]) -> str:
    """The hash of the whole file, which is left at its start."""
    file.seek(0)
    digest = hashlib.sha256()
    while chunk := file.read(_READ_BYTES):
        digest.update(chunk)
    file.seek(0)
    return digest.hexdigest()


def pack(files: Mapping[str, Path | Symlink], manifest: Manifest, target: IO[bytes]) -> None:
    """Times, owners and every permission but 'executable' are left out."""
    with (
        gzip.GzipFile(filename="", mode="wb", fileobj=target, compresslevel=1, mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        encoded = to_json(manifest)
        member = tarfile.TarInfo(MANIFEST_NAME)
        member.size = len(encoded)
        archive.addfile(member, io.BytesIO(encoded))
        for name, source in sorted(files.items()):
            member = tarfile.TarInfo(name)
            if isinstance(source, Symlink):
                member.type, member.linkname = tarfile.SYMTYPE, source.target
                archive.addfile(member)
                continue
            with source.open("rb") as file:
                status = os.fstat(file.fileno())
                member.size, member.mode = status.st_size, 0o755 if status.st_mode & 0o100 else 0o644
                archive.addfile(member, file)


def least_packed_size(paths: Sequence[Path]) -> int:
    """A low estimate from evenly spaced samples. It is 0 for files that take no time to pack."""
    sizes = [path.stat().st_size for path in paths]
    if (total := sum(sizes)) < 8 * _SAMPLES * _SAMPLE_BYTES:
        return 0
    ratios, offset = [], 0
    for path, size in zip(paths, sizes, strict=True):
        while offset < size:
            # A small file packs better beside its neighbours than alone, so it counts as nothing.
            with path.open("rb") as file:
                sample = os.pread(file.fileno(), _SAMPLE_BYTES, offset)
            ratios.append(len(zlib.compress(sample, 1)) / _SAMPLE_BYTES if size >= _SAMPLE_BYTES else 0)
            offset += total // _SAMPLES
        offset -= size
    return int(_SAMPLING_MARGIN * total * sum(ratios) / len(ratios))


def unpack(bundle: Path, directory: Path, limit_bytes: int = MAX_UNPACKED_BYTES) -> str:
    """Unpack an untrusted bundle into the empty `directory`, and return its working directory's name."""
    try:
        with _SmallReads(bundle) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            manifest, links = _write_files(archive, directory, limit_bytes)
        if manifest.working_folder != "." and not is_safe_name(manifest.working_folder):
            raise BadBundleError("its working directory lies outside it")
        (directory / manifest.working_folder).mkdir(parents=True, exist_ok=True)
        _make_links(links, directory)
    except (FileExistsError, NotADirectoryError, IsADirectoryError) as error:
        raise BadBundleError(f"it holds '{Path(error.filename2 or error.filename).name}' twice") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise BadBundleError(f"it is not a sound tar.gz ({error})") from None
    return manifest.working_folder


class _SmallReads(gzip.GzipFile):
    """tarfile reads an extended header whole, whatever size it claims."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _READ_BYTES:
            raise BadBundleError("one of its headers is too large")
        return super().read(size)


def _write_files(
    archive: tarfile.TarFile, directory: Path, limit_bytes: int
) -> tuple[Manifest, dict[str, str]]:
    """Links are only collected, so that nothing is ever written through one."""
    manifest, links = Manifest(), {}
    count = total_bytes = 0
    while member := archive.next():
        archive.members.clear()  # type: ignore[attr-defined]  # It would remember every header.
        count, total_bytes = count + 1, total_bytes + member.size
        if count > MAX_FILES + 1 or member.size < 0 or total_bytes > limit_bytes:
            raise BadBundleError(f"it unpacks to more than {MAX_FILES:,} files or {limit_bytes:,} bytes")
        if member.isdir() and member.name == ".":
            continue
        if not is_safe_name(member.name):
            raise BadBundleError(f"the path '{member.name[:200]}' leads outside it")
        path = directory / member.name
        (path if member.isdir() else path.parent).mkdir(parents=True, exist_ok=True)
        if member.issym() and len(member.linkname) <= MAX_NAME_BYTES:
            links[member.name] = member.linkname
        elif member.isreg() and not member.issparse() and (content := archive.extractfile(member)):
            if member.name == MANIFEST_NAME:
                manifest = from_json(Manifest, content.read(4096), "The bundle's manifest")
                continue
            with path.open("xb") as file:
                shutil.copyfileobj(content, file)
            path.chmod(0o755 if member.mode & 0o100 else 0o644)
        elif not member.isdir():
            raise BadBundleError(f"'{member.name}' is not a file, a directory or a symbolic link")
    return manifest, links


def _make_links(links: dict[str, str], directory: Path) -> None:
    for name, target in links.items():
        (directory / name).symlink_to(target)
    # Only now is it known where a chain of links ends.
    root = os.path.realpath(directory)
    for name, target in links.items():
        if os.path.isabs(target) or not Path(os.path.realpath(directory / name)).is_relative_to(root):
            raise BadBundleError(f"the link '{name}' leads outside it")


# Released names.
Link = Symlink
