"""Jobs on other hosts: the wire protocol and its clients. `Client` and `CoordinatorBackend` are public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpudoctor.remote.backend import CoordinatorBackend
    from gpudoctor.remote.client import Client

__all__ = ["Client", "CoordinatorBackend"]


def __getattr__(name: str) -> object:
    # The coordinator imports the protocol, and should not pay for the client.
    if name == "Client":
        from gpudoctor.remote.client import Client

        return Client
    if name == "CoordinatorBackend":
        from gpudoctor.remote.backend import CoordinatorBackend

        return CoordinatorBackend
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
