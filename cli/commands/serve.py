"""`gpudoctor serve`."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from gpudoctor.cli.options.store import add_store_options, coordinator_settings, operator
from gpudoctor.cli.output import set_examples
from gpudoctor.coordinator.settings import DAY_S, CoordinatorSettings
from gpudoctor.errors import UsageError

if TYPE_CHECKING:
    from gpudoctor.coordinator.server import Listener
    from gpudoctor.coordinator.store import Store

PRINTED_TOKEN_DAYS = 30


def configure(parser: argparse.ArgumentParser, command: str) -> None:
    add_store_options(parser)
    add = parser.add_argument
    add("--listen", metavar="HOST:PORT", help=f"the address and port (default {CoordinatorSettings.listen})")
    add("--with-agent", action="store_true", help="also run an agent here, and print how to connect")
    add("--tls-cert", metavar="FILE", help="serve HTTPS with this PEM certificate")
    add("--tls-key", metavar="FILE", help="its private key")
    add("--allow-plain-http", action="store_const", const=True, help="listen beyond loopback without TLS")
    add("--log-level", metavar="LEVEL", help="debug, info (default), warning or error")
    set_examples(
        parser,
        "gpudoctor serve --with-agent",
        "gpudoctor serve --data-dir /srv/gpudoctor --listen 0.0.0.0:8470 --tls-cert c.pem --tls-key k.pem",
        "gpudoctor serve --database-url postgresql://db/gpudoctor --blob-url s3://gpudoctor",
    )


def run(args: argparse.Namespace) -> int:
    settings = coordinator_settings(args)
    if args.with_agent and settings.tls_cert:
        raise UsageError(
            "--with-agent is for a coordinator without TLS.",
            "Leave it out, and start 'gpudoctor agent' separately.",
        )
    from gpudoctor.coordinator.server import Listener, serve
    from gpudoctor.coordinator.store import Store
    from gpudoctor.coordinator.store.engines import sole_coordinator
    from gpudoctor.logs import configure_logging

    configure_logging(settings.log_level)
    listener = Listener(settings)
    with Store(settings) as store, sole_coordinator(settings):
        store.blobs.check()
        serve(
            store, listener, partial(_with_agent if args.with_agent else _alone, store, listener, args.config)
        )
    return 0


@contextlib.contextmanager
def _alone(store: "Store", listener: "Listener", config: str | None) -> Iterator[None]:
    from gpudoctor.coordinator.token_command import token_command

    print(f"The coordinator is at {listener.url}", flush=True)
    if store.is_unused:
        print(f"Every call needs a token: {token_command(store.settings, 'admin')}", file=sys.stderr)
    yield


@contextlib.contextmanager
def _with_agent(store: "Store", listener: "Listener", config: str | None) -> Iterator[None]:
    from gpudoctor.coordinator.local_agent import local_agent
    from gpudoctor.coordinator.store.tokens import create_token

    with local_agent(store, listener.url, config, is_loopback=listener.is_loopback):
        _, token = create_token(store, operator(), "admin", "local-admin", PRINTED_TOKEN_DAYS * DAY_S)
        print(
            f"The coordinator is at {listener.url}, with an agent on this machine. In another terminal:\n\n"
            f"  export GPUDOCTOR_URL={listener.url}\n"
            f"  export GPUDOCTOR_TOKEN={token}\n"
            "  gpudoctor hosts\n\n"
            f"The token lasts {PRINTED_TOKEN_DAYS} days, and also signs in to the pages at that address.",
            flush=True,
        )
        yield
