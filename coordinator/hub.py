"""What the routes share: the store behind a pool of threads, and ways to wait for it to change."""

import asyncio
import contextlib
import functools
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Concatenate, ParamSpec, TypeVar

from gpudoctor.coordinator.store import Store
from gpudoctor.coordinator.store.database import CONNECTIONS
from gpudoctor.coordinator.store.session import Event
from gpudoctor.coordinator.unsent import Unsent

P = ParamSpec("P")
T = TypeVar("T")

LONGEST_WAIT_S = 60.0


class Alarm:
    """Wakes one waiter. A ring that comes before the wait is not lost."""

    def __init__(self, wait_s: float) -> None:
        self._loop = asyncio.get_running_loop()
        self._rung = asyncio.Event()
        self._is_over = wait_s <= 0
        self._timer = self._loop.call_later(min(max(wait_s, 0), LONGEST_WAIT_S), self.end)

    def ring(self) -> None:
        self._rung.set()

    def end(self) -> None:
        self._is_over = True
        self._timer.cancel()
        self._rung.set()

    async def wait(self) -> bool:
        """Whether something changed before the time was over."""
        if not self._is_over:
            await self._rung.wait()
        self._rung.clear()
        return not self._is_over


class Hub:
    """Made on the event loop. A long-poll waits here, holding neither a thread nor a connection."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.settings = store.settings
        self.unsent = Unsent(self.settings.max_unsent_bytes, self.settings.stall_s)
        self.listeners: list[Callable[[Event], None]] = []
        self.calls = 0
        """How often a thread has been handed database work."""
        self._loop = asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(CONNECTIONS, "store")
        # SQLite has one writer at a time, and more threads would only wake each other to wait.
        self._write_threads = ThreadPoolExecutor(1, "writer") if store.database.is_sqlite else self._threads
        # Apart, so that slow disks and buckets cannot hold up heartbeats.
        self._blob_threads = ThreadPoolExecutor(CONNECTIONS, "blobs")
        self._alarms: dict[Event, set[Alarm]] = defaultdict(set)
        self._is_stopping = False
        store.database.listeners.append(lambda event: self.soon(self._notice, event))

    async def read(self, work: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a function of the store that changes nothing."""
        return await self._run(self._threads, functools.partial(work, self.store, *args, **kwargs))

    async def glance(self, work: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """As `read`, for a few rows. SQLite gives those faster than a thread can be woken."""
        if self.store.database.is_sqlite:
            return work(self.store, *args, **kwargs)
        return await self.read(work, *args, **kwargs)

    async def write(self, work: Callable[Concatenate[Store, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run a function of the store that changes the database, and touches no blob."""
        return await self._run(self._write_threads, functools.partial(work, self.store, *args, **kwargs))

    async def transfer(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run any function that moves blobs, or may take long for another reason."""
        return await self._loop.run_in_executor(self._blob_threads, functools.partial(work, *args, **kwargs))

    def soon(self, callback: Callable[..., object], *args: object) -> None:
        """Have the event loop call `callback`; for other threads."""
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(callback, *args)

    @contextlib.contextmanager
    def watch(self, wait_s: float, *events: Event) -> Iterator[Alarm]:
        """Enter before reading the store, so that no change falls between the read and the wait."""
        alarm = Alarm(0 if self._is_stopping else wait_s)
        for event in events:
            self._alarms[event].add(alarm)
        try:
            yield alarm
        finally:
            alarm.end()
            for event in events:
                self._alarms[event].discard(alarm)
                if not self._alarms[event]:
                    del self._alarms[event]

    def ring_all(self) -> None:
        """After events may have been missed."""
        for alarm in set().union(*self._alarms.values()):
            alarm.ring()

    def stop_waiting(self) -> None:
        """Answer every long-poll now, so that the server can stop."""
        self._is_stopping = True
        for alarm in set().union(*self._alarms.values()):
            alarm.end()

    def _run(self, threads: ThreadPoolExecutor, work: Callable[[], T]) -> "asyncio.Future[T]":
        self.calls += 1
        return self._loop.run_in_executor(threads, work)

    def _notice(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)
        for alarm in self._alarms.get(event, ()):
            alarm.ring()
