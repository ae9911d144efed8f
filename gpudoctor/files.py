"""Where gpudoctor keeps files, and writing them so that a crash leaves the old or the new."""

import os
from pathlib import Path


def state_home() -> Path:
    """The per-user directory for job directories and default data."""
    return Path(os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")) / "gpudoctor"


def cache_home() -> Path:
    """The per-user directory for what can be made again."""
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gpudoctor"


def readable_json(document: object) -> bytes:
    """Plain data and dataclasses, indented. `records` does more, but its import is a tenth of a short job."""
    import json

    # File names and arguments that are not UTF-8 arrive as lone surrogates.
    return json.dumps(document, default=vars, indent=2, ensure_ascii=False).encode(errors="replace") + b"\n"


def write_atomically(path: Path, data: bytes, *, mode: int = 0o666, durable: bool = False) -> None:
    """Replace `path` in one step. With `durable`, the new content also survives a power cut."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
    if durable:
        sync_directory(path.parent)


def sync_directory(directory: Path) -> None:
    """Make the creation or renaming of a file in `directory` durable."""
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


# Released names.
sync_folder = sync_directory
