"""`completion`: shell completion, through argcomplete."""

import argparse
import os

from gpudoctor.cli.main import COMMANDS, Parser, command_parser, summary_of
from gpudoctor.cli.output import set_examples


def configure(parser: argparse.ArgumentParser, command: str) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    set_examples(parser, 'eval "$(gpudoctor completion bash)"', "gpudoctor completion fish | source")


def run(args: argparse.Namespace) -> int:
    from argcomplete.shell_integration import shellcode

    print(shellcode(["gpudoctor"], shell=args.shell))
    return 0


def complete() -> None:
    """Answer the shell's request and exit. Only the command being typed is imported."""
    import argcomplete

    typed = os.environ.get("COMP_LINE", "").split()[1:2]
    root = Parser(prog="gpudoctor", parents=[command_parser("check")], add_help=False)
    commands = root.add_subparsers()
    for name in COMMANDS:
        parents = [command_parser(name)] if [name] == typed else []
        commands.add_parser(name, help=summary_of(name), parents=parents, add_help=False)
    argcomplete.autocomplete(root, always_complete_options=False)
