"""The fleet, one host, and what an admin can order there."""

import math
from collections import Counter
from typing import Annotated, Literal

from fastapi import Path, Response

from gpudoctor.checks.rates import MEASURES
from gpudoctor.checks.report import PURPOSES
from gpudoctor.coordinator.api.access import require_role
from gpudoctor.coordinator.api.hosts import Before
from gpudoctor.coordinator.store import hosts, jobs, offers
from gpudoctor.coordinator.store.documents import verbatim
from gpudoctor.coordinator.token_command import token_command
from gpudoctor.coordinator.web import fleet_view, speed_view
from gpudoctor.coordinator.web.responses import page_router, redirect, render
from gpudoctor.coordinator.web.visits import Form, SignedIn, public_url
from gpudoctor.remote.protocol import HOST_STATUSES, Host

HOSTS_PER_PAGE = 50
RECENT_JOBS = 5
HISTORY_PER_PAGE = 20
BURN_S = 30.0
_REPORT_HELPERS = {"view": fleet_view, "purposes": PURPOSES, "measures": MEASURES}

router = page_router()


@router.get("/")
def fleet(visit: SignedIn, status: str = "", check: str = "", search: str = "", page: int = 1) -> Response:
    listing = hosts.list_hosts(visit.store)
    matching = [host for host in listing.hosts if _matches(host, status, check, search)]
    pages = max(math.ceil(len(matching) / HOSTS_PER_PAGE), 1)
    page = min(max(page, 1), pages)
    drifted = fleet_view.drifted_versions(listing.drift)
    matching.sort(key=lambda host: fleet_view.severity(host, host.name in drifted))
    shown = matching[(page - 1) * HOSTS_PER_PAGE : page * HOSTS_PER_PAGE]
    return render(
        visit.request,
        "fleet.html",
        view=fleet_view,
        listing=listing,
        statuses=HOST_STATUSES,
        counts=Counter(host.status for host in listing.hosts)
        | Counter("drained" for host in listing.hosts if host.drained),
        gpus=sum(len(host.offer.gpus) for host in listing.hosts if host.offer),
        shown=shown,
        drifted=drifted,
        matching=len(matching),
        matrix=fleet_view.matrix(visit.store, shown),
        wanted={"status": status, "check": check, "search": search},
        page=page,
        pages=pages,
        url=public_url(visit.request),
        token_command=token_command(visit.store.settings, "agent"),
    )


def _matches(host: Host, status: str, check: str, search: str) -> bool:
    return (
        (status in ("", host.status) or (status == "drained" and host.drained))
        and (not check or any(each.id == check for each in fleet_view.worst_checks(host)))
        and (not search or fleet_view.matches_search(host, search.strip()))
    )


@router.get("/hosts")
def all_hosts(_: SignedIn) -> Response:
    return redirect("/")


@router.get("/hosts/{name}")
def host(visit: SignedIn, name: str, before: Before = None) -> Response:
    found = hosts.get_host(visit.store, name)
    return render(
        visit.request,
        "host.html",
        **_REPORT_HELPERS,
        host=found,
        drift=fleet_view.drift_of(name, hosts.list_hosts(visit.store).drift),
        history=offers.host_history(visit.store, name, HISTORY_PER_PAGE, verbatim, before),
        before=before,
        recent=jobs.list_jobs(visit.store, jobs.JobFilter(host=name), RECENT_JOBS).jobs,
    )


@router.get("/hosts/{name}/reports/{number}")
def old_report(visit: SignedIn, name: str, number: Annotated[int, Path(ge=0, le=1 << 50)]) -> Response:
    entry = offers.old_report(visit.store, name, number)
    return render(visit.request, "old_report.html", **_REPORT_HELPERS, name=name, entry=entry)


@router.get("/speed")
def speed(visit: SignedIn) -> Response:
    return render(visit.request, "speed.html", models=speed_view.models(hosts.list_hosts(visit.store).hosts))


@router.post("/hosts/{name}/{order}")
def give_order(
    visit: SignedIn, form: Form, name: str, order: Literal["drain", "resume", "check", "clear"]
) -> Response:
    require_role(visit.caller, ("admin",))
    if order == "check":
        hosts.order_check(visit.store, visit.caller, name, "deep" in form, BURN_S if "burn" in form else None)
    elif order == "clear":
        offers.clear_faults(visit.store, visit.caller, name)
    else:
        hosts.set_drained(visit.store, visit.caller, name, order == "drain", form.get("note"))
    return redirect(f"/hosts/{name}")
