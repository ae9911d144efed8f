"""Bringing a database to this release's schema, safely when several replicas start at once."""

import time
from pathlib import Path

import sqlalchemy as sa

from gpudoctor.coordinator.refusals import DamagedDatabase, Unavailable
from gpudoctor.coordinator.store.database import Database
from gpudoctor.coordinator.store.engines import WAIT_S
from gpudoctor.coordinator.store.session import Session
from gpudoctor.errors import GpuDoctorError

REVISIONS = ("0001", "0002", "0003")
MIGRATIONS = Path(__file__).with_name("migrations")
_POSTGRES_LOCK = int.from_bytes(b"gpudoctr", "big")


def migrate(database: Database) -> bool:
    """Whether the database was empty."""
    try:
        with database.read() as session:
            revision = _known_revision(database, session)
        if database.is_sqlite:
            _use_write_ahead_log(database)
        if revision != REVISIONS[-1]:
            _upgrade(database)
    except DamagedDatabase as error:
        raise GpuDoctorError(
            f"Cannot open the database {database.name}: {database.damage}.",
            f"Check --data-dir or --database-url. If they are right, it is damaged. {error.remedy}",
            reason="store-unavailable",
        ) from None
    except (Unavailable, sa.exc.DBAPIError, database.driver.Error) as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise GpuDoctorError(
            f"Cannot open the database {database.name}: {cause}.",
            "Check --data-dir or --database-url, and that the database is up and may be written.",
            reason="store-unavailable",
        ) from None
    return revision is None


def _known_revision(database: Database, session: Session) -> str | None:
    if not sa.inspect(session.connection).has_table("alembic_version"):
        return None
    row = session.one("SELECT version_num FROM alembic_version")
    if row and row.version_num not in REVISIONS:
        raise GpuDoctorError(
            f"The database {database.name} has schema {row.version_num}, from a newer gpudoctor or another"
            f" program; this one reads up to {REVISIONS[-1]}. It was left untouched.",
            "Upgrade gpudoctor, or name another database.",
            reason="newer-database",
        )
    return row.version_num if row else None


def _use_write_ahead_log(database: Database) -> None:
    # Changing the journal mode fails at once, without SQLite's usual wait, if another process has a lock.
    deadline = time.monotonic() + WAIT_S
    while True:
        try:
            with database.read() as session:
                session.one("PRAGMA journal_mode = WAL")
            return
        except Unavailable as error:
            if "locked" not in error.message or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _upgrade(database: Database) -> None:
    from alembic import command
    from alembic.config import Config

    with database.write() as session:
        session.connection.begin()  # Or Alembic would commit by itself, before the lock is to be let go.
        session.extend_deadlines()
        if not database.is_sqlite:
            session.one("SELECT pg_advisory_xact_lock(:lock)", lock=_POSTGRES_LOCK)
        _known_revision(database, session)
        config = Config(attributes={"connection": session.connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
