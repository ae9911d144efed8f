"""The options of the job commands, and the spec that they describe."""

import argparse
from collections.abc import Callable
from typing import Any

from gpudoctor.cli.output import set_examples
from gpudoctor.errors import UsageError
from gpudoctor.jobs.kind import JobKind
from gpudoctor.jobs.options import Option
from gpudoctor.jobs.spec import JobSpec


def add_job_options(parser: argparse.ArgumentParser, kind: JobKind) -> None:
    parser.usage = f"{parser.prog} [options] -- PROGRAM [ARGS]"
    set_examples(parser, *kind.examples)
    parser.add_argument(
        "program",
        nargs=argparse.REMAINDER,
        metavar="PROGRAM [ARGS]",
        help="an executable, a .cu file, or a CMake or Cargo project, and its arguments",
    )
    for heading, options in kind.option_groups().items():
        group = parser.add_argument_group(heading) if heading else parser
        for option in options:
            group.add_argument(
                option.flag, dest=option.field, help=option.help or argparse.SUPPRESS, **_parsing(option)
            )


def spec_from(kind: JobKind, args: argparse.Namespace) -> JobSpec:
    """An option that was not given keeps the spec's default."""
    spec = JobSpec(kind.name, args.program)
    for option in kind.all_options():
        if (value := getattr(args, option.field)) is not None:
            option.set_in(spec, value)
    if spec.sanitize.leak_check and spec.command[:1] in (["full"], ["no"]):
        # This is compute-sanitizer's spelling, and the word would be taken for the program.
        raise UsageError("--leak-check takes no value.", "Give it alone to report leaks, or leave it out.")
    return spec


def _parsing(option: Option) -> dict[str, Any]:
    if option.is_switch:
        return {"action": "store_true", "default": None}
    return {
        "action": "append" if option.repeats else "store",
        "type": option.parse if isinstance(option.parse, type) else _naming_the_form(option),
        "metavar": option.metavar,
        "choices": option.choices or None,
    }


def _naming_the_form(option: Option) -> Callable[[str], Any]:
    def parse(text: str) -> Any:
        try:
            return option.parse(text)
        except ValueError:
            raise argparse.ArgumentTypeError(f"'{text}' is not of the form {option.metavar}") from None

    return parse
