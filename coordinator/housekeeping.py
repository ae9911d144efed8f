"""The coordinator's work between requests. Every replica does all of it."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable

import structlog

from gpudoctor.coordinator.cpu_affinity import stay_on_one_core
from gpudoctor.coordinator.dispatcher import Dispatcher
from gpudoctor.coordinator.hub import Hub
from gpudoctor.coordinator.refusals import DamagedDatabase
from gpudoctor.coordinator.store import Store, leases, retention
from gpudoctor.errors import GpuDoctorError

FIRST_VERIFICATION_S = 5.0
"""How long the start waits for it. That of a large database goes on behind."""
REST_PER_VERIFICATION = 200
"""In multiples of its own time, which keeps it at half a percent of a core."""
log = structlog.get_logger()


@contextlib.asynccontextmanager
async def housekeeping(hub: Hub, dispatcher: Dispatcher) -> AsyncIterator[None]:
    async def sweep() -> None:
        for job_id in await hub.write(leases.sweep):
            log.warning("job-lost", job=job_id)
        await dispatcher.refresh()

    async def clean_up() -> None:
        if forgotten := await hub.transfer(retention.clean_up, hub.store):
            log.info("jobs-expired", count=forgotten)

    stop, verified = threading.Event(), threading.Event()
    if hub.store.database.is_sqlite:
        threading.Thread(target=_keep_verifying, args=(hub.store, verified, stop), daemon=True).start()
        await asyncio.to_thread(verified.wait, FIRST_VERIFICATION_S)
    with contextlib.suppress(DamagedDatabase):  # It starts, to say so and to serve what can still be read.
        await sweep()
    if not hub.store.database.is_sqlite:
        from gpudoctor.coordinator.store.notifications import listen

        arguments = (hub.store.database, lambda: hub.soon(hub.ring_all), stop)
        threading.Thread(target=listen, args=arguments, daemon=True).start()
    tasks = [
        asyncio.create_task(_repeat(sweep, hub.settings.sweep_s)),
        asyncio.create_task(_repeat(clean_up, hub.settings.cleanup_s)),
        asyncio.create_task(stay_on_one_core(lambda: hub.calls)),
    ]
    try:
        yield
    finally:
        stop.set()
        for task in tasks:
            task.cancel()
        with contextlib.suppress(GpuDoctorError):
            await hub.write(leases.sign_off)


def _keep_verifying(store: Store, verified: threading.Event, stop: threading.Event) -> None:
    """Damage in a page that no request happens to read must still show in /healthz."""
    while True:
        began = time.monotonic()
        with contextlib.suppress(GpuDoctorError):
            store.database.verify()
        verified.set()
        if damage := store.database.damage:
            log.error("database-damaged", database=store.database.name, cause=damage)
            return
        if stop.wait(max(REST_PER_VERIFICATION * (time.monotonic() - began), store.settings.sweep_s)):
            return


async def _repeat(work: Callable[[], Awaitable[None]], every_s: float) -> None:
    while True:
        await asyncio.sleep(every_s)
        try:
            await work()
        except GpuDoctorError as error:
            log.warning("housekeeping-failed", work=work.__name__, error=error.message)
        except Exception:
            log.exception("housekeeping-crashed", work=work.__name__)
