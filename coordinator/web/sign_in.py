"""Exchanging a token for a session, and ending it."""

import re
import secrets
from urllib.parse import quote

from fastapi import Request, Response

from gpudoctor.coordinator.api.access import VIEWERS, address_of, hub_of, identify, require_role
from gpudoctor.coordinator.refusals import Refusal
from gpudoctor.coordinator.store import browser_sessions
from gpudoctor.coordinator.token_command import token_command
from gpudoctor.coordinator.web.responses import page_router, redirect, render
from gpudoctor.coordinator.web.visits import COOKIE, ORIGIN_COOKIE, Form, SignedIn, form_key, public_url

router = page_router()


@router.get("/sign-in")
def ask_for_token(request: Request, next: str = "/", undone: bool = False) -> Response:
    # The form needs a key before there is a session, so the cookie starts as a secret that opens nothing.
    secret = request.cookies.get(COOKIE) or secrets.token_urlsafe()
    response = _form_page(request, next, undone=undone, form_key=form_key(secret))
    return _with_cookie(request, response, secret)


@router.post("/sign-in")
async def sign_in(request: Request, form: Form) -> Response:
    wanted = form.get("next", "/")
    try:
        caller = require_role(await identify(request, form.get("token", "").strip()), VIEWERS)
    except Refusal as refusal:
        return _form_page(request, wanted, refusal, undone=False)
    earlier = request.cookies[COOKIE]
    secret = await hub_of(request).write(browser_sessions.begin, caller, address_of(request), earlier)
    is_own_page = re.fullmatch(r"/(?!/)[\w/?&=%+.~:,-]*", wanted, re.ASCII)
    response = _with_cookie(request, redirect(wanted if is_own_page else "/"), secret)
    # A browser names its address only when it posts, and a proxy may add no header at all.
    if (origin := request.headers.get("Origin")) and origin != public_url(request):
        response.set_cookie(ORIGIN_COOKIE, quote(origin, safe=""), httponly=True, samesite="lax")
    return response


@router.post("/sign-out")
def sign_out(visit: SignedIn, _: Form) -> Response:
    browser_sessions.end(visit.store, visit.caller, visit.request.cookies[COOKIE])
    response = redirect("/sign-in")
    response.delete_cookie(COOKIE)
    return response


def _form_page(request: Request, wanted: str, refusal: Refusal | None = None, **values: object) -> Response:
    command = token_command(hub_of(request).settings, "view")
    status = refusal.status if refusal else 200
    return render(
        request, "sign_in.html", status, next=wanted, refusal=refusal, token_command=command, **values
    )


def _with_cookie(request: Request, response: Response, secret: str) -> Response:
    # Behind a proxy that ends TLS, only the browser's Origin says that the page came over HTTPS.
    is_secure = request.url.scheme == "https" or request.headers.get("Origin", "").startswith("https:")
    if secret != request.cookies.get(COOKIE):
        response.set_cookie(COOKIE, secret, httponly=True, samesite="lax", secure=is_secure)
    return response
