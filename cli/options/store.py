"""What the commands that open the coordinator's store share."""

import argparse
import getpass
import importlib.util
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gpudoctor.cli.output import add_config_option, add_json_option, set_examples
from gpudoctor.coordinator.settings import CoordinatorSettings
from gpudoctor.errors import MissingExtraError
from gpudoctor.settings import load_settings

if TYPE_CHECKING:
    from gpudoctor.coordinator.store import Store

_SERVER_MODULES = ("alembic", "fastapi", "httptools", "prometheus_client", "sqlalchemy", "uvicorn", "uvloop")


def add_store_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir",
        metavar="DIR",
        help="the coordinator's directory (default: ~/.local/state/gpudoctor/coordinator)",
    )
    parser.add_argument(
        "--database-url", metavar="URL", help="postgresql://... in place of SQLite in that directory"
    )
    parser.add_argument(
        "--blob-url", metavar="URL", help="s3://BUCKET/PREFIX or a directory, in place of DIR/blobs"
    )
    add_config_option(parser)


def finish_actions(parser: argparse.ArgumentParser, examples: Mapping[argparse.ArgumentParser, str]) -> None:
    """Give each action of a command the store's options, --json and its example."""
    for action, example in examples.items():
        add_store_options(action)
        add_json_option(action)
        set_examples(action, example)
    set_examples(parser, *examples.values())


def coordinator_settings(args: argparse.Namespace) -> CoordinatorSettings:
    if not all(map(importlib.util.find_spec, _SERVER_MODULES)):
        raise MissingExtraError("server", f"'gpudoctor {args.command}'")
    return load_settings(CoordinatorSettings, "coordinator", vars(args))


def open_store(args: argparse.Namespace, *, create: bool = False) -> "Store":
    settings = coordinator_settings(args)
    from gpudoctor.coordinator.store import Store

    return Store(settings, must_exist=not create)


def operator() -> str:
    """Who is at the command line, for the audit log."""
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):
        return "command line"
