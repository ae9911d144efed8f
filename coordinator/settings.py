"""The [coordinator] settings: where data lives, timings, limits and retention."""

import dataclasses
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from gpudoctor.checks.purposes import PURPOSES
from gpudoctor.errors import UsageError
from gpudoctor.files import state_home
from gpudoctor.remote.protocol import HEARTBEAT_S, LEASE_S, TRANSCRIPT_CAP_BYTES, Terms

DAY_S = 86400


@dataclass(frozen=True)
class CoordinatorSettings:
    data_dir: Path = field(default_factory=lambda: state_home() / "coordinator")
    database_url: str | None = None
    blob_url: str | None = None

    listen: str = "127.0.0.1:8470"
    tls_cert: Path | None = None
    tls_key: Path | None = None
    allow_plain_http: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    heartbeat_s: float = HEARTBEAT_S
    lease_s: float = LEASE_S
    sweep_s: float = 2.0
    cleanup_s: float = 300.0

    max_body_bytes: int = 2 << 20
    max_result_bytes: int = 32 << 20
    max_argv_bytes: int = 128 << 10
    max_bundle_bytes: int = 1 << 30
    max_artifact_bytes: int = 4 << 30
    max_artifacts: int = 2000
    transcript_cap_bytes: int = TRANSCRIPT_CAP_BYTES
    max_unsent_bytes: int = 48 << 20
    max_queued_jobs: int = 50_000
    max_hosts: int = 20_000
    max_failed_logins: int = 20
    request_wait_s: float = 10.0
    stall_s: float = 60.0

    keep_days: float = 90.0
    keep_bytes: int = 100 << 30
    keep_audit_days: float = 365.0
    keep_reports: int = 100

    def __post_init__(self) -> None:
        for name, value in dataclasses.asdict(self).items():
            if type(value) in (int, float) and not (value > 0 and math.isfinite(value) and value < 1 << 62):
                raise UsageError(f"The setting {name} is {value}.", "Give it a finite number above 0.")
        if self.lease_s < 2 * self.heartbeat_s:
            raise UsageError(
                f"A lease of {self.lease_s:g} s runs out between heartbeats {self.heartbeat_s:g} s apart.",
                "Make lease_s at least twice heartbeat_s.",
            )

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        if not (host and port.isdecimal() and len(port) <= 5 and int(port) <= 65535):
            raise UsageError(
                f"'{self.listen}' is not an address to listen on.", "Write it as 127.0.0.1:8470."
            )
        return host.strip("[]"), int(port)

    @property
    def terms(self) -> Terms:
        return Terms(self.heartbeat_s, self.lease_s, self.transcript_cap_bytes, list(PURPOSES))
