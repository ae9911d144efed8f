"""Keeps one claim open at the coordinator, for what is free now."""

import threading
import time
import uuid
from collections.abc import Callable
from functools import partial

from gpudoctor.agent.context import Context
from gpudoctor.agent.executor import Capacity
from gpudoctor.agent.link import retry
from gpudoctor.agent.workload import Workload
from gpudoctor.remote.connection import RefusedError
from gpudoctor.remote.protocol import LONG_POLL_S, ClaimRequest

EMPTY_CLAIM_REST_S = 0.05
"""A coordinator that is stopping answers at once, and must not be asked without a pause."""
REFUSAL_REST_S = 2.0


class Claimer:
    """When the capacity changes, a new claim is opened, which makes the coordinator end the older one."""

    def __init__(
        self,
        context: Context,
        workload: Workload,
        may_claim: Callable[[], bool],
        spawn: Callable[[Callable[[], None]], object],
    ) -> None:
        self._context = context
        self._workload = workload
        self._may_claim = may_claim
        self._spawn = spawn
        self._open_key: str | None = None
        self._open_for: Capacity | None = None
        self._accepting = threading.Lock()

    def keep_open(self) -> None:
        capacity = self._capacity()
        if capacity and (self._open_key is None or capacity != self._open_for):
            self._open_key, self._open_for = uuid.uuid4().hex, capacity
            self._spawn(partial(self._claim, self._open_key, capacity))

    def _capacity(self) -> Capacity | None:
        """None when nothing should be claimed."""
        if not self._may_claim():
            return None
        capacity = self._context.executor.capacity()
        return capacity if self._workload.running() < capacity.max_jobs else None

    def _claim(self, key: str, capacity: Capacity) -> None:
        try:
            retry("claim", partial(self._ask, key, capacity))
        except RefusedError:
            time.sleep(REFUSAL_REST_S)
            raise
        finally:
            if key == self._open_key:
                self._open_key = None
            self._context.changed.set()

    def _ask(self, key: str, capacity: Capacity) -> None:
        """A claim that is out of date does not wait. It is still repeated, for a reply that was lost."""
        wait_s = LONG_POLL_S if key == self._open_key else 0
        request = ClaimRequest(key, capacity.free_gpus, capacity.shareable_gpus, wait_s)
        if attempt := self._context.link.claim(request):
            with self._accepting:
                self._workload.accept(attempt, has_room=self._capacity() is not None)
        elif key == self._open_key:
            time.sleep(EMPTY_CLAIM_REST_S)
