"""Listens, and serves the application until a signal."""

import asyncio
import contextlib
import gc
import ipaddress
import math
import resource
import signal
import socket
import ssl
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import structlog
import uvicorn
import uvloop

from gpudoctor.coordinator.app import create_app
from gpudoctor.coordinator.connections import bounded_connection
from gpudoctor.coordinator.settings import DAY_S, CoordinatorSettings
from gpudoctor.coordinator.store import Store
from gpudoctor.errors import GpuDoctorError, UsageError

BACKLOG = 4096
KEEP_ALIVE_S = 75
SHUTDOWN_S = 10
log = structlog.get_logger()


class Listener:
    """A bound socket. Binding comes first, so that a bad address changes nothing on disk."""

    def __init__(self, settings: CoordinatorSettings) -> None:
        host, port = settings.address
        _check_certificate(settings)
        try:
            family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
            bound = ipaddress.ip_address(address[0])
            self.is_loopback = bound.is_loopback
            if not (self.is_loopback or settings.tls_cert or settings.allow_plain_http):
                raise UsageError(
                    f"{settings.listen} is beyond loopback, where plain HTTP shows tokens to the network.",
                    "Give --tls-cert and --tls-key, use an SSH tunnel, or pass --allow-plain-http.",
                    reason="plain-http",
                )
            self.socket = socket.create_server(address, family=family, backlog=BACKLOG)
        except (OSError, UnicodeError) as error:
            cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
            raise GpuDoctorError(
                f"Cannot listen on {settings.listen}: {cause}.", "Choose another address with --listen."
            ) from None
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sys.platform == "linux":
            # Connections inherit this. The kernel ends one whose client takes no more of a reply.
            stall_ms = math.ceil(min(settings.stall_s, DAY_S) * 1000)
            self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, stall_ms)
        name = "localhost" if bound.is_unspecified else f"[{host}]" if ":" in host else host
        self.url = f"{'https' if settings.tls_cert else 'http'}://{name}:{self.socket.getsockname()[1]}"


def _check_certificate(settings: CoordinatorSettings) -> None:
    if settings.tls_key and not settings.tls_cert:
        raise UsageError("--tls-key was given without a certificate.", "Add --tls-cert.")
    if settings.tls_cert:
        try:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(settings.tls_cert, settings.tls_key, password="")
        except OSError as error:
            raise UsageError(
                f"Cannot use the certificate {settings.tls_cert} and its key: {error.strerror}.",
                "Give --tls-cert and --tls-key matching PEM files, the key without a passphrase.",
            ) from None


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """`_serve` handles them, since a local agent must stop before the server does."""
        yield


def serve(store: Store, listener: Listener, meanwhile: Callable[[], AbstractContextManager[object]]) -> None:
    """`meanwhile` is entered once the server answers, and left before it stops."""
    # Each agent holds two connections open.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    uvloop.run(_serve(store, listener, meanwhile))


async def _serve(
    store: Store, listener: Listener, meanwhile: Callable[[], AbstractContextManager[object]]
) -> None:
    app, settings = create_app(store), store.settings
    config = uvicorn.Config(
        app,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_S,
        timeout_graceful_shutdown=SHUTDOWN_S,
        lifespan="on",
        http=bounded_connection(settings.request_wait_s, lambda: app.state.hub.unsent),
        ws="none",
        proxy_headers=False,  # Or a caller could choose the address that the audit log records.
        access_log=False,
        server_header=False,
        log_config=None,
    )
    server, signalled = _Server(config), asyncio.Event()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    for number in (signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])):
        asyncio.get_running_loop().add_signal_handler(number, signalled.set)
    serving = asyncio.create_task(server.serve([listener.socket]))
    serving.add_done_callback(lambda _: signalled.set())
    while not (server.started or serving.done()):
        await asyncio.sleep(0.005)
    if not server.started:
        raise GpuDoctorError("The coordinator could not start.", "The log above has the cause.")
    gc.freeze()  # Full collections would otherwise walk every imported module during large replies.
    gc.set_threshold(20_000)  # Held long-polls are many objects, which each collection walks again.
    log.info("listening", url=listener.url, database=store.database.name)
    stack = contextlib.ExitStack()
    try:
        await asyncio.to_thread(stack.enter_context, meanwhile())
        await signalled.wait()
        log.info("stopping")
    finally:
        await asyncio.to_thread(stack.close)
        app.state.hub.stop_waiting()
        server.should_exit = True
        await serving
