"""Keeps the coordinator's picture of the host fresh: on a timer, after a failed job, and on order."""

import dataclasses
import threading
import time
from functools import partial

import structlog

from gpudoctor import __version__
from gpudoctor.agent.context import Context
from gpudoctor.agent.link import retry
from gpudoctor.remote import features
from gpudoctor.remote.connection import RefusedError
from gpudoctor.remote.protocol import CheckOrder, Policy

REST_S = 1.0
"""Between two checks, so that a run of failing jobs does not keep the doctor busy."""
RETRY_S = 30.0
log = structlog.get_logger()


class Reporter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._wanted = threading.Event()
        self._order = CheckOrder()
        self._answered = 0
        self._busy_gpus: list[str] = []
        self.has_reported = False

    @property
    def seen_check(self) -> int:
        return self._order.number

    def check_soon(self) -> None:
        self._wanted.set()

    def notice_busy_gpus(self) -> None:
        """A report is how the coordinator learns why jobs wait for a card."""
        if self.has_reported and (busy := self._context.executor.busy_gpus()) != self._busy_gpus:
            self._busy_gpus = busy
            self.check_soon()

    def obey(self, order: CheckOrder) -> None:
        if order.number > self._order.number:
            owed = self._order if self._order.number > self._answered else CheckOrder()
            self._order = CheckOrder(order.deep or owed.deep, order.number, order.burn_s or owed.burn_s)
            self._wanted.set()

    def keep_reporting(self) -> None:
        due = 0.0
        while True:
            self._wanted.wait(min(max(due - time.monotonic(), 0), threading.TIMEOUT_MAX))
            self._wanted.clear()
            order = self._order if self._order.number > self._answered else None
            is_due = time.monotonic() >= due
            try:
                self._report(order, toolchains=is_due or order is not None)
            except RefusedError as error:
                log.error("report-refused", reason=error.reason, error=error.message)
                due = time.monotonic() + RETRY_S
                continue
            if is_due:
                due = time.monotonic() + self._context.settings.check_interval
            time.sleep(REST_S)

    def _report(self, order: CheckOrder | None, *, toolchains: bool) -> None:
        settings = self._context.settings
        executor = self._context.executor
        if order and order.burn_s:
            executor.burn(order.burn_s)
        offer = executor.offer(deep=bool(order and order.deep), toolchains=toolchains)
        self._busy_gpus = executor.busy_gpus()
        known = self._context.terms.purposes
        report = dataclasses.replace(
            offer.report,
            purposes=[purpose for purpose in offer.report.purposes if purpose in known],
            ready={purpose: ready for purpose, ready in offer.report.ready.items() if purpose in known},
        )
        offer = dataclasses.replace(
            offer,
            report=report,
            features=[*offer.features, *features.supported()],
            labels=settings.labels,
            policy=Policy(settings.kinds, settings.max_timeout),
            version=__version__,
            answers_check=order.number if order else self._answered,
            busy_gpus=self._busy_gpus,
            shares_gpus=settings.share_gpus,
        )
        retry("offer", partial(self._context.link.offer, offer))
        self._answered, self.has_reported = offer.answers_check, True
        ready = [purpose for purpose, is_ready in offer.report.ready.items() if is_ready]
        log.info("host-checked", ready=ready, gpus=len(offer.gpus), sandbox=offer.sandbox)
        self._context.changed.set()
