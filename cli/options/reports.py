"""The options that write a result to files."""

import argparse
import os
from collections.abc import Iterable
from pathlib import Path

from gpudoctor.cli.output import add_json_option
from gpudoctor.errors import UsageError

_FORMS = {"sarif": "SARIF", "junit": "JUnit XML", "html": "one web page"}


def add_result_options(parser: argparse.ArgumentParser) -> None:
    add_json_option(parser)
    for form, name in _FORMS.items():
        parser.add_argument(f"--{form}", metavar="FILE", type=Path, help=f"also write the result as {name}")


def report_paths(args: argparse.Namespace) -> dict[str, Path]:
    """By format."""
    return {form: path for form in _FORMS if (path := getattr(args, form))}


def check_report_paths(args: argparse.Namespace, inputs: Iterable[str | int] = ()) -> None:
    """Call this before any work. `inputs` names whatever the command may read."""
    if not (paths := report_paths(args)):
        return
    from gpudoctor.report_files import require_replaceable

    inputs = list(inputs)
    taken: dict[str, str] = {}
    for form, path in paths.items():
        require_replaceable(f"--{form}", path, form, inputs)
        is_stream = os.path.exists(path) and not os.path.isfile(path)
        if (other := taken.setdefault(os.path.realpath(path), form)) != form and not is_stream:
            raise UsageError(f"--{other} and --{form} both name {path}.", "Give each report its own file.")
