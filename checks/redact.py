"""Takes what names a person or a machine out of a report."""

import contextlib
import getpass
import os
import re
from typing import Any

from gpudoctor.checks.host import Host

# A user or host may bear a name that is an ordinary word here, such as root or cuda.
_ORDINARY_WORDS = {"root", "cuda", "gpu", "nvidia", "oxide", "rust", "driver", "local", "test", "build"}
_FIXED_VOCABULARY = ("id", "status", "level", "purposes", "problems")


def redacted(report: dict[str, Any], host: Host) -> dict[str, Any]:
    """`report` without the names of host and user, the home and project directories, and UUIDs."""
    masks = _masks(report["host"], host)

    def scrub(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: scrub(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [scrub(item, key) for item in value]
        if isinstance(value, str) and key not in _FIXED_VOCABULARY:
            for pattern, mask in masks.items():
                value = re.sub(pattern, mask, value)
        return value

    return {**scrub(report), "host": "<host>"}


def _masks(host_name: str, host: Host) -> dict[str, str]:
    directories = {
        os.path.normpath(host.home): "~",
        **({str(host.project.root): "<project>"} if host.project else {}),
    }
    longest_first = sorted(directories.keys() - {"/"}, key=len, reverse=True)
    masks = {
        rf"(?<![\w.-]){re.escape(directory)}(?![\w-])": directories[directory] for directory in longest_first
    }
    masks[r"(?<=/home/)[^/\s]+"] = "<user>"
    masks[r"\b(GPU|MIG)-[0-9a-fA-F]{2}[0-9a-fA-F-]*"] = r"\1-<uuid>"
    names = {host_name: "<host>", host_name.partition(".")[0]: "<host>"}
    with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
        names[getpass.getuser()] = "<user>"
    return masks | {
        rf"(?<![\w<]){re.escape(name)}(?!\w)": mask
        for name, mask in names.items()
        if name not in _ORDINARY_WORDS
    }
