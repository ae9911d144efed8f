"""cuda-oxide's own parts: the backend, its shared cache and the project's config."""

import shlex
import time

from gpudoctor.checks.locate import Found
from gpudoctor.checks.outcome import Outcome
from gpudoctor.checks.probes import rust
from gpudoctor.checks.probes.backend import (
    CACHE,
    CHECKOUT,
    CONFIG,
    FILE_NAME,
    Cache,
    OxideBackend,
    backend,
    cache,
    cargo_oxide,
)
from gpudoctor.checks.project import Pin, Project
from gpudoctor.checks.registry import check

GET_CARGO_OXIDE = (
    "Set up the toolchain that rust.toolchain asks for, then:\n"
    "cargo install --git https://github.com/NVlabs/cuda-oxide.git cargo-oxide"
)


@check("oxide.backend", backend, cargo_oxide)
def backend_file(found: OxideBackend, installed: Found | None) -> Outcome:
    """The codegen backend that a build will take is there, and is a shared library for the active rustc."""
    override = (
        f"CUDA_OXIDE_BACKEND names {found.dead_override}, which does not exist. "
        if found.dead_override
        else ""
    )
    if problem := _backend_problem(found):
        outcome = Outcome("fail", override + problem, _rebuild(found))
    elif not found.exists:
        fix = _rebuild(found)
        if found.place.rule == CACHE and not installed:  # A checkout brings its own cargo-oxide.
            fix = f"{GET_CARGO_OXIDE}\n{fix}"
        builds = found.place.rule in (CACHE, CHECKOUT)
        then = "The next build will make it, which takes minutes" if builds else "Builds will stop"
        outcome = Outcome("warn" if builds else "fail", f"{override}There is no {found.place}. {then}.", fix)
    elif override:
        outcome = Outcome("warn", f"{override}Builds take {found.place}.", "unset CUDA_OXIDE_BACKEND")
    else:
        outcome = Outcome("pass", f"{found.place}, built on {_day(found.built)}.")
    return outcome.noting(path=found.place.path, chosen_by=found.place.rule)


@check("compat.backend", backend, cache, purposes=["oxide"])
def backend_fits(found: OxideBackend, shared: Cache) -> Outcome:
    """A backend that builds will take as it is can be loaded by the active rustc."""
    rebuilt = found.place.rule == CHECKOUT or (
        found.place.rule == CACHE and (shared.other_rustc or shared.newer)
    )
    if rebuilt or not found.exists:
        return Outcome("skip", "There is no backend that a build would take as it is.")
    if problem := _backend_problem(found):
        return Outcome("fail", f"{problem} No build will replace it.", _rebuild(found))
    return Outcome("pass", "The backend needs no other rustc than the active one.")


@check("oxide.cache", cache, backend, rust.pin)
def shared_cache(shared: Cache, used: OxideBackend, pin: Pin | None) -> Outcome:
    """The cached backend is not stale, and matches the project's pin and Cargo.lock."""
    if shared.built is None:
        return Outcome("skip", "There is no cached backend.")
    named = f"The cached backend of {_day(shared.built)}" + (
        f" (commit {shared.commit[:8]})" if shared.commit else ""
    )
    problems = []
    if shared.other_rustc:
        problems.append(f"was built by {shared.other_rustc}, so the next build will clone and rebuild it")
    if shared.newer:
        problems.append(f"is older than {' and '.join(shared.newer)}, so the next build will rebuild it")
    if used.built > shared.built:
        problems.append(f"is older than {used.place}, and other projects still load it")
    if pin and pin.channel and shared.source_pin not in (None, pin.channel):
        problems.append(f"has source that pins {shared.source_pin}, while this project pins {pin.channel}")
    if shared.commit and shared.locked_commit not in (None, shared.commit):
        problems.append(f"is not from the commit in Cargo.lock, {(shared.locked_commit or '')[:8]}")
    fix = "cargo oxide setup" if used.place.rule == CHECKOUT else "cargo oxide update"
    outcome = (
        Outcome("warn", f"{named} {'; it '.join(problems)}.", fix)
        if problems
        else Outcome("pass", f"{named} is current.")
    )
    return outcome.noting(path=shared.path, commit=shared.commit)


@check("oxide.config", rust.project, backend, purposes=["oxide"])
def project_config(project: Project | None, used: OxideBackend) -> Outcome:
    """.cargo/cuda-oxide.toml is absent or valid, and a backend that it names exists."""
    if not (project and (config := project.config)):
        return Outcome("skip", "There is no .cargo/cuda-oxide.toml.")
    fix = f"Edit {config.path}."
    if config.error:
        outcome = Outcome("fail", f"{config.path} stops every build: {config.error}.", fix)
    elif used.place.rule == CONFIG and not used.exists:
        outcome = Outcome(
            "fail", f"{config.path} names the backend {config.backend}, which does not exist.", fix
        )
    elif config.warnings:
        outcome = Outcome("warn", f"{config.path}: {'; '.join(config.warnings)}.", fix)
    else:
        sets = f"; its [env] sets {', '.join(config.env)}" if config.env else ""
        outcome = Outcome("pass", f"{config.path} is valid{sets}.")
    return outcome.noting(path=config.path, default_arch=config.default_arch)


def _backend_problem(found: OxideBackend) -> str | None:
    if found.lacking_driver:
        return f"{found.place} was built for another rustc: the active one has no {found.lacking_driver}."
    return f"{found.place} {found.defect}." if found.defect else None


def _rebuild(found: OxideBackend) -> str:
    if found.place.rule == CACHE:
        return (
            f"rm {shlex.quote(found.place.path)} && cargo oxide update"
            if found.exists
            else "cargo oxide update"
        )
    if found.place.rule == CHECKOUT:
        return "cargo oxide setup"
    return f"Build {FILE_NAME} with 'cargo oxide setup' in a checkout, and point {found.place.rule} at it."


def _day(moment: float) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(moment))
