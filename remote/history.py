"""This user's local and SSH jobs, offered as a coordinator's client offers its own."""

import contextlib
import dataclasses
import itertools
import os
import re
import shlex
import time
from collections.abc import Iterable, Iterator

from gpudoctor.errors import GpuDoctorError
from gpudoctor.jobs.backend import FinishedJob
from gpudoctor.jobs.directory import jobs_home
from gpudoctor.jobs.spec import JobSpec
from gpudoctor.jobs.start import JobStart
from gpudoctor.remote.backend import job_details
from gpudoctor.remote.history_entry import HistoryEntry
from gpudoctor.remote.protocol import Job, JobPage
from gpudoctor.remote.search import is_match

PAGE_SIZE = 50
_NAME = r"\d{8}-\d{6}-[\w-]+-[0-9a-f]{6}"
_UNLISTED = "-(?:remote|pytest)-"
"""Copies of a coordinator's jobs, and the pytest plugin's jobs. They are only pruned."""


class LocalJobs:
    """A job is named by a prefix of its id, or by its directory."""

    def __init__(self) -> None:
        names = os.listdir(jobs_home()) if jobs_home().is_dir() else []
        found = [HistoryEntry(jobs_home() / name) for name in names if re.fullmatch(_NAME, name)]
        self._entries = sorted(found, key=HistoryEntry.began_at, reverse=True)

    def jobs(
        self,
        *,
        state: str | None = None,
        kind: str | None = None,
        verdict: str | None = None,
        host: str | None = None,
        limit: int | None = None,
        before: str | None = None,
        user: str | None = None,
        command: str | None = None,
    ) -> JobPage:
        """The mark of a page is a time, in microseconds."""

        def is_wanted(job: Job) -> bool:
            has = (job.state, job.spec.kind, job.result and job.result.verdict, job.host)
            wishes = zip((state, kind, verdict, host), has, strict=True)
            return is_match(job, user, command) and all(wish in (None, it) for wish, it in wishes)

        older = (entry for entry in self._listed() if not before or _mark(entry.began_at()) < int(before))
        jobs = list(itertools.islice(filter(is_wanted, _brief_jobs(older)), (size := limit or PAGE_SIZE) + 1))
        return JobPage(jobs[:size], str(_mark(jobs[size - 1].submitted_at)) if jobs[size:] else None)

    def job(self, job_id: str) -> Job:
        entry = self._find(job_id)
        job = entry.job()
        job.artifacts = entry.artifacts() if job.result else []
        return job

    def wait(self, job_id: str, timeout: float | None = None) -> Job:
        self._find(job_id).wait(timeout)
        return self.job(job_id)

    def follow(self, job_id: str, *, live: bool = True) -> Iterator[bytes]:
        return self._find(job_id).output(live=live)

    def finished(self, job: Job) -> FinishedJob:
        assert job.result is not None
        return FinishedJob(job.result, self._find(job.id).directory.path, job_details(job))

    def to_rerun(self, job_id: str) -> tuple[JobSpec, JobStart]:
        entry = self._find(job_id)
        spec, start = entry.directory.read_spec(), entry.start()
        if not start:
            why = "An earlier release ran that job, and did not record where."
        elif start.is_masked:
            why = "That job had a secret in its command or options, which was not kept."
        elif not os.path.isdir(start.cwd):
            why = f"That job ran in {start.cwd}, which is gone."
        else:
            return dataclasses.replace(spec, command=start.command), start
        fix = f"Start it yourself, with the options in {entry.directory.spec}: {shlex.join(spec.command)}"
        raise GpuDoctorError(why, fix, reason="cannot-rerun")

    def prune(self, *, keep: int, older_than_s: float, dry_run: bool) -> dict[str, int]:
        """The size of each job that goes, by its id. One that runs never does."""
        spared = list(self._listed())[:keep]
        # What is not listed goes along with the listed jobs of its time.
        newest = spared[-1].began_at() if spared else time.time()
        before = min(newest, time.time() - older_than_s)
        sizes = {}
        for entry in self._entries:
            if entry.began_at() <= before and entry not in spared and not entry.is_in_use():
                sizes[entry.id] = entry.size()
                if not dry_run:
                    entry.remove()
        return sizes

    def _listed(self) -> Iterator[HistoryEntry]:
        return (
            each for each in self._entries if not (re.search(_UNLISTED, each.path.name) or each.is_gone())
        )

    def _find(self, word: str) -> HistoryEntry:
        directory = os.path.realpath(word)

        def is_named(entry: HistoryEntry) -> bool:
            is_its_directory = directory == os.path.realpath(entry.path)
            return entry.id.startswith(word) or word == entry.path.name or is_its_directory

        found = list(filter(is_named, self._listed())) if word else []
        if len(found) > 1:
            raise GpuDoctorError(
                f"Several jobs start with '{word}'.", "Give more of the id.", reason="ambiguous-id"
            )
        if not found:
            fix = "See 'gpudoctor jobs list --local'. For a coordinator's job, set GPUDOCTOR_URL."
            raise GpuDoctorError(f"There is no local job '{word[:80]}'.", fix, reason="no-such-job")
        return found[0]


def _brief_jobs(entries: Iterable[HistoryEntry]) -> Iterator[Job]:
    """One that is damaged does not hide the others."""
    for entry in entries:
        with contextlib.suppress(OSError, GpuDoctorError):
            if (job := entry.job()).result:
                job.result = job.result.brief()
            yield job


def _mark(moment: float) -> int:
    return int(moment * 1e6)
