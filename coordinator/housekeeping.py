"""The coordinator's work between requests. Every replica does all of it."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator, Awaitable, Callable

import structlog

from gpudoctor.coordinator.cpu_affinity import stay_on_one_core
from gpudoctor.coordinator.dispatcher import Dispatcher
from gpudoctor.coordinator.hub import Hub
from gpudoctor.coordinator.store import leases, retention
from gpudoctor.errors import GpuDoctorError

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

    await sweep()
    stop = threading.Event()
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


async def _repeat(work: Callable[[], Awaitable[None]], every_s: float) -> None:
    while True:
        await asyncio.sleep(every_s)
        try:
            await work()
        except GpuDoctorError as error:
            log.warning("housekeeping-failed", work=work.__name__, error=error.message)
        except Exception:
            log.exception("housekeeping-crashed", work=work.__name__)
