"""One agent speaks for a host at a time, even if its state directory, and so its credential, was copied."""

import re

from gpudoctor.coordinator.refusals import StateConflict, TooMany
from gpudoctor.coordinator.settings import CoordinatorSettings
from gpudoctor.coordinator.store.tokens import Caller
from gpudoctor.remote.protocol import Heartbeat

SILENT_HEARTBEATS = 2.5
_CLOCK_SLACK_S = 1.0


def named(instance: str | None) -> str | None:
    return instance if re.fullmatch(r"[0-9a-f]{16}", instance or "") else None


def require_own(host: Caller, holder: str | None, instance: str | None) -> None:
    """The first release's agents name no instance, so any other may take over from one."""
    if holder is not None and holder != instance:
        raise StateConflict(
            f"Another agent is running as the host '{host.name}', with a copy of this state directory.",
            "Delete identity.json from this agent's state directory, and start it with an agent token and a"
            " --name of its own.",
            reason="host-duplicated",
        )


def admit(
    settings: CoordinatorSettings, host: Caller, holder: str | None, silent_s: float, beat: Heartbeat
) -> None:
    """After a reboot or a move, an agent is another instance too. It takes over once the last is silent."""
    if holder in (None, beat.instance) or silent_s > SILENT_HEARTBEATS * settings.heartbeat_s:
        return
    if silent_s + _CLOCK_SLACK_S < beat.uptime_s:  # Both have run at once.
        require_own(host, holder, beat.instance)
    raise TooMany(
        f"Another agent ran as the host '{host.name}' a moment ago.",
        "Wait until it has been silent for a while.",
        reason="host-in-use",
    )
