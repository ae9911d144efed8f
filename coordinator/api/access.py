"""Who may call a route. Each route takes one of these as a parameter."""

import inspect
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, get_args

from fastapi import Request, Response, Security
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from gpudoctor.coordinator.hub import Hub
from gpudoctor.coordinator.logins import Logins
from gpudoctor.coordinator.refusals import Forbidden, NotSignedIn
from gpudoctor.coordinator.store.tokens import Caller


def hub_of(request: Request) -> Hub:
    hub: Hub = request.app.state.hub
    return hub


def address_of(request: Request) -> str:
    return request.client.host if request.client else "unknown"


async def identify(request: Request, secret: str) -> Caller:
    logins: Logins = request.app.state.logins
    return await logins.identify(secret, address_of(request))


def require_role(caller: Caller, roles: tuple[str, ...]) -> Caller:
    if caller.role not in roles:
        fix = f"Use one from 'gpudoctor token create --role {roles[0]}'."
        if roles == ("host",):
            fix = "Only an enrolled agent makes this call."
        raise Forbidden(f"A token with the role '{caller.role}' may not do this.", fix)
    return caller


class Allow(HTTPBearer):
    """Gives the caller if it has one of `roles`. A refusal suggests the first, so put the weakest there."""

    def __init__(self, *roles: str) -> None:
        super().__init__(scheme_name="token")
        self.roles = roles

    async def __call__(self, request: Request) -> Caller:  # type: ignore[override]
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer" or not secret.strip():
            raise NotSignedIn(
                "The request has no token.", "Send 'Authorization: Bearer TOKEN'.", reason="no-token"
            )
        return require_role(await identify(request, secret.strip()), self.roles)


class DirectRoute(APIRoute):
    """Calls an endpoint that takes only `(request, caller)` without FastAPI's solving of dependencies.

    Most calls of a job and every heartbeat have that form, and solving would cost as much as their work.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        parameters = inspect.signature(self.endpoint).parameters.values()
        match [parameter.annotation for parameter in parameters]:
            case [first, second] if first is Request and get_args(second)[:1] == (Caller,):
                allow: Allow = get_args(second)[1].dependency
            case _:
                return super().get_route_handler()

        async def handle(request: Request) -> Response:
            response: Response = await self.endpoint(request, await allow(request))
            return response

        return handle


def _only(*roles: str) -> Any:
    """The scopes put the roles in the OpenAPI document."""
    return Security(Allow(*roles), scopes=roles)


VIEWERS = ("view", "submit", "admin")
SUBMITTERS = ("submit", "admin")

Viewer = Annotated[Caller, _only(*VIEWERS)]
Submitter = Annotated[Caller, _only(*SUBMITTERS)]
Admin = Annotated[Caller, _only("admin")]
Enroller = Annotated[Caller, _only("agent", "admin")]
EnrolledHost = Annotated[Caller, _only("host")]
