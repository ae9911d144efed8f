"""Who is asking for a page, and whether a form came from one of our own pages."""

import hmac
import re
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl, unquote

from fastapi import Depends, Request

from gpudoctor.coordinator.api.access import hub_of
from gpudoctor.coordinator.api.bodies import read_bytes
from gpudoctor.coordinator.refusals import Forbidden
from gpudoctor.coordinator.store import Store, browser_sessions
from gpudoctor.coordinator.store.tokens import Caller

COOKIE = "gpudoctor_session"
ORIGIN_COOKIE = "gpudoctor_origin"
FORM_LIMIT_BYTES = 16 << 10


@dataclass
class Visit:
    request: Request
    store: Store
    caller: Caller


def form_key(secret: str) -> str:
    """What a form must send back. Another site can make the browser send the cookie, but cannot know this."""
    return hmac.new(secret.encode(), b"form", "sha256").hexdigest()


def public_url(request: Request) -> str:
    """The address as the visitor's browser has it, which behind a proxy is not the one that we see.

    It is only shown, and only to that visitor, so the visitor's own word will do.
    """
    headers = request.headers
    scheme = headers.get("X-Forwarded-Proto", request.url.scheme).partition(",")[0].strip()
    if re.search(r'proto="?https', headers.get("Forwarded", "")):
        scheme = "https"
    host = headers.get("X-Forwarded-Host", request.url.netloc).partition(",")[0].strip()
    for url in (unquote(request.cookies.get(ORIGIN_COOKIE, "")), f"{scheme}://{host}"):
        if re.fullmatch(r"https?://[\w.:\[\]-]+", url, re.ASCII):
            return url
    return "URL"


def _visit(request: Request) -> Visit:
    store = hub_of(request).store
    request.state.visitor = browser_sessions.resume(store, request.cookies.get(COOKIE, ""))
    return Visit(request, store, request.state.visitor)


async def _form(request: Request) -> dict[str, str]:
    body = await read_bytes(request, FORM_LIMIT_BYTES)
    fields = dict(parse_qsl(body.decode(errors="replace")))
    secret = request.cookies.get(COOKIE)
    # A neighbouring site or port can plant a cookie, so the browser's word on the origin counts too.
    is_own = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    sent = fields.get("form_key", "").encode()
    if not (secret and is_own and hmac.compare_digest(sent, form_key(secret).encode())):
        raise Forbidden(
            "The form is out of date, or came from another site.",
            "Go back, reload the page and try again. Cookies must be allowed.",
        )
    return fields


SignedIn = Annotated[Visit, Depends(_visit)]
Form = Annotated[dict[str, str], Depends(_form)]
