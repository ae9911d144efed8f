"""Brings an agent up: its state, its executor, its enrolment, and what signals do."""

import contextlib
import os
import socket
import threading
import time
from collections.abc import Callable
from functools import partial

import structlog

from gpudoctor.agent.context import Context
from gpudoctor.agent.daemon import Agent
from gpudoctor.agent.executor import Executor
from gpudoctor.agent.link import Link, retry
from gpudoctor.agent.settings import AgentSettings
from gpudoctor.agent.state import Identity, StateDirectory
from gpudoctor.errors import GpuDoctorError
from gpudoctor.remote.connection import Connection, RefusedError
from gpudoctor.remote.protocol import Enrolment, Heartbeat, Terms
from gpudoctor.remote.signals import in_thread, interrupt, on_stop_signals

MakeExecutor = Callable[[AgentSettings, StateDirectory, Callable[[], None]], Executor]

FIRST_ENROLMENT_S = 10.0
"""How long a new agent waits for its coordinator. One that has run before waits for as long as it takes."""
MOST_OF_ONE_NAME = 16
"""Agents that share a machine enrol as NAME, NAME-2 and so on."""
log = structlog.get_logger()


def run_agent(
    settings: AgentSettings, token: str | None, make_executor: MakeExecutor, *, keeps_name: bool = False
) -> None:
    """Returns when the agent has been told to stop, and has."""
    # Nothing that the agent starts needs it.
    os.environ.pop("GPUDOCTOR_TOKEN", None)
    on_stop_signals(interrupt)
    state = StateDirectory(settings.state_dir)
    # A name that the operator chose is kept.
    may_number = not keeps_name and settings.name == socket.gethostname()
    identity = state.identity(settings.name, or_numbered=may_number)
    link = Link(Connection(settings, identity.credential), state.instance)
    changed = threading.Event()
    with contextlib.closing(make_executor(settings, state, changed.set)) as executor:
        try:
            terms = _join(settings, state, link, identity, token, may_number)
        except KeyboardInterrupt:
            return
        state.note_enrolled(identity)
        settings.name = identity.name
        agent = Agent(Context(settings, state, link, executor, terms, changed))
        _stop_on_signals(agent)
        log.info("started", host=settings.name, coordinator=settings.url, state_dir=str(state.path))
        agent.run()


def _join(
    settings: AgentSettings,
    state: StateDirectory,
    link: Link,
    identity: Identity,
    token: str | None,
    may_number: bool,
) -> Terms:
    """The token is used only if the coordinator does not know the host's own credential."""
    deadline = time.monotonic() + FIRST_ENROLMENT_S

    def is_hopeless() -> bool:
        return not identity.enrolled and time.monotonic() > deadline

    if identity.enrolled or not token:
        try:
            return retry("join", partial(link.heartbeat, Heartbeat()), until=is_hopeless).terms
        except RefusedError as error:
            if error.status != 401:
                raise
    if not token:
        raise GpuDoctorError(
            f"The host '{identity.name}' is not enrolled at {settings.url}, and no token was given.",
            "Set GPUDOCTOR_TOKEN to one from 'gpudoctor token create --role agent'.",
            reason="no-token",
        )
    with contextlib.closing(Connection(settings, token)) as connection:
        return _enrol(settings, state, Link(connection), identity, is_hopeless, may_number)


def _enrol(
    settings: AgentSettings,
    state: StateDirectory,
    link: Link,
    identity: Identity,
    until: Callable[[], bool],
    may_number: bool,
) -> Terms:
    numbers = iter(range(2, MOST_OF_ONE_NAME + 1) if may_number else ())
    while True:
        enrolment = Enrolment(identity.name, identity.credential)
        try:
            terms = retry("enrol", partial(link.enrol, enrolment), until=until)
        except RefusedError as error:
            if error.reason != "name-taken" or not (number := next(numbers, None)):
                raise
            log.warning("name-taken", host=identity.name, remedy=error.remedy)
            state.rename(identity, f"{settings.name}-{number}")
        else:
            log.info("enrolled", host=identity.name)
            return terms


def _stop_on_signals(agent: Agent) -> None:
    def drain() -> None:
        log.info("draining", next_signal="cancels the running jobs")
        agent.drain()

    def cancel() -> None:
        log.info("cancelling", next_signal="stops the agent at once; its spools are kept")
        agent.cancel_all()

    on_stop_signals(in_thread(drain), in_thread(cancel), partial(os._exit, 1))
