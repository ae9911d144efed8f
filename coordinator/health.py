"""What a host's offer says of its health. Pure functions."""

from gpudoctor.checks.report import CheckResult, Gpu
from gpudoctor.remote.protocol import HostStatus, Offer

LOST_GPUS = "fleet.lost-gpus"
"""The coordinator's own check, since only it remembers the cards that a host had."""


def status_of(offer: Offer | None) -> HostStatus:
    """Only a report that says so makes a host anything better than unhealthy."""
    if offer is None:
        return "unhealthy"
    report = offer.report
    if offer.checks_per_job:  # Its checks are of the bridge. Compute nodes are checked for each job.
        return "unhealthy" if failing_checks(offer) else "ready"
    if _is_fit_without_gpu(offer):
        return "no-gpu"
    is_ready = report.ready.get("run") and report.ready.get("fleet") and not _faulty(offer)
    return "ready" if is_ready else "unhealthy"


def failing_checks(offer: Offer) -> list[CheckResult]:
    return [check for check in offer.report.checks if check.failing]


def is_deep(check: CheckResult) -> bool:
    """The first release's agents do not mark their deep checks."""
    return check.deep or check.id.startswith("deep.")


def healthy_gpus(offer: Offer) -> list[Gpu]:
    """The offered GPUs that may take jobs."""
    if _is_unfit_as_a_whole(offer):
        return []
    faulty = {gpu.uuid for gpu in _faulty(offer)}
    return [gpu for gpu in offer.gpus if gpu.uuid not in faulty and gpu.mig_parent not in faulty]


def ready_purposes(offer: Offer) -> set[str]:
    """For matching. A failure that is pinned on some cards does not keep jobs from the others."""
    ready = {purpose for purpose, is_ready in offer.report.ready.items() if is_ready}
    if not healthy_gpus(offer):
        return ready
    pinned, failing = _pinned(offer), failing_checks(offer)
    for_some = {purpose for check in failing if check.id in pinned for purpose in check.purposes}
    for_all = {purpose for check in failing if check.id not in pinned for purpose in check.purposes}
    return ready | (for_some - for_all - {"fleet"})


def _pinned(offer: Offer) -> set[str]:
    return {LOST_GPUS, *(problem for gpu in _faulty(offer) for problem in gpu.problems)}


def _faulty(offer: Offer) -> list[Gpu]:
    return [gpu for gpu in (*offer.report.gpus, *offer.gpus) if gpu.problems]


def _is_unfit_as_a_whole(offer: Offer) -> bool:
    """A fault that is pinned on some GPUs rules out only those."""
    if offer.report.ready.get("fleet") is not False:
        return False
    causes = {check.id for check in failing_checks(offer) if "fleet" in check.purposes}
    return not causes or not causes <= _pinned(offer)


def _is_fit_without_gpu(offer: Offer) -> bool:
    """It has no card and no driver, its operator has declared none, and the rest of it is in order."""
    report = offer.report
    lacks_declared_gpus = any(check.id in ("fleet.gpus", LOST_GPUS) for check in failing_checks(offer))
    return report.gpu_absent and not lacks_declared_gpus and bool(report.ready_without_gpu.get("fleet"))
