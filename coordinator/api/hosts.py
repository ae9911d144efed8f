"""Routes for those who watch and steer the fleet."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from gpudoctor.coordinator.api.access import Admin, Viewer, hub_of
from gpudoctor.coordinator.api.bodies import no_content, read_record, readable_reply, reply
from gpudoctor.coordinator.api.openapi import exchange
from gpudoctor.coordinator.store import audit, hosts, offers
from gpudoctor.coordinator.store.documents import verbatim
from gpudoctor.remote.protocol import (
    API_PREFIX,
    AuditPage,
    CheckOrder,
    DrainRequest,
    Host,
    HostHistory,
    HostList,
)

Before = Annotated[int | None, Query(ge=0, le=1 << 50)]

router = APIRouter(prefix=API_PREFIX, tags=["fleet"])


@router.get("/hosts", **exchange(gives=HostList))
async def list_hosts(request: Request, _: Viewer, failing: str | None = None) -> Response:
    return readable_reply(request, await hub_of(request).read(hosts.list_hosts, failing))


@router.get("/hosts/{name}", **exchange(gives=Host))
async def get_host(request: Request, _: Viewer, name: str) -> Response:
    return await _host(request, name)


@router.get("/hosts/{name}/history", **exchange(gives=HostHistory))
async def host_history(
    request: Request,
    _: Viewer,
    name: str,
    limit: Annotated[int, Query(ge=1, le=100)] = 20,
    before: Before = None,
) -> Response:
    return reply(await hub_of(request).read(offers.host_history, name, limit, verbatim, before))


@router.post("/hosts/{name}/drain", **exchange(DrainRequest, Host))
async def drain(request: Request, caller: Admin, name: str) -> Response:
    order = await read_record(request, DrainRequest)
    await hub_of(request).write(hosts.set_drained, caller, name, True, order.note)
    return await _host(request, name)


@router.post("/hosts/{name}/resume", **exchange(gives=Host))
async def resume(request: Request, caller: Admin, name: str) -> Response:
    await hub_of(request).write(hosts.set_drained, caller, name, False)
    return await _host(request, name)


@router.post("/hosts/{name}/check", **exchange(CheckOrder, Host))
async def check(request: Request, caller: Admin, name: str) -> Response:
    order = await read_record(request, CheckOrder)
    await hub_of(request).write(hosts.order_check, caller, name, order.deep, order.burn_s)
    return await _host(request, name)


@router.post("/hosts/{name}/clear", **exchange(gives=Host))
async def clear(request: Request, caller: Admin, name: str) -> Response:
    """Forgets the failed deep checks and lost cards that stand against the host, from its next report on."""
    await hub_of(request).write(offers.clear_faults, caller, name)
    return await _host(request, name)


@router.delete("/hosts/{name}", **exchange())
async def remove(request: Request, caller: Admin, name: str) -> Response:
    await hub_of(request).write(hosts.remove_host, caller, name)
    return no_content()


@router.get("/audit", **exchange(gives=AuditPage))
async def read_audit(
    request: Request,
    _: Admin,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    before: Before = None,
) -> Response:
    return reply(await hub_of(request).read(audit.read_audit, limit, before))


async def _host(request: Request, name: str) -> Response:
    return readable_reply(request, await hub_of(request).read(hosts.get_host, name, verbatim))
