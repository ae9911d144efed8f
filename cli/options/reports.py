"""The options that write a result to files."""

import argparse
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from gpudoctor.cli.output import add_github_option, add_json_option
from gpudoctor.errors import UsageError

_FORMS = {"sarif": "SARIF", "junit": "JUnit XML", "html": "one web page"}


def add_result_options(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)
    for form, name in _FORMS.items():
        parser.add_argument(f"--{form}", metavar="FILE", type=Path, help=f"also write the result as {name}")
    add_github_option(parser)


def report_paths(args: argparse.Namespace) -> dict[str, Path]:
    """By format."""
    return {form: path for form in _FORMS if (path := getattr(args, form))}


def own_stream(path: Path) -> TextIO | None:
    """A report is added to such a stream, which the shell may have sent to a file."""
    return {"/dev/stdout": sys.stdout, "/dev/stderr": sys.stderr}.get(str(path))


def check_report_paths(args: argparse.Namespace, inputs: Iterable[str | int] = ()) -> None:
    """Call this before any work. `inputs` names whatever the command may read."""
    if not (paths := report_paths(args)):
        return
    from gpudoctor.report_files import RESULT_FORMATS, require_replaceable

    inputs = list(inputs)
    taken: dict[str, str] = {}
    for form, path in paths.items():
        if own_stream(path):
            continue
        require_replaceable(f"--{form}", path, RESULT_FORMATS[form], inputs)
        is_stream = os.path.exists(path) and not os.path.isfile(path)
        if (other := taken.setdefault(os.path.realpath(path), form)) != form and not is_stream:
            raise UsageError(f"--{other} and --{form} both name {path}.", "Give each report its own file.")
