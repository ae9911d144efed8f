"""Which host may run which job, on which GPUs, and why not. Pure functions."""

import functools
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from gpudoctor.checks.gpus import capability as capability
from gpudoctor.checks.report import Gpu
from gpudoctor.coordinator.health import failing_checks, healthy_gpus, ready_purposes
from gpudoctor.jobs.kinds import KINDS, get_kind
from gpudoctor.jobs.spec import DEFAULT_TIMEOUT_S, JobSpec
from gpudoctor.remote import features
from gpudoctor.remote.protocol import ClaimRequest, Offer, Placement
from gpudoctor.text import plural


class Needs(msgspec.Struct, frozen=True, omit_defaults=True):
    """All that matching knows of a job. Jobs with equal needs share a queue, named by `key`."""

    kind: str
    gpus: int
    timeout: float
    purposes: tuple[str, ...]
    host: str | None = None
    labels: tuple[tuple[str, str], ...] = ()
    gpu_name: str | None = None
    compute_capability: str | None = None
    memory_bytes: int | None = None
    environment: str | None = None
    features: tuple[str, ...] = ()

    @classmethod
    def of(cls, spec: JobSpec, placement: Placement) -> "Needs":
        return cls(
            spec.kind,
            spec.gpus,
            float(spec.timeout),
            tuple(sorted({*spec.purposes(), *placement.purposes})),
            placement.host or None,
            tuple(sorted(placement.labels.items())),
            placement.gpu_name or None,
            placement.min_compute_capability or None,
            placement.min_memory_bytes or None,
            placement.environment or None,
            tuple(features.needed_by(spec)),
        )

    @classmethod
    def from_key(cls, key: str) -> "Needs":
        return msgspec.json.decode(key, type=cls)

    @property
    def key(self) -> str:
        return msgspec.json.encode(self).decode()


class Model(NamedTuple):
    """A kind of GPU. What the driver does not say is zero, and so never enough."""

    name: str
    capability: tuple[int, int]
    memory_bytes: int

    @classmethod
    def of(cls, gpu: Gpu) -> "Model":
        return cls(gpu.name.casefold(), capability(gpu.compute_capability) or (0, 0), gpu.memory_bytes or 0)


class Failure(NamedTuple):
    check: str
    purposes: tuple[str, ...]
    is_about_gpu: bool


class Traits(msgspec.Struct, frozen=True, cache_hash=True):
    """All that decides which jobs a host could ever run, but for its name. Many hosts share theirs."""

    features: frozenset[str]
    labels: frozenset[tuple[str, str]]
    kinds: frozenset[str] | None
    max_timeout: float | None
    models: tuple[tuple[Model, int], ...]
    environments: frozenset[str]
    ready: frozenset[tuple[str | None, str]]
    """Pairs of an environment, or None, and a purpose."""
    ready_without_gpu: frozenset[str]
    failing: tuple[Failure, ...]

    @classmethod
    def of(cls, offer: Offer) -> "Traits":
        report, policy = offer.report, offer.policy
        readiness: list[tuple[str | None, Mapping[str, bool | None]]]
        readiness = [(None, dict.fromkeys(ready_purposes(offer), True)), *offer.environments.items()]
        traits = cls(
            frozenset(offer.features),
            frozenset(offer.labels.items()),
            None if policy.kinds is None else frozenset(policy.kinds),
            policy.max_timeout,
            tuple(Counter(map(Model.of, offer.gpus)).items()),
            frozenset(offer.environments),
            frozenset((name, purpose) for name, ready in readiness for purpose in ready if ready[purpose]),
            frozenset(purpose for purpose, ready in report.ready_without_gpu.items() if ready),
            tuple(Failure(check.id, tuple(check.purposes), check.gpu) for check in failing_checks(offer)),
        )
        return _shared(traits)


@functools.lru_cache(maxsize=1024)
def _shared(traits: Traits) -> Traits:
    """One object for equal traits, which makes them quick to look up."""
    return traits


@dataclass
class Candidate:
    """A host as matching sees it."""

    name: str
    offer: Offer | None
    drained: bool = False
    offline: bool = False
    paused: str | None = None

    @functools.cached_property
    def traits(self) -> Traits | None:
        return Traits.of(self.offer) if self.offer else None

    @functools.cached_property
    def healthy_gpus(self) -> dict[Model, list[str]]:
        by_model: dict[Model, list[str]] = {}
        for gpu in healthy_gpus(self.offer) if self.offer else ():
            by_model.setdefault(Model.of(gpu), []).append(gpu.uuid)
        return by_model


def mismatch(needs: Needs, traits: Traits) -> str | None:
    """Why such a host cannot run the job however long it waits, as a phrase that follows the host's name."""
    for label in needs.labels:
        if label not in traits.labels:
            return f"lacks the label {'='.join(label)}"
    if needs.environment is not None and needs.environment not in traits.environments:
        return f"has no environment '{needs.environment}'"
    for feature in needs.features:
        if feature not in traits.features:
            return f"needs a newer gpudoctor for {feature.removeprefix('kind:')}"
    if traits.kinds is not None and needs.kind not in traits.kinds:
        return f"does not allow {needs.kind} jobs"
    is_chosen = needs.timeout != DEFAULT_TIMEOUT_S  # The default is shortened by the host.
    if is_chosen and traits.max_timeout is not None and needs.timeout > traits.max_timeout:
        return f"allows a --timeout of at most {traits.max_timeout:g} s"
    suitable = sum(count for model, count in traits.models if _suits(needs, model))
    if features.ASSIGNS_GPUS in traits.features:
        if needs.gpus and not suitable and (wish := _gpu_wish(needs)):
            return f"is a cluster that is not known to have a GPU{wish}"
    elif suitable < needs.gpus:
        have = f"only {plural(suitable, 'GPU')}" if suitable else "no GPU"
        return f"has {have}{_gpu_wish(needs)}"
    return None if features.CHECKS_PER_JOB in traits.features else _unready(needs, traits)


def choose_gpus(needs: Needs, host: Candidate, request: ClaimRequest) -> list[str] | None:
    """The UUIDs to give the job now, or None if this claim cannot have it."""
    if needs.host not in (None, host.name) or host.drained or host.paused or host.traits is None:
        return None
    wanted = 0 if features.ASSIGNS_GPUS in host.traits.features else needs.gpus
    if len(request.free_gpus) + len(request.shareable_gpus) < wanted or mismatch(needs, host.traits):
        return None
    if not wanted:
        return []
    usable = usable_gpus(needs, host)
    shareable = request.shareable_gpus if may_share(needs) else []
    chosen = [uuid for uuid in dict.fromkeys((*request.free_gpus, *shareable)) if uuid in usable]
    return chosen[:wanted] if len(chosen) >= wanted else None


def may_share(needs: Needs) -> bool:
    """A kind that only another replica knows gets the safer treatment."""
    return needs.kind in KINDS and not get_kind(needs.kind).exclusive_gpu


def usable_gpus(needs: Needs, host: Candidate) -> set[str]:
    """The UUIDs of the host's healthy GPUs that suit the job, busy or not."""
    return {uuid for model, uuids in host.healthy_gpus.items() if _suits(needs, model) for uuid in uuids}


def _unready(needs: Needs, traits: Traits) -> str | None:
    for purpose in needs.purposes:
        if (needs.environment, purpose) in traits.ready:
            continue
        if not needs.gpus and purpose in traits.ready_without_gpu:
            continue
        if needs.environment is not None:
            return f"is not ready for {purpose} in the environment '{needs.environment}'"
        causes = ", ".join(
            failure.check
            for failure in traits.failing
            if purpose in failure.purposes and (needs.gpus or not failure.is_about_gpu)
        )
        return f"is not ready for {purpose}" + (f" ({causes})" if causes else "")
    return None


def _suits(needs: Needs, model: Model) -> bool:
    return (
        (needs.gpu_name or "").casefold() in model.name
        and model.memory_bytes >= (needs.memory_bytes or 0)
        and model.capability >= (capability(needs.compute_capability) or (0, 0))
    )


def _gpu_wish(needs: Needs) -> str:
    wishes = [
        needs.gpu_name and f"'{needs.gpu_name}' in its name",
        needs.compute_capability and f"compute capability {needs.compute_capability} or more",
        needs.memory_bytes and f"{needs.memory_bytes / (1 << 30):.4g} GiB or more",
    ]
    return f" with {' and '.join(str(wish) for wish in wishes if wish)}" if any(wishes) else ""
