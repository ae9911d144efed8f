"""The coordinator as an ASGI application."""

import contextlib
from collections.abc import AsyncIterator

from fastapi import APIRouter, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from gpudoctor import __version__
from gpudoctor.coordinator.api import agents, hosts, jobs
from gpudoctor.coordinator.api.access import Viewer, hub_of
from gpudoctor.coordinator.api.bodies import reply
from gpudoctor.coordinator.api.openapi import add_schemas, exchange
from gpudoctor.coordinator.api.problems import answer_failures
from gpudoctor.coordinator.dispatcher import Dispatcher
from gpudoctor.coordinator.housekeeping import housekeeping
from gpudoctor.coordinator.hub import Hub
from gpudoctor.coordinator.logins import Logins
from gpudoctor.coordinator.metrics import Metrics
from gpudoctor.coordinator.store import Store
from gpudoctor.coordinator.web import add_pages
from gpudoctor.remote.protocol import Health

monitoring = APIRouter(tags=["monitoring"])


@monitoring.get("/healthz", **exchange(gives=Health))
async def health(request: Request) -> Response:
    """Needs no token. 503 while the database does not answer, or is damaged."""
    await hub_of(request).read(Store.ping)
    return reply(Health())


@monitoring.get("/metrics", **exchange(gives=str))
async def metrics(request: Request, _: Viewer) -> Response:
    text = await hub_of(request).transfer(request.app.state.metrics.render)
    return Response(text, media_type=CONTENT_TYPE_LATEST)


def create_app(store: Store) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        hub = app.state.hub = Hub(store)
        app.state.logins = Logins(hub)
        app.state.dispatcher = Dispatcher(hub)
        app.state.metrics = Metrics(store)
        hub.listeners.append(app.state.metrics.notice)
        async with housekeeping(hub, app.state.dispatcher):
            yield

    app = FastAPI(
        title="gpudoctor",
        version=__version__,
        lifespan=lifespan,
        docs_url=None,  # These two pages would load scripts from elsewhere.
        redoc_url=None,
        telemetry={"auto_configure": False, "tracing": False, "metrics": False, "logs": False},
    )
    # Matching a request against included routers costs several times as much as against a flat list.
    for router in (agents.router, jobs.router, hosts.router, monitoring):
        app.router.routes.extend(router.routes)
    add_pages(app)
    answer_failures(app)
    add_schemas(app)
    return app
