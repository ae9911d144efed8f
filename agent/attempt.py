"""An attempt as an executor has it: it fetches the bundle, starts, appends to the spool, and seals."""

import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import structlog

from gpudoctor.agent.link import AttemptLink, retry
from gpudoctor.agent.spool import Spool
from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.result import Result, failure
from gpudoctor.remote.bundle import BadBundleError
from gpudoctor.remote.connection import RefusedError, UnreachableError
from gpudoctor.remote.protocol import Artifact, Completion, Terms

EndState = Literal["finished", "cancelled", "lost"]

log = structlog.get_logger()


class NotNowError(Exception):
    """The attempt cannot have what it was promised, such as a free GPU. It goes back to the queue."""


@dataclass
class HeldAttempt:
    spool: Spool
    link: AttemptLink
    terms: Terms
    cancelled: threading.Event
    start_shipping: Callable[[], None]
    needs_host_check: bool = False
    """Set by the executor when the job failed in a way that the host could be to blame for."""

    def fetch_bundle(self, sha256: str, cache: Path, limit_bytes: int) -> Path:
        """The bundle's place in `cache`."""
        if not re.fullmatch(r"[0-9a-f]{64}", sha256):
            raise BadBundleError("its name is not a SHA-256")
        cached = cache / sha256
        if not cached.exists():
            download = partial(self.link.download_bundle, self.spool.record, sha256, cached, limit_bytes)
            self._call_before_start("bundle", download)
        os.utime(cached)
        return cached

    def start(self) -> None:
        """Nothing may run until this has returned. From then on, the job is never queued again."""
        self._call_before_start("start", partial(self.link.start, self.spool.record))
        self.start_shipping()

    def seal(self, result: Result, artifacts: Sequence[Artifact] = (), state: EndState = "finished") -> None:
        try:
            self.spool.seal(Completion(result, self.spool.size, self.spool.sha256(), state), list(artifacts))
        except OSError as error:
            log.warning("seal-not-stored", error=error.strerror)
        log.info("job-ended", state=state, verdict=result.verdict, reason=result.reason)

    def fail(self, error: GpuDoctorError, state: EndState = "finished") -> None:
        """Seal with `error` as the result, unless there is one already."""
        if not self.spool.record.completion:
            self.seal(failure(self.spool.record.kind, error), state=state)

    def _call_before_start(self, what: str, call: Callable[[], None]) -> None:
        """It is tried for as long as the lease could last."""
        deadline = time.monotonic() + self.terms.lease_s
        try:
            retry(what, call, until=lambda: self.cancelled.is_set() or time.monotonic() > deadline)
        except UnreachableError as error:
            raise NotNowError(error.message) from None
        except RefusedError as error:
            if error.status in (409, 429, 507):
                raise NotNowError(error.message) from None
            raise
