"""Jobs on other hosts: through a coordinator, or over SSH. `__all__` is public."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpudoctor.remote.backend import CoordinatorBackend
    from gpudoctor.remote.client import Client
    from gpudoctor.remote.ssh.backend import SshBackend

__all__ = ["Client", "CoordinatorBackend", "SshBackend"]


def __getattr__(name: str) -> object:
    # The coordinator imports the protocol, and should not pay for the client.
    if name == "Client":
        from gpudoctor.remote.client import Client

        return Client
    if name == "CoordinatorBackend":
        from gpudoctor.remote.backend import CoordinatorBackend

        return CoordinatorBackend
    if name == "SshBackend":
        from gpudoctor.remote.ssh.backend import SshBackend

        return SshBackend
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
