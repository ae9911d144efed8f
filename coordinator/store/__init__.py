"""The coordinator's state. Every function here blocks, takes a `Store` or a session, and knows no HTTP."""

import contextlib
from pathlib import Path

from gpudoctor.coordinator.refusals import DamagedDatabase, Unavailable
from gpudoctor.coordinator.settings import CoordinatorSettings
from gpudoctor.coordinator.store.blobs import open_blobs
from gpudoctor.coordinator.store.database import Database
from gpudoctor.coordinator.store.engines import database_url
from gpudoctor.coordinator.store.fleet import Fleet
from gpudoctor.coordinator.store.migrate import migrate
from gpudoctor.errors import GpuDoctorError

BACKUP_MANIFEST = "gpudoctor-backup.json"


class Store:
    """A migrated database and a blob store."""

    def __init__(
        self, settings: CoordinatorSettings, *, must_exist: bool = False, is_target: bool = False
    ) -> None:
        """The target of a restore or a move may be an empty database beside blobs."""
        url = database_url(settings)
        if must_exist and url.drivername == "sqlite" and not _has_content(Path(str(url.database))):
            raise GpuDoctorError(
                f"There is no database at {url.database}.",
                "Give the coordinator's --data-dir or --database-url.",
                reason="no-store",
            )
        if url.drivername == "sqlite" and Path(str(url.database)).with_name(BACKUP_MANIFEST).exists():
            raise GpuDoctorError(
                f"{url.database} is part of a backup, which using it would change.",
                "Copy it into a new store with 'gpudoctor store restore'.",
                reason="store-is-backup",
            )
        self.settings = settings
        self.blobs = open_blobs(settings)
        self.database = Database(url)
        try:
            self.was_created = migrate(self.database)
            with self.database.read() as session:
                # Everything else in a store comes through a token, and no token is ever deleted.
                self.is_unused = not session.one("SELECT 1 FROM tokens LIMIT 1")
            if self.is_unused and not is_target:
                self._require_no_blobs()
        except BaseException:
            self.database.close()
            raise
        self.fleet = Fleet(self.database, settings.lease_s)
        self.queued_at_most = settings.max_queued_jobs
        """The last count of the queue plus the jobs added since, which spares most submissions a count."""

    def _require_no_blobs(self) -> None:
        # A blob store that cannot be reached is refused by whatever needs it.
        with contextlib.suppress(Unavailable):
            if self.blobs.holds_any():
                raise GpuDoctorError(
                    f"The database {self.database.name} is empty, but {self.blobs.place} holds the files of"
                    " jobs. Their database is lost, or is another one.",
                    "Check --database-url, or bring it back with 'gpudoctor store restore'. To start afresh,"
                    " move those files away.",
                    reason="store-emptied",
                )

    def ping(self) -> None:
        if self.database.damage:
            raise DamagedDatabase(self.database.damage)
        with self.database.read() as session:
            session.one("SELECT 1 FROM marks LIMIT 1")

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0
