"""Pages as responses. Every route of a `page_router` gets the security headers, and fails as a page."""

import time
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from gpudoctor.checks.rates import figure
from gpudoctor.coordinator.refusals import NotFound, NotSignedIn, Refusal
from gpudoctor.coordinator.web import assets
from gpudoctor.coordinator.web.visits import COOKIE, form_key
from gpudoctor.jobs.pages.rendering import environment
from gpudoctor.remote.protocol import API_PREFIX
from gpudoctor.text import format_size

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self';"
    " connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_templates = environment(Path(__file__).with_name("templates"))
_templates.filters["size"] = format_size
_templates.filters["rate"] = figure
_templates.globals.update(asset=assets.address, now=time.time)


def render(request: Request, template: str, http_status: int = 200, /, **values: object) -> HTMLResponse:
    def link(**changes: object) -> str:
        """This page, with some of its parameters changed or dropped."""
        kept = {name: value for name, value in {**request.query_params, **changes}.items() if value}
        return f"{quote(request.scope['path'])}?{urlencode(kept)}".removesuffix("?")

    shared = {
        "visitor": getattr(request.state, "visitor", None),
        "form_key": form_key(request.cookies.get(COOKIE, "")),
        "link": link,
    }
    return HTMLResponse(_templates.get_template(template).render(shared | values), http_status)


def redirect(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303)


def _refuse(request: Request, refusal: Refusal) -> Response:
    return render(request, "refusal.html", refusal.status, refusal=refusal)


def _to_sign_in(request: Request) -> Response:
    """After signing in, the visitor comes back to the page that was asked for."""
    if request.method != "GET":
        # An action's address is its page's, and one more word. Signing out has nothing left to do.
        page = quote(request.scope["path"].rpartition("/")[0])
        return redirect(f"/sign-in?{urlencode({'next': page, 'undone': 1})}" if page else "/sign-in")
    wanted = f"{quote(request.scope['path'])}?{request.url.query}".removesuffix("?")
    return redirect(f"/sign-in?{urlencode({'next': wanted})}")


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_page(request: Request) -> Response:
            try:
                response = await handle(request)
            except NotSignedIn:
                response = _to_sign_in(request)
            except RequestValidationError as error:
                first = error.errors()[0]
                refusal = Refusal(f"The address has a bad {first['loc'][-1]}.", f"{first['msg']}.")
                response = _refuse(request, refusal)
            except Refusal as refusal:
                response = _refuse(request, refusal)
            response.headers.update(_HEADERS)
            return response

        return handle_as_page


async def no_such_page(request: Request, error: Exception) -> Response:
    """A browser gets a page. Anything else gets the API's answer."""
    if "text/html" not in request.headers.get("Accept", "") or request.url.path.startswith(API_PREFIX):
        problem: Response = await request.app.exception_handlers[HTTPException](request, error)
        return problem
    refusal = NotFound("There is no such page.", "Check the address, or start from one of these.")
    response = _refuse(request, refusal)
    response.headers.update(_HEADERS)
    return response


def page_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute)
