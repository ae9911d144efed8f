"""SARIF 2.1.0, for code scanning."""

import os
import re
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import quote

from gpudoctor import __version__
from gpudoctor.diagnosis.evidence import Finding
from gpudoctor.jobs.formats.repository import in_repository, repository_root
from gpudoctor.jobs.formats.text import describe
from gpudoctor.jobs.result import Result
from gpudoctor.jobs.vocabulary import CATEGORIES
from gpudoctor.records import to_json

_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def to_sarif(result: Result, transcript: str | None = None) -> bytes:
    """A finding with no source line is placed at `transcript`: GitHub refuses a file with one unplaced."""
    elsewhere = transcript if transcript and os.path.exists(transcript) else "unknown-source"
    rules = [
        {"id": category, "shortDescription": {"text": CATEGORIES.get(category, category)}}
        for category in dict.fromkeys(finding.category for finding in result.findings)
    ]
    root = repository_root()
    # An empty list of results reads as a pass, so a run that proves nothing is marked as failed.
    decided = result.verdict in ("clean", "findings")
    notice = {"level": "note" if decided else "error", "message": {"text": result.message}}
    run = {
        "tool": {"driver": {"name": "gpudoctor", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": decided, "toolExecutionNotifications": [notice]}],
        "results": [_result(finding, elsewhere, root) for finding in result.findings],
        "properties": {"verdict": result.verdict, "reason": result.reason, "notChecked": result.not_checked},
    }
    return to_json({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=True)


def _result(finding: Finding, elsewhere: str, root: Path) -> dict[str, Any]:
    file, line = finding.place()
    location = _location(finding.source_path or file or elsewhere, line, root)
    if finding.kernel:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.kernel, "kind": "function"}]
    related = [
        (each.file, each.line, f"The {each.direction} that it races with") for each in finding.conflicts
    ]
    related += [(finding.host_file, finding.host_line, "The host's line")] if finding.file else []
    return {
        "ruleId": finding.category,
        "level": "note" if finding.benign else "error",
        "message": {"text": describe(finding)},
        "occurrenceCount": max(finding.count, 1),
        "locations": [location],
        "relatedLocations": [
            {"id": index, "message": {"text": text}}
            | _location((other == file and finding.source_path) or other, at, root)
            for index, (other, at, text) in enumerate(related)
            if other
        ],
    }


def _location(file: str, line: int | None, root: Path) -> dict[str, Any]:
    region = {"startLine": max(line or 1, 1)}
    return {
        "physicalLocation": {"artifactLocation": {"uri": _uri(in_repository(file, root))}, "region": region}
    }


def _uri(file: str) -> str:
    path = PureWindowsPath(file) if "\\" in file else PurePosixPath(file)
    text = path.as_posix()
    if re.match("[A-Za-z]:/", text):
        return f"file:///{text[:2]}{quote(text[2:], errors='replace')}"
    return ("file://" if text.startswith("/") else "") + quote(text, errors="replace")
